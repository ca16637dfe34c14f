"""Defaults of `measure_chains`. The command line imports this module, so it imports nothing."""

#: The column of `TransmissionWorld.history` that holds a text.
SIGNAL_COLUMN = "state"
UNIT = "character"
PERMUTATIONS = 1000
