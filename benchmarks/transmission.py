"""Transmission worlds beside Mesa and numpy models, with default collection unless a row says otherwise."""

import tempfile
import tracemalloc
from functools import partial

import mesa
import networkx as nx
import numpy as np
from idiomatic import IdiomaticModel
from timing import (
    format_duration,
    measure_command_seconds,
    measure_cpu_seconds,
    measure_seconds,
    print_comparison,
    print_comparison_header,
    print_row,
    print_table_header,
)
from vectorized import TunedVectorizedModel, VectorizedModel

from learnscape.agents import TASKS, FiniteTask, Learner
from learnscape.analysis import exact
from learnscape.worlds import TransmissionWorld

GRAPH = "small-world(degree=8)"
#: The accepted total variation distance between a peer's long-run shares and the prior.
MAX_PEER_DISTANCE = 0.03
NETWORKX_GENERATORS = {
    "line": nx.path_graph,
    "ring": nx.cycle_graph,
    "star": nx.star_graph,
    "lattice": lambda size: nx.grid_2d_graph(round(size**0.5), round(size**0.5)),
    "tree": partial(nx.full_rary_tree, 2),
    "random": lambda size: nx.gnm_random_graph(size, 2 * size, seed=1),
    "small-world": partial(nx.watts_strogatz_graph, k=4, p=0.1, seed=1),
    "scale-free": partial(nx.barabasi_albert_graph, m=2, seed=1),
}


def build_random_task(hypothesis_count, utterance_count):
    """Build a finite task with a random prior and random emissions."""
    rng = np.random.default_rng(hypothesis_count)
    return FiniteTask(
        rng.dirichlet(np.full(hypothesis_count, 5)), rng.dirichlet(np.ones(utterance_count), hypothesis_count)
    )


