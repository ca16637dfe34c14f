"""Chains of words: Mantel's test against scikit-bio's, the command, and the coverage of intervals."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from timing import (
    measure_command_seconds,
    measure_seconds,
    print_comparison,
    print_comparison_header,
    print_row,
    print_table_header,
)

from learnscape.analysis import measure_chains
from learnscape.analysis.signals.mantel import run_mantel_test

CONSONANTS = np.array(list("bdfgklmnprstvz"))
VOWELS = np.array(list("aeiou"))
PERMUTATION_COUNT = 1000
EXPERIMENT_COUNT = 500
CHAINS_PER_EXPERIMENT = 4
#: The mean slope of this many chains stands for the true one.
REFERENCE_CHAIN_COUNT = 4000


def simulate_word_chains(chain_count, seed, *, item_count=16, generation_count=10, recall=0.7):
    """Simulate learners who recall some words, and give each other item the word of the nearest item recalled.

    Each chain has its own rate of recall, around `recall`. A learner drops or adds a syllable in one word of twenty.
    """
    rng = np.random.default_rng(seed)
    sizes = np.arange(item_count)

    def sample_syllable():
        return CONSONANTS[rng.integers(len(CONSONANTS))] + VOWELS[rng.integers(len(VOWELS))]

    def mutate_word(word):
        return word[:-2] if len(word) > 2 and rng.random() < 0.7 else word + sample_syllable()

    rows = []
    for chain in range(chain_count):
        recall_rate = rng.beta(20 * recall, 20 * (1 - recall))
        words = [sample_syllable() + sample_syllable() + sample_syllable() for _ in sizes]
        for generation in range(generation_count + 1):
            rows += [(chain, generation, item, item, word) for item, word in enumerate(words)]
            recalled = rng.permutation(item_count)[: max(1, rng.binomial(item_count, recall_rate))]
            sources = recalled[np.abs(sizes[:, None] - recalled).argmin(axis=1)]
            words = [mutate_word(words[source]) if rng.random() < 0.05 else words[source] for source in sources]
    return pd.DataFrame(rows, columns=["chain", "generation", "item", "size", "word"])


def measure_trend_coverage(experiment_count, reference_chain_count, seed):
    """Return, for each measure, the fraction of experiments whose interval has the mean slope of many other chains."""
    measure = partial(measure_chains, signal="word", item="item", meaning="size", permutations=0)
    true_slopes = measure(simulate_word_chains(reference_chain_count, seed)).trends.set_index("measure")["slope"]
    trends = []
    for first_index in range(0, experiment_count, 100):
        table = simulate_word_chains(100 * CHAINS_PER_EXPERIMENT, [seed, first_index + 1])
        trends.append(measure(table.assign(condition=table["chain"] // CHAINS_PER_EXPERIMENT)).trends)
    trends = pd.concat(trends, ignore_index=True)
    is_covered = trends["measure"].map(true_slopes).between(trends["low"], trends["high"])
    return is_covered.groupby(trends["measure"], sort=False).mean()


def compare_mantel_tests():
    """Print the time of Mantel's test beside scikit-bio's, after checking that they agree."""
    from skbio import DistanceMatrix
    from skbio.stats.distance import mantel

    rng = np.random.default_rng(1)
    for size in (12, 48, 200, 1000):
        first, second = (squareform(pdist(rng.random((size, 2)))) for _ in range(2))
        run_own = partial(run_mantel_test, first, second, PERMUTATION_COUNT, rng)
        matrices = DistanceMatrix(first), DistanceMatrix(second)
        run_peer = partial(mantel, *matrices, permutations=PERMUTATION_COUNT, alternative="greater", seed=1)
        result, (peer_r, peer_p, _) = run_own(), run_peer()
        assert abs(result.r - peer_r) < 1e-12
        mean_p = (result.p + peer_p) / 2
        assert abs(result.p - peer_p) <= 4 * np.sqrt(2 * mean_p * (1 - mean_p) / PERMUTATION_COUNT)
        job = f"Mantel's test, {size:,} items, {PERMUTATION_COUNT:,} permutations"
        print_comparison(job, measure_seconds(run_own, 5), "scikit-bio", measure_seconds(run_peer, 5), "2×")


def time_command():
    """Print the time of `learnscape measure` on experiments of two sizes."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "words.csv")
        for chain_count, target in ((12, "5 s"), (100, "")):
            simulate_word_chains(chain_count, 1, item_count=48).to_csv(path, index=False)
            seconds = measure_command_seconds("measure", path, "--signal=word", "--item=item", "--meaning=size")
            print_comparison(f"`measure`, {chain_count} chains × 11 generations × 48 words", seconds, target=target)


if __name__ == "__main__":
    print_comparison_header("Chains of words")
    compare_mantel_tests()
    time_command()
    print_table_header(f"95% intervals of trends, in {EXPERIMENT_COUNT} experiments of 4 chains", "Measure", "Covered")
    for name, coverage in measure_trend_coverage(EXPERIMENT_COUNT, REFERENCE_CHAIN_COUNT, seed=1).items():
        print_row(name, f"{coverage:.1%}")
