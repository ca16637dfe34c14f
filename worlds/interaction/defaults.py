"""Defaults of an interaction world. The command line imports this module, so it imports nothing."""

GAME = "voter"
GRAPH = "complete"
SIZE = 100
SCHEDULE = "random"
#: An interaction changes agents in place, so there is no synchronous schedule.
SCHEDULES = ("random", "shuffled", "fixed")
INITIATORS = ("speaker", "hearer")
#: The length of a run in the `interact` command and in sweeps.
STEPS = 1000
#: It is missing for a run that did not converge, so its mean over runs would be too low.
CONVERGENCE_STEP_MEASURE = "convergence_step"
