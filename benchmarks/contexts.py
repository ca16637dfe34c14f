"""Benchmark `ContextRegressor` on piecewise formulas, against Operon and gradient boosting.

The default run takes about two minutes. docs/contexts-accuracy.md lists the options that reproduce its figures.
"""

import argparse
import math
import resource
import tempfile
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from piecewise import (
    FIXED_SUITE,
    NESTED_PROBLEM,
    PROBLEM_FAMILIES,
    TWO_REGIME_PROBLEM,
    PiecewiseProblem,
    generate_problem,
)
from real_tables import R_TABLES, load_real_table
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingRegressor
from timing import format_duration, measure_command, measure_seconds, print_row, print_table_header

from learnscape.agents.formulas.evaluation import compute_rmse
from learnscape.analysis import ContextRegressor

TRAINING_ROW_COUNT = 2000
TEST_ROW_COUNT = 4000
#: The fraction of rows, those with the smallest residuals, that a trimmed error includes.
TRIMMED_FRACTION = 0.99
# A problem is solved if the number of contexts is right, and the test rows meet these two limits.
MAX_RELATIVE_ERROR = 1.1  # as a multiple of the noise
MIN_ASSIGNMENT_ACCURACY = 0.98
#: A change in a row's target is large if it exceeds this multiple of the noise.
LARGE_CHANGE_THRESHOLD = 6
#: The target for the fraction of rows that get the verdict "context" after their regime has changed.
TARGET_DETECTION_RATE = 0.9


def build_operon(time_limit: float, seed: int = 1) -> BaseEstimator:
    """Build an Operon regressor that searches on one thread for `time_limit` seconds, rounded up."""
    from pyoperon.sklearn import SymbolicRegressor

    return SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,constant,variable",
        optimizer_iterations=3,
        generations=10**6,
        max_evaluations=10**12,
        max_time=math.ceil(time_limit),
        n_threads=1,
        random_state=seed,
    )


def fit_boosting(X: NDArray, y: NDArray, time_limit: float) -> HistGradientBoostingRegressor:
    """Fit gradient boosting with a low learning rate, adding trees for `time_limit` seconds."""
    model = HistGradientBoostingRegressor(learning_rate=0.05, min_samples_leaf=5, warm_start=True)
    deadline = time.time() + time_limit
    while time.time() < deadline:
        model.set_params(max_iter=model.max_iter + 200).fit(X, y)
    return model


def compute_trimmed_rmse(predictions: NDArray, y: NDArray) -> float:
    """Compute the root mean square error of the best `TRIMMED_FRACTION` of the rows."""
    return compute_rmse(np.sort(abs(y - predictions))[: int(TRIMMED_FRACTION * len(y))])


def encode_numerically(X: pd.DataFrame) -> NDArray:
    """One-hot encode the categories of `X`, in the column-major layout that Operon needs."""
    return np.array(pd.get_dummies(X), float, order="F")


def evaluate_problem(problem: PiecewiseProblem, *, include_peers: bool) -> dict[str, float]:
    """Fit `problem` and score the result on new rows. Each peer gets the same wall time."""
    training = problem.sample_rows(TRAINING_ROW_COUNT, seed=1)
    test = problem.sample_rows(TEST_ROW_COUNT, seed=2)
    cpu_start_time = time.process_time()
    wall_start_time = time.perf_counter()
    model = ContextRegressor(random_state=1).fit(training.X, training.y)
    cpu_seconds = time.process_time() - cpu_start_time
    wall_seconds = time.perf_counter() - wall_start_time

    relative_error = compute_trimmed_rmse(model.predict(test.X), test.y) / test.noise_std
    has_correct_count = len(model.contexts_) == len(problem.formulas)
    accuracy = pd.crosstab(model.context_of(test.X), test.regimes).max(axis=1).sum() / TEST_ROW_COUNT
    scores = {
        "is_solved": has_correct_count and relative_error <= MAX_RELATIVE_ERROR and accuracy >= MIN_ASSIGNMENT_ACCURACY,
        "has_correct_count": has_correct_count,
        "cpu_seconds": cpu_seconds,
        "error": relative_error,
    }
    if include_peers:
        numeric_inputs = encode_numerically(training.X)
        peers = {
            "operon_error": build_operon(wall_seconds).fit(numeric_inputs, training.y),
            "boosting_error": fit_boosting(numeric_inputs, training.y, wall_seconds),
        }
        for name, peer in peers.items():
            scores[name] = compute_trimmed_rmse(peer.predict(encode_numerically(test.X)), test.y) / test.noise_std
    return scores | evaluate_boundary_shift(problem, model)


