"""Print a peer's CPU seconds per update of the voter model. It runs in the peer's own environment.

Usage: python interaction_peers.py PEER EDGES.npy STEPS TRIALS
"""

import sys
import time

import numpy as np


def prepare_graph_tool(edges, size):
    """Return a function of (opinions, steps) that prepares a run of graph-tool, which collects nothing."""
    import graph_tool
    from graph_tool.dynamics import VoterState

    graph = graph_tool.Graph(directed=False)
    graph.add_vertex(size)
    graph.add_edge_list(edges)

    def prepare_run(opinions, steps):
        state = VoterState(graph, s=graph.new_vp("int32_t", vals=opinions))
        return lambda: state.iterate_async(niter=steps * size)

    return prepare_run


def prepare_sponet(edges, size):
    """Return the same for SPoNet, which has one event for each node in a unit of time, and keeps two states."""
    import networkx as nx
    from sponet import CNVM, CNVMParameters

    graph = nx.empty_graph(size)
    graph.add_edges_from(edges.tolist())
    model = CNVM(CNVMParameters(num_opinions=2, network=graph, r_imit=1, r_noise=0))
    return lambda opinions, steps: lambda: model.simulate(steps, opinions, t_eval=2)


def main():
    """Time trials that each start from random opinions."""
    peer, path, steps, trial_count = sys.argv[1:]
    edges = np.load(path)
    size = int(edges.max()) + 1
    prepare_run = {"graph-tool": prepare_graph_tool, "SPoNet": prepare_sponet}[peer](edges, size)
    durations = []
    for seed in range(1 + int(trial_count)):  # the first trial compiles
        run_trial = prepare_run(np.random.default_rng(seed).integers(2, size=size), int(steps))
        start_time = time.process_time()
        run_trial()
        durations.append(time.process_time() - start_time)
    print(np.median(durations[1:]) / (int(steps) * size))


if __name__ == "__main__":
    main()
