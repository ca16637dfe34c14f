"""Compiles the hooks of a game with numba. All code that depends on its internals is in this package."""
