"""How often the 95% intervals of `stationary()` cover the exact answer, in easy worlds and in hard ones."""

import sys

import networkx as nx
import numpy as np
from timing import print_row, print_table_header

from learnscape.agents import FiniteTask, Learner
from learnscape.analysis import exact
from learnscape.worlds import TransmissionWorld


def build_noisy_task(prior, error):
    """Build a task in which each hypothesis has its own utterance, and produces another with probability `error`."""
    emissions = np.full((len(prior),) * 2, error / (len(prior) - 1))
    np.fill_diagonal(emissions, 1 - error)
    return FiniteTask(prior, emissions)


class PolyaUrn(Learner):
    """A learner of `model` that counts all that it has received. A population of them settles at a random share."""

    def __init__(self, model):
        super().__init__(model)
        self.counts = np.ones(2)

    def speak(self, n):
        """Return `n` copies of the hypothesis."""
        return [self.hypothesis] * n

    def learn(self, utterances):
        """Add `utterances` to the urn, and draw a hypothesis from it."""
        self.counts[utterances[0]] += 1
        return int(self.rng.random() * self.counts.sum() >= self.counts[0])


FAST_TASK = build_noisy_task([0.6, 0.4], 0.2)
SLOW_TASK = build_noisy_task([0.6, 0.4], 0.001)
SYMMETRIC_TASK = build_noisy_task([0.5, 0.5], 0.1)
METASTABLE_TASK = FiniteTask([0.1, 0.6, 0.3], [[0.1, 0.1, 0.6, 0.2], [0.55, 0.2, 0.1, 0.15], [0.25, 0.5, 0.1, 0.15]])
FAMILIES = nx.florentine_families_graph()
BISTABLE = {"graph": "complete", "teachers": "many", "bottleneck": 5}

#: The arguments of a world, its steps, and the long-run value of its first row.
WORLDS = {
    "one chain": ({"task": FAST_TASK, "size": 1, "bottleneck": 3}, 10_000, 0.6),
    "one chain, 100 steps": ({"task": FAST_TASK, "size": 1, "bottleneck": 3}, 100, 0.6),
    "karate club": ({"task": FAST_TASK, "graph": "karate", "bottleneck": 3, "start": "rarest"}, 2000, 0.6),
    "complete graph of 50": ({"task": FAST_TASK, "graph": "complete", "size": 50, "bottleneck": 3}, 1000, 0.6),
    "1,000 chains, 30 steps from a distant start": (
        {"task": FAST_TASK, "size": 1000, "bottleneck": 3, "start": 1},
        30,
        0.6,
    ),
    "slow chain, about 2 switches": ({"task": SLOW_TASK, "size": 1}, 1000, 0.6),
    "slow chain, about 10 switches": ({"task": SLOW_TASK, "size": 1}, 5000, 0.6),
    "slow chain, about 60 switches": ({"task": SLOW_TASK, "size": 1}, 30_000, 0.6),
    "slow chain, about 400 switches": ({"task": SLOW_TASK, "size": 1}, 200_000, 0.6),
    "100 slow chains from a distant start": ({"task": SLOW_TASK, "start": 1}, 2000, 0.6),
    "slow ring": ({"task": SLOW_TASK, "graph": "ring", "size": 20, "schedule": "random"}, 5000, 0.6),
    "bistable, 50 nodes": ({"task": SYMMETRIC_TASK, "size": 50, **BISTABLE}, 1000, 0.5),
    "bistable, 10 nodes": ({"task": SYMMETRIC_TASK, "size": 10, **BISTABLE}, 5000, 0.5),
    "bistable, 6 nodes": ({"task": SYMMETRIC_TASK, "size": 6, **BISTABLE}, 5000, 0.5),
    "three stable states": ({"task": build_noisy_task([1 / 3] * 3, 0.1), "size": 50, **BISTABLE}, 1000, 1 / 3),
    "rare, 1 in a million": ({"task": build_noisy_task([1e-6, 1 - 1e-6], 0.2), "size": 1}, 10_000, 1e-6),
    "rare, seen a few times": ({"task": build_noisy_task([3e-4, 1 - 3e-4], 0.2), "size": 1}, 10_000, 3e-4),
    "rare and metastable": ({"task": build_noisy_task([0.005, 0.995], 0.0001), "size": 1}, 10_000, 0.005),
    "rare, on a star": ({"task": build_noisy_task([3e-4, 1 - 3e-4], 0.001), "graph": "star", "size": 30}, 3000, 3e-4),
    "a metastable third on a small network": (
        {"task": METASTABLE_TASK, "graph": FAMILIES, "bottleneck": 20},
        2000,
        0.1,
    ),
    "260 hypotheses, MAP": ({"task": "compositionality", "rule": "map", "size": 5}, 2000, None),
    "Pólya urns": ({"task": SYMMETRIC_TASK, "graph": "complete", "size": 8, "learners": PolyaUrn}, 300, 0.5),
    "proportions": ({"task": "proportions(a=0.1)", "size": 1}, 3000, 0.5),
    "magnitudes": ({"task": "magnitudes", "graph": "ring", "size": 10}, 1000, 0.0),
    "slow magnitudes from a distant start": ({"task": "magnitudes(noise=0.05)", "size": 10, "start": 5}, 500, 0.0),
}


