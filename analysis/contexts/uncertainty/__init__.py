"""Intervals of the constants, the boundaries and the predictions of a fitted model, conditional on its form."""
