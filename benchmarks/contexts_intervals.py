"""Benchmark the intervals of `ContextRegressor`, and its fits of a template against pwlf's.

docs/contexts-accuracy.md lists the options that reproduce its figures.
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pwlf
from numpy.typing import NDArray
from piecewise import FIXED_SUITE
from real_tables import load_engineering_table
from sklearn.model_selection import KFold
from timing import format_duration, format_ratio, print_row, print_table_header

from learnscape.agents.formulas.evaluation import compute_rmse
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.search.finishing import pipeline

ROW_COUNT = 400
BOUNDARY = 4.37
#: The intercept and the slope on each side of the boundary. The lines of the kink meet at it.
LINES = {"jump": ((3.3, 1.7), (12.6, -1.3)), "kink": ((3.3, 1.7), (3.3 + 3 * BOUNDARY, -1.3))}
NOISE_STDS = {"constant": lambda x: np.full(len(x), 0.7), "growing": lambda x: 0.2 + 0.12 * x}
PREDICTION_LEVEL = 0.9


def sample_rows(shape: str, noise: str, row_count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, NDArray]:
    """Sample rows from two of `LINES`, with one of `NOISE_STDS`."""
    x = rng.uniform(0, 10, row_count)
    intercepts, slopes = np.array(LINES[shape])[(x > BOUNDARY).astype(int)].T
    return pd.DataFrame({"x": x}), rng.normal(intercepts + slopes * x, NOISE_STDS[noise](x))


def flag_covered_rows(model: ContextRegressor, X: pd.DataFrame, y: NDArray) -> NDArray:
    """Flag the rows whose target is in its prediction interval."""
    intervals = model.predict_interval(X, PREDICTION_LEVEL)
    return ((intervals["low"] <= y) & (y <= intervals["high"])).to_numpy()


def benchmark_coverage(shape: str, noise: str, template: str | None, seed_count: int) -> None:
    """Print one row. A seed whose model has another form counts as not covering."""
    true_values = np.array([BOUNDARY, *np.ravel(LINES[shape])])
    estimates, prediction_coverages = [], []
    for seed in range(seed_count):
        rng = np.random.default_rng(seed)
        model = ContextRegressor(template=template, random_state=seed).fit(*sample_rows(shape, noise, ROW_COUNT, rng))
        X, y = sample_rows(shape, noise, 2000, rng)
        prediction_coverages.append(pd.Series(flag_covered_rows(model, X, y)).groupby(X["x"] > BOUNDARY).mean())
        constants = model.constants_
        is_slope = [f"{name}*x" in form for name, form in zip(constants["name"], constants["form"], strict=True)]
        constants = constants.assign(is_slope=is_slope).sort_values(["context", "is_slope"])
        if len(model.boundaries_) == 1 and constants["is_slope"].tolist() == [False, True] * 2:
            estimates.append(pd.concat([model.boundaries_, constants])[["value", "low", "high"]].to_numpy())
    values, lows, highs = np.moveaxis(estimates, 2, 0)
    coverages = ((lows <= true_values) & (true_values <= highs)).sum(axis=0) / seed_count
    needed_widths = np.diff(np.quantile(values, [0.025, 0.975], axis=0), axis=0)[0]
    width_ratios = (highs - lows).mean(axis=0) / needed_widths
    print_row(
        f"{shape}, {noise} noise",
        f"{len(estimates)} of {seed_count}",
        f"{coverages[0]:.1%}",
        f"{coverages[1:].min():.1%} to {coverages[1:].max():.1%}",
        f"{width_ratios[0]:.2f}",
        f"{width_ratios[1:].max():.2f}",
        ", ".join(f"{coverage:.1%}" for coverage in np.mean(prediction_coverages, axis=0)),
    )


def benchmark_pwlf(seed_count: int) -> None:
    """Print the error from the true curve, and the CPU time, of fits of three segments to 2,000 rows."""
    fitters = {
        "learnscape": lambda x, y: ContextRegressor(template="a + b*x0", random_state=1).fit(x[:, None], y),
        "pwlf `fit`": lambda x, y: fit_pwlf(x, y, "fit"),
        "pwlf `fitfast`": lambda x, y: fit_pwlf(x, y, "fitfast"),
    }
    results = []
    grid = np.linspace(0, 10, 1000)
    for seed in range(-1, seed_count):  # the first is a warm-up
        rng = np.random.default_rng(seed + 1)
        knots = [0, rng.uniform(2, 4), rng.uniform(6, 8), 10]
        levels = np.cumsum([0, rng.uniform(3, 6), -rng.uniform(1, 4), rng.uniform(3, 6)])
        x = rng.uniform(0, 10, 2000)
        y = rng.normal(np.interp(x, knots, levels), 0.5)
        for name, fit_model in fitters.items():
            start_time = time.process_time()
            model = fit_model(x, y)
            seconds = time.process_time() - start_time
            predictions = model.predict(grid[:, None] if name == "learnscape" else grid)
            if seed >= 0:
                results.append((name, compute_rmse(predictions - np.interp(grid, knots, levels)), seconds))
    means = pd.DataFrame(results, columns=["name", "error", "seconds"]).groupby("name").mean()
    print_table_header("Three segments, 2,000 rows", "Method", "Error", "Time", "Ratio")
    for name, (error, seconds) in means.iterrows():
        print_row(
            name, f"{error:.4f}", format_duration(seconds), format_ratio(seconds / means["seconds"]["learnscape"])
        )


def fit_pwlf(x: NDArray, y: NDArray, method_name: str) -> pwlf.PiecewiseLinFit:
    """Fit three segments with the given method of pwlf."""
    model = pwlf.PiecewiseLinFit(x, y, seed=1)
    getattr(model, method_name)(3)
    return model


def benchmark_overhead() -> None:
    """Print by how much the intervals and the front lengthen `fit`, on the fixed suite."""
    overheads = []
    for problem in FIXED_SUITE:
        X, y, _, _ = problem.sample_rows(2000, seed=1)
        durations = []
        for has_extras in (True, False):
            start_time = time.process_time()
            if has_extras:
                ContextRegressor(random_state=1).fit(X, y)
            else:
                with mock.patch.multiple(
                    pipeline, select_snapshots=lambda state: [], estimate_uncertainty=mock.MagicMock()
                ):
                    ContextRegressor(random_state=1).fit(X, y)
            durations.append(time.process_time() - start_time)
        overheads.append(durations[0] / durations[1] - 1)
    print(
        f"\nIntervals and the front add {np.median(overheads):.0%} to `fit` (median), and at most {max(overheads):.0%}."
    )


def benchmark_real_data(directory: Path) -> None:
    """Print the coverage of the turbine's held-out rows, and the building's balance temperatures."""
    X, y = load_engineering_table(directory, "turbine")
    is_covered = np.empty(len(y), np.bool_)
    for training_rows, test_rows in KFold(4, shuffle=True, random_state=0).split(X):
        model = ContextRegressor(random_state=1).fit(X.iloc[training_rows], y.iloc[training_rows])
        is_covered[test_rows] = flag_covered_rows(model, X.iloc[test_rows], y.iloc[test_rows])
    print_table_header("The turbine's held-out rows", "Wind speed", "Covered")
    for speeds, coverage in pd.Series(is_covered).groupby(pd.qcut(X["V"], 3), observed=True).mean().items():
        print_row(speeds, f"{coverage:.1%}")
    model = ContextRegressor(template="a + b*temp", random_state=1).fit(*load_engineering_table(directory, "building"))
    print(f"\n{model}\n{model.boundaries_}")


def main() -> None:
    """Run the benchmarks that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40, help="the number of seeds for coverage with a template")
    parser.add_argument("--free-seeds", type=int, default=0, help="the number of seeds for coverage without one")
    parser.add_argument("--peer-seeds", type=int, default=5, help="the number of seeds for the comparisons of time")
    parser.add_argument("--data", type=Path, help="a directory with turbine.csv and building.csv")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for template, seed_count in (("a + b*x", arguments.seeds), (None, arguments.free_seeds)):
        if seed_count:
            columns = ("Right form", "Boundary", "Constants", "Boundary's width", "Constants' width", "Predictions")
            print_table_header(f"Coverage with the template {template}", "Case", *columns)
            for shape, noise in itertools.product(LINES, NOISE_STDS):
                benchmark_coverage(shape, noise, template, seed_count)
    if arguments.peer_seeds:
        benchmark_pwlf(arguments.peer_seeds)
        benchmark_overhead()
    if arguments.data:
        benchmark_real_data(arguments.data)


if __name__ == "__main__":
    main()
