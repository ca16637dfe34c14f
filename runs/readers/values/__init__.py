"""The interpretation of a column's cells as numbers, labels, dates or durations."""
