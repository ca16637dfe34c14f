"""Measures of chains in which each generation produces words or texts."""
