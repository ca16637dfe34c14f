"""One module for each command. Each imports its report lazily, so that start-up loads only what the command uses."""
