"""Benchmark whether `ContextRegressor` finds the right law: in awkward noise, in physics, and in series.

docs/contexts-accuracy.md lists the options that reproduce its figures.
"""

import argparse
import json
import math
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from contexts import build_operon
from numpy.typing import NDArray
from scipy.signal import lfilter
from timing import format_duration, print_row, print_table_header

from learnscape.agents import Formula
from learnscape.agents.formulas.evaluation import DataWindows, fit_programs, tune_constants
from learnscape.agents.formulas.programs import encode_programs
from learnscape.agents.formulas.simplification import simplify_formula
from learnscape.analysis import ContextRegressor

EQUATION_ROW_COUNT = 2000
#: The noise of an equation, as a fraction of its root mean square.
EQUATION_NOISE = 0.01
#: A formula has an equation's form if, with up to this many constants, it fits noiseless rows to this relative error.
MAX_CONSTANT_COUNT = 6
MAX_RELATIVE_ERROR = 1e-7
OPERON_TIME_FACTOR = 10
CHANGE_POINT_MARGIN = 5


class NoisyLaw(NamedTuple):
    """A made-up table, and the test of a fit to it.

    Attributes:
        sample_rows: Returns x and y.
        is_right: Receives the model, x and y.
    """

    sample_rows: Callable[[np.random.Generator], tuple[NDArray, NDArray]]
    is_right: Callable[[ContextRegressor, pd.DataFrame, NDArray], bool]


