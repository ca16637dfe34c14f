"""Published games. Each file uses only the public hooks, and can be copied as the start of another game."""
