"""The default that `reproduce` shares with its command."""

SEED = 1