def sample_uniformly(low: float, high: float, row_count: int, sample_target: Callable) -> Callable:
    """Return a `NoisyLaw.sample_rows` whose x is uniform, and whose y is `sample_target(x, rng)`."""

    def sample_rows(rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        x = rng.uniform(low, high, row_count)
        return x, sample_target(x, rng)

    return sample_rows


def predicts_the_mean(model: ContextRegressor, X: pd.DataFrame, y: NDArray) -> bool:
    """Return whether there is one context, whose mean prediction is within 5% of the mean of `y`."""
    return len(model.contexts_) == 1 and abs(model.predict(X).mean() / y.mean() - 1) < 0.05


def is_continuous_kink(model: ContextRegressor, X: pd.DataFrame, y: NDArray) -> bool:
    """Return whether there is one boundary, which is continuous and within 1 of 12."""
    boundaries = model.boundaries_
    return len(boundaries) == 1 and boundaries["is_continuous"][0] and abs(boundaries["value"][0] - 12) < 1


def is_logistic(model: ContextRegressor, X: pd.DataFrame, y: NDArray) -> bool:
    """Return whether the model is one logistic curve, printed with its plateau and its midpoint."""
    return len(model.contexts_) == 1 and str(model).count("/(1 + exp(") == 1 and model.contexts_[0].models[0].size < 15


def has_one_context(model: ContextRegressor, X: pd.DataFrame, y: NDArray) -> bool:
    """Return whether the model has one context."""
    return len(model.contexts_) == 1


NOISY_LAWS = {
    "Bernoulli(x/400)·Exponential(500): the mean": NoisyLaw(
        sample_uniformly(20, 80, 2000, lambda x, rng: (rng.random(len(x)) < x / 400) * rng.exponential(500, len(x))),
        predicts_the_mean,
    ),
    "x·LogNormal(0, 1): the mean": NoisyLaw(
        sample_uniformly(1, 10, 1000, lambda x, rng: x * rng.lognormal(size=len(x))), predicts_the_mean
    ),
    "50 + 2·max(12 − x, 0) + N(0, 3): a continuous boundary": NoisyLaw(
        sample_uniformly(0, 30, 500, lambda x, rng: rng.normal(50 + 2 * np.maximum(12 - x, 0), 3)), is_continuous_kink
    ),
    "100/(1 + exp((9 − x)/1.5)) + N(0, 5): that form": NoisyLaw(
        sample_uniformly(0, 20, 500, lambda x, rng: rng.normal(100 / (1 + np.exp((9 - x) / 1.5)), 5)), is_logistic
    ),
    "40 rows of noise, each 5 times: one context": NoisyLaw(
        lambda rng: (rng.random(40).repeat(5), rng.normal(size=40).repeat(5)), has_one_context
    ),
    "AR(1), φ = 0.8, 200 rows: one context": NoisyLaw(
        lambda rng: (np.arange(200), lfilter([1], [1, -0.8], rng.normal(size=250))[50:]), has_one_context
    ),
}


def benchmark_noisy_laws(seeds: range) -> None:
    """Print in how many of `seeds` each of `NOISY_LAWS` is right."""
    print_table_header("Laws in awkward noise", "Law: what is expected", "Right")
    for description, law in NOISY_LAWS.items():
        right_count = 0
        for seed in seeds:
            x, y = law.sample_rows(np.random.default_rng(seed))
            X = pd.DataFrame({"x": x})
            right_count += law.is_right(ContextRegressor(random_state=seed).fit(X, y), X, y)
        print_row(description, f"{right_count} of {len(seeds)}")


def has_same_form(formula: Formula, X: pd.DataFrame, exact_values: NDArray) -> bool:
    """Return whether `formula` has few constants, and fits `exact_values` exactly once they are tuned."""
    if not formula.variables or sum(isinstance(node, float) for node in formula.nodes) > MAX_CONSTANT_COUNT:
        return False
    programs = encode_programs([formula.nodes], list(X))
    windows = DataWindows(np.ascontiguousarray(X.to_numpy().T), exact_values, len(X), scaling=True)
    first = np.zeros(1, np.intp)
    for _ in range(3):  # each call stops at a modest tolerance
        tune_constants(programs, first, windows, 20)
    return fit_programs(programs, first, first, windows).error[0] < MAX_RELATIVE_ERROR * exact_values.std()


def fit_operon(X: pd.DataFrame, y: NDArray, time_limit: float) -> list[Formula]:
    """Return every formula on Operon's Pareto front, simplified."""
    peer = build_operon(time_limit).fit(np.asfortranarray(X), y)
    texts = [peer.get_model_string(member["tree"], 12, list(X)) for member in peer.pareto_front_]
    return [simplify_formula(Formula.parse(text)) for text in texts]


def benchmark_equations(path: Path, seed: int, *, include_operon: bool) -> None:
    """Print how many of the equations in the CSV file `path` are recovered, and how many are split into contexts."""
    results = []
    for index, equation in enumerate(pd.read_csv(path).itertuples()):
        rng = np.random.default_rng([seed, index])
        ranges = [text.split(":") for text in equation.ranges.split()]
        X = pd.DataFrame({name: rng.uniform(float(low), float(high), EQUATION_ROW_COUNT) for name, low, high in ranges})
        exact_values = Formula.parse(equation.formula)(X.assign(pi=math.pi))
        noise_std = EQUATION_NOISE * np.sqrt(np.mean(exact_values**2))
        y = rng.normal(exact_values, noise_std)
        start_time = time.process_time()
        model = ContextRegressor(random_state=seed).fit(X, y)
        seconds = time.process_time() - start_time
        is_split = len(model.contexts_) > 1
        result = {
            "seconds": seconds,
            "is_split": is_split,
            "is_recovered": not is_split and has_same_form(model.contexts_[0].models[0], X, exact_values),
        }
        if include_operon:
            formulas = fit_operon(X, y, OPERON_TIME_FACTOR * min(seconds, 1.5))
            result["operon_recovered"] = any(has_same_form(formula, X, exact_values) for formula in formulas)
            result["operon_fits"] = any(np.std(formula(X) - exact_values) < 0.3 * noise_std for formula in formulas)
        results.append(result | {"fits": np.std(model.predict(X) - exact_values) < 0.3 * noise_std})
    table = pd.DataFrame(results)
    print_table_header(
        f"{len(table)} equations", "Method", "Recovered", "Within 0.3 of the noise", "Split", "Median time"
    )
    print_row(
        "learnscape", *table[["is_recovered", "fits", "is_split"]].sum(), format_duration(table["seconds"].median())
    )
    if include_operon:
        print_row(
            "Operon", *table[["operon_recovered", "operon_fits"]].sum(), "", f"{OPERON_TIME_FACTOR} times as long"
        )


def count_matches(marked: set[int], detected: set[int]) -> int:
    """Count the `marked` change points that have a `detected` one of their own within the margin."""
    remaining = set(detected)
    for point in sorted(marked):
        nearest = min(remaining, key=lambda other: abs(other - point), default=math.inf)
        if abs(nearest - point) <= CHANGE_POINT_MARGIN:
            remaining.remove(nearest)
    return len(detected) - len(remaining)


def compute_f1_score(annotations: Sequence[Sequence[int]], change_points: Sequence[int]) -> float:
    """Compute the F1 score of van den Burg and Williams (2020), in which 0 is always a change point."""
    detected = {0, *change_points}
    marked_sets = [{0, *annotation} for annotation in annotations]
    precision = count_matches(set().union(*marked_sets), detected) / len(detected)
    recall = np.mean([count_matches(marked, detected) / len(marked) for marked in marked_sets])
    return 2 * precision * recall / (precision + recall)


def benchmark_change_points(path: Path) -> None:
    """Print the F1 score of the boundaries in each annotated series of the JSON file `path`."""
    print_table_header("Change points", "Series", "Found", "F1")
    scores = []
    for name, series in json.loads(path.read_text()).items():
        X = pd.DataFrame({"time": range(len(series["values"]))})
        contexts = ContextRegressor(random_state=1).fit(X, series["values"]).context_of(X)
        change_points = (np.flatnonzero(np.diff(contexts)) + 1).tolist()
        scores.append(compute_f1_score(series["annotations"], change_points))
        print_row(name, change_points, f"{scores[-1]:.2f}")
    print_row("Mean", "", f"{np.mean(scores):.2f}")


def main() -> None:
    """Run the benchmarks that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="the number of seeds for each made-up law")
    parser.add_argument("--data", type=Path, help="a directory with feynman.csv and change_points.json")
    parser.add_argument("--operon", action="store_true", help="also give the equations to Operon")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.seeds:
        benchmark_noisy_laws(range(100, 100 + arguments.seeds))
    if arguments.data:
        benchmark_change_points(arguments.data / "change_points.json")
        benchmark_equations(arguments.data / "feynman.csv", seed=1, include_operon=arguments.operon)


if __name__ == "__main__":
    main()
