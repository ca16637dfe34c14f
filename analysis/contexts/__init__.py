"""Piecewise symbolic regression: contexts, each of which is a readable condition with its own formulas."""