def evaluate_boundary_shift(problem: PiecewiseProblem, model: ContextRegressor) -> dict[str, float]:
    """Score how `model`, fitted to `problem`, detects shifted boundaries and adapts to them. This updates `model`."""
    shifted_problem = problem.shift_boundaries()
    original = problem.sample_rows(TEST_ROW_COUNT, seed=2)
    shifted = shifted_problem.sample_rows(TEST_ROW_COUNT, seed=2)
    has_new_regime = shifted.regimes != original.regimes
    if not has_new_regime.any():
        return {}
    is_detected = model.diagnose(shifted.X, shifted.y)["verdict"] == "context"
    has_large_change = abs(shifted.y - original.y) > LARGE_CHANGE_THRESHOLD * original.noise_std
    new_rows = shifted_problem.sample_rows(TRAINING_ROW_COUNT, seed=3)
    with tempfile.TemporaryDirectory() as directory:
        model.save(Path(directory, "model.json"))
        loaded_model = ContextRegressor.load(Path(directory, "model.json"))
    model.partial_fit(new_rows.X, new_rows.y)
    loaded_model.partial_fit(new_rows.X, new_rows.y)
    return {
        "detection_rate": is_detected[has_new_regime].mean(),
        "large_change_detection_rate": is_detected[has_new_regime & has_large_change].mean(),
        "updated_error": compute_trimmed_rmse(model.predict(shifted.X), shifted.y) / original.noise_std,
        "loaded_error": compute_trimmed_rmse(loaded_model.predict(shifted.X), shifted.y) / original.noise_std,
    }


def format_success_count(successes: pd.Series) -> str:
    """Format the number of true values in `successes`, such as "3 of 4"."""
    return f"{successes.sum()} of {len(successes)}"


def benchmark_problem_group(title: str, problems: Sequence[PiecewiseProblem], peer_problem_count: int) -> pd.DataFrame:
    """Print one row that summarizes `problems`, and return the scores of each."""
    scores = pd.DataFrame(
        [evaluate_problem(problem, include_peers=index < peer_problem_count) for index, problem in enumerate(problems)]
    )
    error_names = ("error", "operon_error", "boosting_error")
    print_row(
        title,
        format_success_count(scores["is_solved"]),
        scores["has_correct_count"].sum(),
        format_duration(scores["cpu_seconds"].median()),
        format_duration(scores["cpu_seconds"].max()),
        *(f"{scores[name].median():.2f}" if name in scores else "" for name in error_names),
    )
    return scores


def print_boundary_shift_scores(scores: pd.DataFrame) -> None:
    """Print the table for the problems in `scores` in which a shift changed the regime of any row."""
    scores = scores.dropna(subset="detection_rate")
    title = f"Shifted boundaries in {len(scores)} of the random problems"
    print_table_header(title, "Measure", "Median", "Worst", "Target", "Met in")
    row_descriptions = {
        "detection_rate": "that change regime",
        "large_change_detection_rate": f"whose value changes by {LARGE_CHANGE_THRESHOLD} times the noise",
    }
    for name, description in row_descriptions.items():
        rates = scores[name].dropna()
        print_row(
            f'"context" among rows {description}',
            f"{rates.median():.0%}",
            f"{rates.min():.0%}",
            f"{TARGET_DETECTION_RATE:.0%}",
            format_success_count(rates >= TARGET_DETECTION_RATE),
        )
    for name, description in {"updated_error": "", "loaded_error": ", saved without rows"}.items():
        errors = scores[name]
        print_row(
            f"Error after `partial_fit`{description}",
            f"{errors.median():.2f}",
            f"{errors.max():.2f}",
            MAX_RELATIVE_ERROR,
            format_success_count(errors <= MAX_RELATIVE_ERROR),
        )


