"""The defaults of a niche world, which `NicheWorld`, the `evolve` command, sweeps and the app share.

They describe the sunspot experiment of Edmonds (2001). `NicheWorld` documents each parameter. This module imports
nothing, so that `learnscape --help` is fast.
"""

DATA_SET = "sunspots"
#: Edmonds used 723 sites and 16 lags. He does not state which months, so the default experiment takes the first.
SUNSPOT_MONTHS = 739
#: The lags of the target that formulas read when the table is a series in row order.
LAGS = (1, 2, 4, 8, 16)
FUNCTIONS = "edmonds"
POPULATION = 723
DEPTH = 5
TOURNAMENT = 6
LOCALITY = 10
NEIGHBORHOOD = 7
CROSSOVER = 0.1
#: The limit on a formula's node count, unless a full tree of the initial depth is larger.
MAX_SIZE = 100

# Extensions of the published algorithm, all disabled.
MUTATION = 0.0
PARSIMONY = 0.0
SCALING = False
TUNING = 0
ANNEALING = 1.0

#: The number of generations that the command and a sweep run.
STEPS = 50
#: The number of consolidation generations that the command and a sweep run afterwards.
RUN_CONSOLIDATION_STEPS = 0
#: The number of generations that `NicheWorld.consolidate` runs.
CONSOLIDATION_STEPS = 10
