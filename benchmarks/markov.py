"""Compare the speed of Markov chains and hidden Markov models with QuantEcon and hmmlearn.

python benchmarks/markov.py [--tagged TRAIN.csv TEST.csv]    (tables with the columns sentence, word and tag)
"""

import argparse
import itertools
import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import quantecon
from hmmlearn.hmm import CategoricalHMM
from timing import measure_command_seconds, measure_seconds, print_comparison, print_comparison_header

from learnscape.analysis import HiddenMarkovModel, MarkovChain

SYMBOL_COUNT = 50
ITERATION_COUNT = 3
#: The state count, sequence count and sequence length of each hidden Markov model benchmark.
HMM_SIZES = ((2, 1, 10**6), (6, 1, 1000), (17, 1, 10**5), (17, 10**4, 10), (260, 1, 5000))
#: The faster of hmmlearn's two implementations is selected on one in this many of the symbols.
PILOT_DIVISOR = 50
LARGE_STATE_COUNT = 2000
rng = np.random.default_rng(1)


def sample_stochastic_matrix(row_count, column_count):
    """Sample each row uniformly from the probability simplex."""
    return rng.dirichlet(np.ones(column_count), row_count)


def run_hmmlearn(model, implementation, method_name, symbols, lengths=None):
    """Copy `model` to hmmlearn, and call its method `method_name` on `symbols`, split into `lengths`."""
    peer_model = CategoricalHMM(
        len(model.states),
        n_features=SYMBOL_COUNT,
        implementation=implementation,
        init_params="",
        n_iter=ITERATION_COUNT,
        tol=-np.inf,
    )
    peer_model.startprob_ = model.initial
    peer_model.transmat_ = model.transitions
    peer_model.emissionprob_ = model.emissions
    return getattr(peer_model, method_name)(symbols[:, None], lengths)


