"""All code that depends on the internals of Mesa 3.3 to 3.5."""