def measure_coverage(name, seed_count):
    """Return the fraction of seeds whose interval covers the truth, the median width, and the fraction mixed."""
    arguments, steps, truth = WORLDS[name]
    if truth is None:
        truth = exact(arguments["task"], rule=arguments["rule"]).stationary.iloc[0]
    tables = [
        TransmissionWorld(**arguments, collect_every=0, seed=seed).run(steps).stationary() for seed in range(seed_count)
    ]
    low, high = np.array([table[["low", "high"]].iloc[0] for table in tables]).T
    mixed = np.mean([table.attrs["mixed"] for table in tables])
    return np.mean((low <= truth) & (truth <= high)), np.median(high - low), mixed


def simulate_random_worlds(count):
    """Yield the relaxation time, the coverage and the `mixed` flag of `count` random worlds."""
    rng = np.random.default_rng(2027)
    graphs = [("chain", 1), ("chain", 20), ("ring", 11), ("star", 30), ("complete", 10), ("scale-free", 100)]
    for seed in range(count):
        hypothesis_count = rng.integers(2, 6)
        bottleneck = rng.choice([2, 5, 10, 15, 20, 30])
        task = FiniteTask(rng.dirichlet([2] * hypothesis_count), rng.dirichlet([1] * 4, hypothesis_count))
        graph, size = graphs[seed % len(graphs)]
        world = TransmissionWorld(task, graph, size=size, bottleneck=bottleneck, schedule="random", seed=seed)
        table = world.run(2000).stationary()
        relaxation_time = 1 / max(1e-9, 1 - exact(task, bottleneck).second_eigenvalue)
        yield relaxation_time, np.mean((table.low <= task.prior) & (task.prior <= table.high)), table.attrs["mixed"]


if __name__ == "__main__":
    seed_count = int(sys.argv[1]) if sys.argv[1:] else 200
    print_table_header(f"Intervals, {seed_count} seeds", "World", "Steps", "Covered", "Median width", "Mixed")
    for name, (_, steps, _) in WORLDS.items():
        coverage, width, mixed = measure_coverage(name, seed_count)
        print_row(name, f"{steps:,}", f"{coverage:.0%}", f"{width:.2g}", f"{mixed:.0%}")
    print_table_header(
        "Random worlds, 2,000 steps", "Relaxation time", "Worlds", "Covered", "Mixed", "Covered, of the mixed"
    )
    relaxation_time, coverage, mixed = map(np.array, zip(*simulate_random_worlds(6 * seed_count), strict=True))
    for name, minimum, maximum in ("under 10", 0, 10), ("10 to 100", 10, 100), ("over 100", 100, np.inf):
        is_selected = (minimum <= relaxation_time) & (relaxation_time < maximum)
        shares = coverage[is_selected].mean(), mixed[is_selected].mean(), coverage[is_selected & mixed].mean()
        print_row(name, is_selected.sum(), *(f"{share:.0%}" for share in shares))