def select_hmmlearn_implementation(model, method_name, symbols):
    """Return the implementation in which `method_name` is faster on a prefix of `symbols`."""
    pilot_symbols = symbols[: len(symbols) // PILOT_DIVISOR]

    def measure_pilot(implementation):
        return measure_seconds(partial(run_hmmlearn, model, implementation, method_name, pilot_symbols), repeat_count=1)

    return min(("scaling", "log"), key=measure_pilot)


def benchmark_hmm(state_count, sequence_count, length):
    """Time Viterbi, posteriors and Baum–Welch against hmmlearn."""
    model = HiddenMarkovModel(
        initial=sample_stochastic_matrix(1, state_count)[0],
        transitions=sample_stochastic_matrix(state_count, state_count),
        emissions=sample_stochastic_matrix(state_count, SYMBOL_COUNT),
    )
    symbols, _ = model.sample(sequence_count * length, seed=1)
    sequences = symbols if sequence_count == 1 else np.split(symbols, sequence_count)
    jobs = {
        "Viterbi": (model.viterbi, "predict"),
        "posteriors": (model.posteriors, "predict_proba"),
        f"EM, {ITERATION_COUNT} iterations": (partial(model.refine, iterations=ITERATION_COUNT, tolerance=0), "fit"),
    }
    for job_name, (method, peer_method_name) in jobs.items():
        implementation = select_hmmlearn_implementation(model, peer_method_name, symbols)
        run_peer = partial(run_hmmlearn, model, implementation, peer_method_name, symbols, [length] * sequence_count)
        print_comparison(
            f"{job_name}: {state_count} states, {sequence_count:,} × {length:,} symbols",
            measure_seconds(partial(method, sequences), repeat_count=5),
            f"hmmlearn ({implementation})",
            measure_seconds(run_peer, warm_up=False),
            target="2×",
        )


def benchmark_stationary(matrix, description, target=""):
    """Time the stationary distribution of `matrix` against QuantEcon."""
    is_small = len(matrix) < LARGE_STATE_COUNT
    repeat_count = 50 if is_small else 3
    print_comparison(
        f"Stationary distribution: {len(matrix):,} states, {description}",
        measure_seconds(lambda: MarkovChain(matrix).stationary, repeat_count),
        "QuantEcon",
        measure_seconds(lambda: quantecon.MarkovChain(matrix).stationary_distributions, repeat_count, warm_up=is_small),
        target,
    )


def benchmark_simulation(state_count, length):
    """Time the construction and simulation of a chain against QuantEcon."""
    matrix = sample_stochastic_matrix(state_count, state_count)
    print_comparison(
        f"Simulation: {state_count} states, {length:,} steps",
        measure_seconds(lambda: MarkovChain(matrix).simulate(length, start=0, seed=1), repeat_count=10),
        "QuantEcon",
        measure_seconds(
            lambda: quantecon.MarkovChain(matrix).simulate(length, init=0, random_state=1), repeat_count=10
        ),
    )


def benchmark_commands(directory, row_counts=(1000, 1_000_000)):
    """Time each command on tables of `row_counts` rows, which are written to `directory`."""
    model = HiddenMarkovModel(
        initial=sample_stochastic_matrix(1, 3)[0],
        transitions=0.9 * np.eye(3) + 0.1 * sample_stochastic_matrix(3, 3),
        emissions=sample_stochastic_matrix(3, 6),
        symbols="abcdef",
    )
    model_path = directory / "model.json"
    table_path = directory / "table.csv"
    model.save(model_path)
    commands = {
        "markov": ["markov", table_path],
        "hmm train": ["hmm", "train", table_path, "--model", directory / "trained.json"],
        "hmm train --states 3": ["hmm", "train", table_path, "--states", 3, "--seed", 1],
        "hmm decode": ["hmm", "decode", model_path, table_path],
    }
    for row_count in row_counts:
        symbols, states = model.sample(row_count, seed=1)
        table = pd.DataFrame({"sequence": np.arange(row_count) // 100, "symbol": symbols, "state": states})
        table.to_csv(table_path, index=False)
        for name, arguments in commands.items():
            seconds = measure_command_seconds(*arguments, repeat_count=1)
            print_comparison(f"`learnscape {name}`: {row_count:,} rows", seconds)


def benchmark_large_report(directory, state_count=3000, successor_count=10, length=300_000):
    """Time `learnscape markov` on a walk in which each state has `successor_count` random successors."""
    successors = rng.integers(state_count, size=(state_count, successor_count))
    choices = rng.integers(successor_count, size=length)
    states = itertools.accumulate(choices, lambda state, choice: successors[state, choice], initial=0)
    table_path = directory / "walk.csv"
    pd.DataFrame({"state": list(states)}).to_csv(table_path, index=False)
    for smoothing in (0, 0.001):
        seconds = measure_command_seconds("markov", table_path, "--smoothing", smoothing, repeat_count=2)
        print_comparison(f"`learnscape markov`: {state_count:,} states, smoothing {smoothing}", seconds, target="3 s")


def read_tagged_sentences(path):
    """Return a table with a list of words and a list of tags for each sentence in `path`."""
    return pd.read_csv(path, keep_default_na=False).groupby("sentence").agg(list)


def print_tagging_accuracy(train_path, test_path):
    """Train a tagger on `train_path`, and print its accuracy on `test_path`."""
    train_sentences = read_tagged_sentences(train_path)
    test_sentences = read_tagged_sentences(test_path)
    tagger = HiddenMarkovModel.from_labelled(train_sentences["word"], train_sentences["tag"])
    predicted_tags = np.concatenate(tagger.viterbi(test_sentences["word"]))
    is_correct = predicted_tags == np.concatenate(test_sentences["tag"].tolist())
    print(f"\nTagging accuracy: {is_correct.mean():.2%} of {len(is_correct):,} words (target: 89%).")


def main():
    """Run all benchmarks, and print their tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tagged", nargs=2, metavar=("TRAIN", "TEST"))
    tagged_paths = parser.parse_args().tagged
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    print_comparison_header("Hidden Markov models")
    for state_count, sequence_count, length in HMM_SIZES:
        benchmark_hmm(state_count, sequence_count, length)

    print_comparison_header("Markov chains")
    for state_count in (2, 20, 260):
        benchmark_stationary(sample_stochastic_matrix(state_count, state_count), "dense")
    benchmark_stationary(sample_stochastic_matrix(LARGE_STATE_COUNT, LARGE_STATE_COUNT), "dense", target="10×")
    ring = np.roll(np.eye(LARGE_STATE_COUNT), 1, axis=1)
    sparse_weights = (rng.random(ring.shape) < 0.005) + ring
    sparse_matrix = sparse_weights / sparse_weights.sum(axis=1, keepdims=True)
    benchmark_stationary(sparse_matrix, "11 transitions from each", target="10×")
    for state_count, length in ((3, 10), (2, 10**6), (260, 10**6)):
        benchmark_simulation(state_count, length)

    print_comparison_header("Commands, start-up included")
    with tempfile.TemporaryDirectory() as directory:
        benchmark_commands(Path(directory))
        benchmark_large_report(Path(directory))
    if tagged_paths:
        print_tagging_accuracy(*tagged_paths)


if __name__ == "__main__":
    main()
