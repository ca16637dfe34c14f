"""The options of each command. These modules import no numerical library, so that `--help` is fast."""
