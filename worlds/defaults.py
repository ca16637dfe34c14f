"""Defaults that all worlds share. The command line imports this module, so it imports nothing."""

SCHEDULE = "synchronous"
COLLECT_EVERY = 1