def benchmark_synthetic_problems(seeds: range, peer_problem_count: int) -> None:
    """Benchmark a random problem of each family for each of `seeds`, and the fixed suite."""
    title = f"Piecewise formulas, {TRAINING_ROW_COUNT:,} rows: CPU time, and median errors as multiples of the noise"
    print_table_header(
        title, "Family", "Solved", "Right number of contexts", "Median time", "Longest", "Error", "Operon", "Boosting"
    )
    family_scores = []
    for family in PROBLEM_FAMILIES:
        problems = [generate_problem(family, seed) for seed in seeds]
        family_scores.append(benchmark_problem_group(family, problems, peer_problem_count))
    benchmark_problem_group("fixed suite", FIXED_SUITE, peer_problem_count)
    print_boundary_shift_scores(pd.concat(family_scores))


def benchmark_commands() -> None:
    """Print the time and the peak memory of `learnscape contexts` and `learnscape predict`."""
    title = "Commands, with start-up, held-out errors and figures"
    print_table_header(title, "Table", "`contexts`", "Peak", "`predict`", "Peak")
    tables = {}
    for row_count in (200, 2000):
        rows = NESTED_PROBLEM.sample_rows(row_count, seed=1)
        tables[f"synthetic, {row_count:,} rows"] = rows.X.assign(y=rows.y)
    for source in R_TABLES:
        if source.name in ("ethanol", "Auto", "Boston"):
            X, y = load_real_table(source)
            tables[f"{source.name}, {len(X)} noisy rows, {X.shape[1]} columns"] = X.assign(y=y)
    with tempfile.TemporaryDirectory() as directory:
        table_path = Path(directory, "table.csv")
        for description, table in tables.items():
            table.to_csv(table_path, index=False)
            measurements = [
                measure_command("contexts", table_path, "--target", "y", "--seed", 1, "--out", directory),
                measure_command("predict", Path(directory, "model.json"), table_path),
            ]
            cells = []
            for seconds, peak_megabytes in measurements:
                cells += [format_duration(seconds), f"{peak_megabytes:.0f} MB"]
            print_row(description, *cells)


def benchmark_methods() -> None:
    """Print the time of each method of `ContextRegressor`, for tables of three sizes."""
    print_table_header("In Python", "Table", "`fit`", "`predict`", "`diagnose`", "`partial_fit`", "Target for `fit`")
    wide_problem = replace(NESTED_PROBLEM, name="wide", columns="abcdefghijklmnopqrst")
    cases = [(200, NESTED_PROBLEM, ""), (2000, NESTED_PROBLEM, "2 s"), (200_000, wide_problem, "60 s, 1 GB")]
    for row_count, problem, target in cases:
        X, y, _, _ = problem.sample_rows(row_count, seed=1)
        model = ContextRegressor(random_state=1)
        durations = [
            measure_seconds(partial(model.fit, X, y), repeat_count=1, warm_up=False),
            measure_seconds(partial(model.predict, X)),
            measure_seconds(partial(model.diagnose, X, y)),
            measure_seconds(partial(model.partial_fit, X, y), repeat_count=1, warm_up=False),
        ]
        print_row(f"{row_count:,} rows, {X.shape[1]} columns", *map(format_duration, durations), target)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB.")


def benchmark_column_counts() -> None:
    """Print the CPU time of `fit` for 500 rows as irrelevant columns are added. It should be at most linear."""
    print_table_header("Wide tables, 500 rows", "Columns", "`fit`", "Per 100 columns")
    rows = TWO_REGIME_PROBLEM.sample_rows(500, seed=1)
    for column_count in (100, 300, 1000):
        padding = np.random.default_rng(0).random((len(rows.y), column_count - rows.X.shape[1]))
        X = rows.X.join(pd.DataFrame(padding).add_prefix("noise"))
        start_time = time.process_time()
        ContextRegressor(random_state=1).fit(X, rows.y)
        seconds = time.process_time() - start_time
        print_row(f"{column_count:,}", format_duration(seconds), format_duration(100 * seconds / column_count))


def main() -> None:
    """Run the benchmarks that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=4, help="the number of random problems of each family")
    parser.add_argument("--first-seed", type=int, default=12_000, help="the method was tuned on seeds below 12000")
    parser.add_argument("--peers", type=int, default=1, help="how many problems of each family the peers also solve")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up_rows = TWO_REGIME_PROBLEM.sample_rows(200, seed=1)
    ContextRegressor(random_state=1).fit(warm_up_rows.X, warm_up_rows.y)  # compiles the kernels
    benchmark_commands()
    benchmark_methods()
    benchmark_column_counts()
    if arguments.problems:
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.problems)
        benchmark_synthetic_problems(seeds, arguments.peers)


if __name__ == "__main__":
    main()
