"""The search for the conditions that separate contexts."""
