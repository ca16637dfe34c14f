"""The search for the formulas of one context."""
