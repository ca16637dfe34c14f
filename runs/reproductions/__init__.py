"""Reproductions of published results. Each is a function from a seed to a `Reproduction`."""
