"""The report of each command, and its output."""
