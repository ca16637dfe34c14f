"""Defaults of a transmission world. The command line imports this module, so it imports nothing."""

TASK = "two-languages"
GRAPH = "chain"
SIZE = 100
RULE = "sample"
TEACHERS = "one"
MINORITY_SHARE = 0.1
MINORITY_AT = "random"
#: The length of a run in the `transmit` command and in sweeps.
STEPS = 2000
#: The burn-in, which long-run averages exclude, is the length of the run divided by this.
BURN_IN_DIVISOR = 5
#: The graphs on which a step is one generation of a chain.
SYNCHRONOUS_GRAPHS = ("chain", "line")


def select_schedule(graph: object) -> str:
    """Return the default schedule for `graph`, which is a spec or any other form of graph.

    It is "random" except on chains, because the synchronous schedule would split a bipartite graph into two
    populations that never interact.
    """
    if isinstance(graph, str) and graph.partition("(")[0].strip().casefold() in SYNCHRONOUS_GRAPHS:
        return "synchronous"
    return "random"
