"""The readers of sequences: long and wide tables, lines, and tables of transitions."""