def measure_run_update(task, size=1000, graph=GRAPH, bottleneck=5, update_count=500_000, **options):
    """Return the seconds per update of a transmission world, through `run`."""
    options.setdefault("schedule", "synchronous")  # as in the peer
    world = TransmissionWorld(task, graph, size=size, bottleneck=bottleneck, seed=1, **options)
    steps = max(1, update_count // size)
    return measure_seconds(partial(world.run, steps), repeat_count=5) / (steps * size)


def run_single_steps(model, step_count):
    """Call the `step` of `model` `step_count` times."""
    for _ in range(step_count):
        model.step()


def measure_step_update(model, size, update_count=5000):
    """Return the seconds per update of `model`, through `step` in a loop."""
    steps = max(1, update_count // size)
    return measure_seconds(partial(run_single_steps, model, steps)) / (steps * size)


def measure_mesa_update(task, size=1000, degree=8, bottleneck=5, tuned=False):
    """Return the seconds per update of the idiomatic Mesa model."""
    return measure_step_update(IdiomaticModel(task, size, degree, bottleneck, tuned, rng=1), size)


class Copier(Learner):
    def learn(self, utterances):
        """Return the most frequent of `utterances`."""
        return int(np.bincount(utterances).argmax())


def benchmark_fastest_peers():
    """Print CPU times beside numpy and tuned Mesa, after checking that numpy's samplers converge to the prior."""
    print_comparison_header("An update against the fastest peers, in CPU time")
    size = 1000
    step_count = 128
    for hypothesis_count, utterance_count, target in ((2, 2, "6×"), (5, 3, "8×"), (64, 16, "15×")):
        task = build_random_task(hypothesis_count, utterance_count)
        world = TransmissionWorld(task, GRAPH, size=size, bottleneck=5, schedule="synchronous", seed=1)
        peers = {
            "vectorized numpy": VectorizedModel(task, world.network.teachers, 5, seed=1),
            "tuned numpy": TunedVectorizedModel(task, world.network.teachers, 5, seed=1),
        }
        durations = measure_cpu_seconds(*(partial(model.run, step_count) for model in (world, *peers.values())))
        seconds, *peer_durations = np.array(durations) / (size * step_count)
        for (name, peer), peer_seconds in zip(peers.items(), peer_durations, strict=True):
            assert np.abs(np.mean(peer.shares, axis=0) - task.prior).sum() / 2 < MAX_PEER_DISTANCE
            print_comparison(f"{hypothesis_count} hypotheses", seconds, name, peer_seconds, target)

    task = build_random_task(2, 2)
    models = TransmissionWorld(task, size=1, bottleneck=5, seed=1), IdiomaticModel(task, 1, 0, 5, tuned=True, rng=1)
    step_count = 2048
    seconds, peer_seconds = measure_cpu_seconds(*(partial(run_single_steps, model, step_count) for model in models))
    print_comparison("`step()` on one node", seconds / step_count, "tuned Mesa", peer_seconds / step_count, "2×")


def benchmark_updates():
    """Print the time of one update, for many options and for each task."""
    small_task = build_random_task(2, 2)
    medium_task = build_random_task(64, 16)
    print_comparison_header("An update (1,000 nodes, degree 8, 5 utterances, unless stated)")
    baseline_seconds = measure_mesa_update(small_task)
    for name, task, target in (("2 hypotheses", small_task, "200×"), ("64 hypotheses", medium_task, "100×")):
        seconds = measure_run_update(task)
        print_comparison(name, seconds, "idiomatic Mesa", measure_mesa_update(task), target)
        print_comparison(name, seconds, "tuned Mesa", measure_mesa_update(task, tuned=True))
    seconds = measure_run_update(small_task, 1, "chain", update_count=1_000_000)
    print_comparison(
        "one chain, a million generations", seconds, "idiomatic Mesa", measure_mesa_update(small_task, 1, 0), "100×"
    )
    for size in (100, 10_000):
        print_comparison(
            f"{size:,} nodes",
            measure_run_update(small_task, size),
            "idiomatic Mesa",
            measure_mesa_update(small_task, size),
        )
    large_task = build_random_task(4000, 16)
    print_comparison(
        "4,000 hypotheses",
        measure_run_update(large_task, update_count=30_000),
        "idiomatic Mesa",
        measure_mesa_update(large_task),
    )
    for bottleneck in (30, 500):
        seconds = measure_run_update(small_task, bottleneck=bottleneck, update_count=50_000)
        print_comparison(
            f"{bottleneck} utterances",
            seconds,
            "idiomatic Mesa",
            measure_mesa_update(small_task, bottleneck=bottleneck),
        )
    for name, options in {
        "many teachers": {"teachers": "many"},
        "MAP": {"rule": "map"},
        "random schedule": {"schedule": "random"},
        "shuffled schedule": {"schedule": "shuffled"},
        "complete graph": {"graph": "complete"},
        "a minority": {"minority": FiniteTask([0.9, 0.1], small_task.emissions)},
        "recorded": {"record": True},
        "one Python learner among them": {"learners": {0: Copier}, "update_count": 100_000},
        "all Python learners": {"learners": Copier, "update_count": 5000},
        "an agent reporter": {"agent_reporters": {"hypothesis": "hypothesis"}, "update_count": 30_000},
    }.items():
        print_comparison(name, measure_run_update(small_task, **options), "idiomatic Mesa, plain", baseline_seconds)
    for size in (1, 100, 1000, 10_000):
        graph, degree = (GRAPH, 8) if size > 1 else ("chain", 0)
        seconds = measure_step_update(
            TransmissionWorld(small_task, graph, size=size, bottleneck=5, seed=1), size, 300 * size
        )
        print_comparison(
            f"`step()` in a loop, size {size:,}",
            seconds,
            "idiomatic Mesa",
            measure_mesa_update(small_task, size, degree),
        )

    print_comparison_header("An update of each task, with its own bottleneck")
    for name, create_task in TASKS.items():
        options = {"task": name, "bottleneck": create_task().bottleneck}
        print_comparison(
            name,
            measure_run_update(**options, update_count=100_000),
            "idiomatic Mesa",
            measure_mesa_update(**options),
            "50×",
        )


def benchmark_jobs():
    """Print the times of `batch_run`, `exact` and the command."""
    print_comparison_header("Whole jobs")
    for size in (10, 100, 1000):
        run_batch = partial(mesa.batch_run, max_steps=50_000 // size, display_progress=False)
        parameters = {"size": size, "bottleneck": 5, "rng": [1]}
        seconds = measure_seconds(partial(run_batch, TransmissionWorld, {**parameters, "graph": GRAPH}))
        peer_seconds = measure_seconds(partial(run_batch, IdiomaticModel, parameters), repeat_count=1, warm_up=False)
        print_comparison(
            f"`batch_run`, {size:,} nodes × {50_000 // size:,} steps", seconds, "idiomatic Mesa", peer_seconds
        )
    seconds = measure_seconds(lambda: exact("compositionality", 6).stationary)
    print_comparison("`exact`, 260 hypotheses, bottleneck 6", seconds, target="5 s")
    with tempfile.TemporaryDirectory() as output_directory:
        print_comparison("`learnscape --help`", measure_command_seconds("--help"), target="0.3 s")
        measure_karate = partial(measure_command_seconds, "transmit", "--graph", "karate")
        print_comparison("`transmit --graph karate`", measure_karate(), target="3 s")
        print_comparison("the same with figures", measure_karate("--out", output_directory), target="3 s")


def benchmark_scaling():
    """Print the time and memory of large worlds, and the time to build them."""
    print_table_header("Large worlds", "Nodes", "An update on a ring", "On a random graph", "Peak bytes a node")
    for size in (10_000, 100_000, 1_000_000):
        tracemalloc.start()
        world = TransmissionWorld(graph="ring(degree=8)", size=size, bottleneck=5, seed=1)
        matrix = world.network.teachers
        graph_bytes = sum(
            array.nbytes for array in (matrix.data, matrix.indices, matrix.indptr, world.network.neighbor_pairs)
        )
        tracemalloc.reset_peak()
        world.run(5)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        durations = (
            measure_run_update("two-languages", size, f"{name}(degree=8)", update_count=10**6)
            for name in ("ring", "random")
        )
        print_row(f"{size:,}", *map(format_duration, durations), f"{(peak_bytes - graph_bytes) / size:.0f}")
    print_comparison_header("Building a world of 200,000 nodes")
    for name, peer in NETWORKX_GENERATORS.items():
        seconds = measure_seconds(partial(TransmissionWorld, graph=name, size=200_000, seed=1), 1)
        print_comparison(
            name, seconds, "networkx, the graph alone", measure_seconds(partial(peer, 200_000), 1, warm_up=False)
        )


if __name__ == "__main__":
    benchmark_fastest_peers()
    benchmark_updates()
    benchmark_jobs()
    benchmark_scaling()
