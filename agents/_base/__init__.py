"""Validation, exceptions, compilation and other foundations of all packages."""
