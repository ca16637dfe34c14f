"""Benchmark `fit_parameters`: the coverage of its intervals and its time, on 40 chains of 8 generations."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import format_duration, print_row, print_table_header

from learnscape.agents import FiniteTask, catalogue
from learnscape.analysis import fit_parameters
from learnscape.worlds import TransmissionWorld

CHAIN_COUNT = 40
GENERATION_COUNT = 8
SEED_COUNT = 200
#: Enough to time the large task, and too few to measure its coverage.
LARGE_SEED_COUNT = 10


class Case(NamedTuple):
    name: str
    create_task: Callable[..., FiniteTask]
    bottleneck: int
    #: The true value, the lower bound and the upper bound of each parameter.
    parameters: dict[str, tuple[float, float, float]]
    rule: str = "sample"


def create_scale_task(center: float, width: float, confusion: float) -> FiniteTask:
    """Return a task of seven ordered values, with a bell-shaped prior and errors that fall with distance."""
    values = np.arange(7)
    prior = np.exp(-0.5 * ((values - center) / width) ** 2)
    emissions = confusion ** abs(values[:, None] - values)
    return FiniteTask(prior / prior.sum(), emissions / emissions.sum(axis=1, keepdims=True))


def create_word_order_task(subject_first: float, verb_last: float, error: float) -> FiniteTask:
    """Return a task of three word orders, whose prior is two nested choices."""
    prior = [subject_first * verb_last, subject_first * (1 - verb_last), 1 - subject_first]
    return FiniteTask(prior, np.where(np.eye(3), 1 - error, error / 2), ["SOV", "SVO", "VSO"])


LANGUAGE_PARAMETERS = {"prior": (0.7, 0.01, 0.99), "error": (0.15, 0.001, 0.4)}
CASES = [
    Case("`two-languages`", catalogue.two_languages, 3, LANGUAGE_PARAMETERS),
    Case("`two-languages`, MAP", catalogue.two_languages, 3, LANGUAGE_PARAMETERS, "map"),
    Case("`telephone`", catalogue.telephone, 2, {"confusion": (0.2, 0.01, 0.9), "rule": (1.5, 0.2, 10)}),
    Case(
        "three word orders",
        create_word_order_task,
        2,
        {"subject_first": (0.8, 0.01, 0.99), "verb_last": (0.55, 0.01, 0.99), "error": (0.2, 0.001, 0.6)},
    ),
    Case(
        "a scale of seven values",
        create_scale_task,
        2,
        {"center": (2, 0, 6), "width": (1.5, 0.5, 10), "confusion": (0.4, 0.01, 0.95)},
    ),
]
LARGE_CASE = Case(
    "`compositionality`", catalogue.compositionality, 3, {"alpha": (0.5, 0.01, 0.99), "error": (0.05, 0.001, 0.4)}
)


def measure_case(case: Case, seed_count: int) -> None:
    """Print how often each interval covers its true value, how often it has no estimate, and the median CPU time."""
    true_values = {name: value for name, (value, _, _) in case.parameters.items()}
    bounds = {name: (low, high) for name, (_, low, high) in case.parameters.items()}
    task = case.create_task(**{name: value for name, value in true_values.items() if name != "rule"})
    rule = true_values.get("rule", case.rule)
    tables = []
    durations = []
    for seed in range(seed_count):
        world = TransmissionWorld(task, size=CHAIN_COUNT, bottleneck=case.bottleneck, rule=rule, record=True, seed=seed)
        history = world.run(GENERATION_COUNT).history()
        start_time = time.process_time()
        fit = fit_parameters(case.create_task, history, bounds=bounds, bottleneck=case.bottleneck, rule=case.rule)
        durations.append(time.process_time() - start_time)
        tables.append(fit.table.assign(truth=pd.Series(true_values)))
    table = pd.concat(tables)

    def format_shares(flags: pd.Series) -> str:
        return ", ".join(f"{share:.1%}" for share in flags.groupby("parameter", sort=False).mean())

    coverage = format_shares(table["truth"].between(table["low"], table["high"]))
    unidentified = format_shares(table["estimate"].isna())
    duration = format_duration(statistics.median(durations))
    print_row(case.name, ", ".join(bounds), case.bottleneck, seed_count, coverage, unidentified, duration)


def main() -> None:
    """Run the benchmark."""
    columns = "Task", "Parameters", "Bottleneck", "Seeds", "Covered", "Not identified", "Median CPU time"
    print_table_header(f"Fitting parameters to {CHAIN_COUNT} chains of {GENERATION_COUNT} generations", *columns)
    for case in CASES:
        measure_case(case, SEED_COUNT)
    measure_case(LARGE_CASE, LARGE_SEED_COUNT)


if __name__ == "__main__":
    main()
