"""Measure the coverage of the intervals of `estimate_prior`, compared with pooling, and its run time.

Usage: python benchmarks/priors.py [--replicates N] [--only STUDY ...] [--table CHAINS.csv STATE]
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import (
    measure_command_seconds,
    measure_seconds,
    print_comparison,
    print_comparison_header,
    print_row,
    print_table_header,
)

from learnscape.agents import FiniteTask
from learnscape.agents.catalogue import resolve_task
from learnscape.analysis import estimate_prior, plan_experiment
from learnscape.analysis.priors.intervals import IntervalEstimate, estimate_proportions
from learnscape.worlds import TransmissionWorld

SEED = 2027
CHAIN_COUNT = 20
GENERATION_COUNT = 5
RANDOM_TASK_COUNT = 30
TARGET_COVERAGE = 0.9
SUMMARY_COLUMNS = ("Undetermined", "Covered or undetermined", "Width", "Bias")


class NumericCase(NamedTuple):
    """A function from a seed to a history, and the stationary moments of that history's first variable."""

    simulate_history: Callable[[int], pd.DataFrame]
    mean: float
    standard_deviation: float


def build_symmetric_task(prior, error_rate):
    """Build a task in which each hypothesis has its own utterance, and all errors are equally probable."""
    emissions = np.where(np.eye(len(prior)), 1 - error_rate, error_rate / (len(prior) - 1))
    return FiniteTask(prior, emissions, name=f"prior {', '.join(map(str, prior))}; error {error_rate}")


def sample_random_task(rng):
    """Draw a task of 2 to 5 hypotheses, with a random prior and unequal error rates."""
    hypothesis_count = rng.integers(2, 6)
    error_rates = rng.uniform(0.05, 0.4, (hypothesis_count, 1))
    error_distributions = rng.dirichlet(np.ones(hypothesis_count), hypothesis_count)
    emissions = (1 - error_rates) * np.eye(hypothesis_count) + error_rates * error_distributions
    return FiniteTask(rng.dirichlet(np.full(hypothesis_count, 1.5)), emissions)


def simulate_experiments(
    task, replicate_count, chain_count=CHAIN_COUNT, generation_count=GENERATION_COUNT, *, start="rarest", **options
):
    """Return the history of each replicate. `options` are passed to `TransmissionWorld`."""
    world = TransmissionWorld(task, size=chain_count * replicate_count, start=start, record=True, seed=SEED, **options)
    history = world.run(generation_count).history()
    return [rows for _, rows in history.groupby(history["chain"] // chain_count)]


def build_history(states):
    """Return the table of chains for `states`, which has the axes [generation, chain]."""
    generations, chains = np.indices(states.shape).reshape(2, -1)
    return pd.DataFrame({"chain": chains, "generation": generations, "state": states.ravel()})


def simulate_noisy_chains(measurement_error, seed, chain_count=20, generation_count=10, *, rates=(0.8,), start=3):
    """Simulate a sum of equally variable components that retain `rates` of their distance from 0, and add error.

    Without the error, the stationary distribution is standard normal.
    """
    rng = np.random.default_rng(seed)
    rates = np.array(rates)
    components = np.full((generation_count + 1, chain_count, len(rates)), start / len(rates))
    for generation in range(generation_count):
        noise = rng.normal(0, np.sqrt((1 - rates**2) / len(rates)), components.shape[1:])
        components[generation + 1] = rates * components[generation] + noise
    return build_history(rng.normal(components.sum(axis=2), measurement_error))


def build_noisy_case(measurement_error, chain_count, generation_count, *, variable_count=1, **options):
    """Build the case of `variable_count` independent variables from `simulate_noisy_chains`."""

    def simulate_history(seed):
        histories = [
            simulate_noisy_chains(measurement_error, [seed, index], chain_count, generation_count, **options)
            for index in range(variable_count)
        ]
        return histories[0].assign(**{f"x{index}": histories[index]["state"] for index in range(1, variable_count)})

    return NumericCase(simulate_history, 0, np.hypot(1, measurement_error))


def build_lognormal_case(log_deviation, chain_count, generation_count, **options):
    """Build the case of a positive quantity, whose logarithm is `log_deviation` times `simulate_noisy_chains`."""

    def simulate_history(seed):
        history = simulate_noisy_chains(0, seed, chain_count, generation_count, **options)
        return history.assign(state=np.exp(log_deviation * history["state"]))

    mean = np.exp(log_deviation**2 / 2)
    return NumericCase(simulate_history, mean, mean * np.sqrt(np.expm1(log_deviation**2)))


def build_world_case(task, chain_count, generation_count, *, variable_count=1, **options):
    """Build the case of a world from its rarest start, of which the first `variable_count` features are recorded."""

    def simulate_history(seed):
        world = TransmissionWorld(task, size=chain_count, start="rarest", record=True, seed=seed, **options)
        return world.run(generation_count).history().iloc[:, : 2 + variable_count]

    means, variances = resolve_task(task).compute_prior_moments()
    return NumericCase(simulate_history, means[0], variances[0] ** 0.5)


def estimate_all_moments(case, seeds, **options):
    """Return the intervals of the mean and of the standard deviation of the first variable of `case`, by seed."""
    tables = []
    for seed in seeds:
        history = case.simulate_history(seed)
        tables.append(
            estimate_prior(history, state=list(history.columns[2:]), numeric=True, seed=seed, **options).table
        )
    return collect_intervals(tables, 0), collect_intervals(tables, 1)


def estimate_all_shares(histories, task, /, **options):
    """Estimate each hypothesis's share from each history. The arrays have the axes [history, hypothesis].

    The unobserved hypotheses divide the bound `unseen` in proportion to their true shares.
    """
    results = []
    for history in histories:
        estimate = estimate_prior(history, **options)
        table = estimate.table.reindex(list(task.hypotheses), fill_value=0)
        unobserved_shares = np.where(table.index.isin(estimate.table.index), 0, task.prior)
        high = table["high"] + unobserved_shares / (unobserved_shares.sum() or 1) * (estimate.unseen or 0)
        results.append((table["share"], table["low"], high))
    return IntervalEstimate(*np.array(results).swapaxes(0, 1))


def collect_intervals(tables, row_index):
    """Return one row of each of the numeric `tables`, as arrays with the axes [table, 1]."""
    rows = pd.DataFrame([table.iloc[row_index] for table in tables])
    return IntervalEstimate(*(rows[[column]].to_numpy() for column in ("estimate", "low", "high")))


def compute_coverage(intervals, true_values):
    """Return the fraction of replicates that are undetermined, or whose `intervals` all contain `true_values`."""
    is_covered = ((intervals.low <= true_values) & (true_values <= intervals.high)).all(axis=1)
    return (is_covered | np.isnan(intervals.estimate).any(axis=1)).mean()


def compute_undetermined_rate(intervals):
    """Return the fraction of replicates that have no estimate."""
    return np.isnan(intervals.estimate).any(axis=1).mean()


def format_summary(intervals, true_values):
    """Return the cells under `SUMMARY_COLUMNS`."""
    is_determined = ~np.isnan(intervals.estimate).any(axis=1)
    if not is_determined.any():
        return "100%", "100%", "", ""
    coverage = compute_coverage(intervals, true_values)
    mean_width = (intervals.high - intervals.low)[is_determined].mean()
    largest_bias = np.abs(intervals.estimate[is_determined].mean(axis=0) - true_values).max()
    return f"{1 - is_determined.mean():.0%}", f"{coverage:.0%}", f"{mean_width:.2f}", f"{largest_bias:.3f}"


def benchmark_categorical_states(replicate_count):
    """Compare the estimates from transitions, from the task's likelihood, and from pooling."""
    title = (
        f"{CHAIN_COUNT} chains of {GENERATION_COUNT} generations from the rarest hypothesis, {replicate_count} times"
    )
    print_table_header(title, "Task", "Bottleneck", "Estimate from", *SUMMARY_COLUMNS)
    cases = [
        (resolve_task("two-languages"), 1),
        (resolve_task("two-languages"), 3),
        (build_symmetric_task([0.4, 0.3, 0.15, 0.1, 0.05], 0.3), 3),
        (build_symmetric_task([0.6, 0.3, 0.05, 0.03, 0.02], 0.3), 2),
    ]
    for task, bottleneck in cases:
        histories = simulate_experiments(task, replicate_count, bottleneck=bottleneck)
        learned_states = [history.loc[history["generation"] > 0, "state"] for history in histories]
        labels = list(task.hypotheses)
        counts = np.array([states.value_counts().reindex(labels, fill_value=0) for states in learned_states])
        fit_options = {"task": task, "bottleneck": bottleneck, "seed": 1}
        intervals_by_method = {
            "transitions": estimate_all_shares(histories, task),
            "task, assuming sampling": estimate_all_shares(histories, task, rule="sample", **fit_options),
            "pooling": estimate_proportions(counts, counts.sum(axis=1, keepdims=True)),
        }
        for method, intervals in intervals_by_method.items():
            print_row(task.name, bottleneck, method, *format_summary(intervals, task.prior))


def benchmark_unlisted_states(replicate_count):
    """Measure the coverage on random tasks, whose possible states are not given to the estimator."""
    replicate_count //= 2
    title = f"Random tasks whose states are not listed, {replicate_count} times each"
    columns = ("Design", "Start", "Covered or undetermined", f"Tasks at {TARGET_COVERAGE:.0%} or more", "Worst task")
    print_table_header(title, *columns)
    designs = [("commonest", np.argmax, 10, 10), ("rarest", np.argmin, CHAIN_COUNT, GENERATION_COUNT)]
    for start_name, select_start, chain_count, generation_count in designs:
        rng = np.random.default_rng(SEED)
        coverages = []
        for _ in range(RANDOM_TASK_COUNT):
            task = sample_random_task(rng)
            options = {"start": select_start(task.prior), "bottleneck": rng.integers(1, 4)}
            histories = simulate_experiments(task, replicate_count, chain_count, generation_count, **options)
            coverages.append(compute_coverage(estimate_all_shares(histories, task), task.prior))
        passing_count = sum(coverage >= TARGET_COVERAGE for coverage in coverages)
        print_row(
            f"{chain_count} × {generation_count}",
            start_name,
            f"{np.mean(coverages):.0%}",
            f"{passing_count} of {RANDOM_TASK_COUNT}",
            f"{min(coverages):.0%}",
        )


def benchmark_unknown_rule(replicate_count):
    """Fit a task without `rule` to chains of each rule. The fitted task has an even prior, unlike the true one."""
    title = f"An unknown rule, {CHAIN_COUNT} × {GENERATION_COUNT}, {replicate_count} times"
    print_table_header(title, "Task", "Bottleneck", "Learners", *SUMMARY_COLUMNS)
    cases = [
        (resolve_task("two-languages"), 1),
        (resolve_task("two-languages"), 3),
        (resolve_task("two-languages(prior=0.85, ambiguity=0.3, error=0.2)"), 2),
        (build_symmetric_task([0.5, 0.25, 0.15, 0.1], 0.4), 2),
    ]
    for task, bottleneck in cases:
        even_task = FiniteTask(np.full(len(task.prior), 1 / len(task.prior)), task.emissions, task.hypotheses)
        for rule in ("sample", "map"):
            histories = simulate_experiments(task, replicate_count, bottleneck=bottleneck, rule=rule)
            intervals = estimate_all_shares(histories, task, task=even_task, bottleneck=bottleneck, seed=1)
            print_row(f"{task.name} {task.prior.round(2)}", bottleneck, rule, *format_summary(intervals, task.prior))


def print_numeric_cases(title, cases, replicate_count, **options):
    """Print how often each of `cases` is undetermined or determined and wrong, and the intervals of its mean."""
    columns = ("Undetermined", "Mean wrong", "Spread wrong", "Median width in spreads", "Lowest limit")
    print_table_header(f"{title}, {replicate_count} times", "Case", *columns)
    for name, case in cases.items():
        means, deviations = estimate_all_moments(case, range(SEED, SEED + replicate_count), **options)
        is_determined = ~np.isnan(means.estimate)
        widths = (means.high - means.low)[is_determined] / case.standard_deviation
        print_row(
            name,
            f"{compute_undetermined_rate(means):.1%}",
            f"{1 - compute_coverage(means, case.mean):.1%}",
            f"{1 - compute_coverage(deviations, case.standard_deviation):.1%}",
            f"{np.median(widths):.1f}",
            f"{means.low[is_determined].min(initial=np.inf):.2f}",
        )


def benchmark_numeric_states(replicate_count):
    """Measure cases that were among those on which the prior of the hidden-state model was chosen."""
    cases = {
        "lines, intercept alone, 40 × 20": build_world_case("lines", 40, 20),
        "lines, both numbers, 40 × 20": build_world_case("lines", 40, 20, variable_count=2),
        "magnitudes, 20 × 5": build_world_case("magnitudes", 20, 5),
        "magnitudes, 20 × 10": build_world_case("magnitudes", 20, 10),
        "proportions(a=3, b=1.5), 15 × 8": build_world_case("proportions(a=3, b=1.5)", 15, 8),
        "error 0.5, 20 × 5": build_noisy_case(0.5, 20, 5),
        "error 1, 20 × 5": build_noisy_case(1, 20, 5),
    }
    print_numeric_cases("Numeric states", cases, replicate_count)


def benchmark_complete_states(replicate_count):
    """Measure cases whose whole state is recorded without error, with `complete_state`."""
    cases = {
        "lines, both numbers, 40 × 20": build_world_case("lines", 40, 20, variable_count=2),
        "magnitudes, 20 × 5": build_world_case("magnitudes", 20, 5),
        "magnitudes, 20 × 10": build_world_case("magnitudes", 20, 10),
    }
    print_numeric_cases("Numeric states, assumed complete", cases, replicate_count, complete_state=True)


def benchmark_held_out_states(replicate_count):
    """Measure cases that had no part in that choice."""
    cases = {
        "lines(x=[1, 2, 3], noise=1), intercept alone, 30 × 12": build_world_case(
            "lines(x=[1, 2, 3], noise=1)", 30, 12
        ),
        "rates 0.93, 0.75 and 0.2, error 0.4, 50 × 15": build_noisy_case(0.4, 50, 15, rates=(0.93, 0.75, 0.2), start=6),
        "rates 0.98 and 0.6, 25 × 8": build_noisy_case(0, 25, 8, rates=(0.98, 0.6)),
        "lognormal, 30 × 12": build_lognormal_case(0.7, 30, 12, rates=(0.7,), start=2),
        "proportions(a=0.8, b=4), 30 × 10": build_world_case("proportions(a=0.8, b=4)", 30, 10),
        "five numbers with error 0.7, 30 × 8": build_noisy_case(0.7, 30, 8, variable_count=5, rates=(0.7,)),
    }
    print_numeric_cases("Held-out numeric states", cases, replicate_count)


def benchmark_run_times(csv_path):
    """Time each analysis from Python and from the command line. `csv_path` is overwritten with the input."""
    print_comparison_header("Times")
    # The task, the options of `estimate_prior`, and the same options on the command line.
    analyses = [
        ("two-languages", {}, []),
        ("two-languages", {"task": "two-languages"}, ["--task=two-languages"]),
        ("magnitudes", {"numeric": True}, ["--numeric"]),
    ]
    for chain_count, generation_count, target in [(20, 5, ""), (100_000, 9, "10 s")]:
        for task, options, flags in analyses:
            history = simulate_experiments(task, 1, chain_count, generation_count)[0]
            history.sample(frac=1, random_state=1).to_csv(csv_path, index=False)
            job = ", ".join([f"{len(history):,} rows", *options])
            function_seconds = measure_seconds(partial(estimate_prior, history, **options), repeat_count=1)
            print_comparison(f"`estimate_prior`: {job}", function_seconds)
            command_seconds = measure_command_seconds("prior", csv_path, *flags, repeat_count=1)
            print_comparison(f"`learnscape prior`: {job}", command_seconds, target=target)
    print_comparison("`plan_experiment`: 7 designs, 200 replicates", measure_seconds(plan_experiment, repeat_count=1))
    print_comparison("`learnscape plan`", measure_command_seconds("plan", repeat_count=1))


def main():
    """Print every table."""
    parser = argparse.ArgumentParser(description=__doc__)
    studies = {
        "categorical": benchmark_categorical_states,
        "unlisted": benchmark_unlisted_states,
        "rule": benchmark_unknown_rule,
        "numeric": benchmark_numeric_states,
        "complete": benchmark_complete_states,
        "held-out": benchmark_held_out_states,
    }
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=[*studies, "times"], default=[*studies, "times"])
    parser.add_argument("--table", nargs=2, metavar=("CHAINS", "STATE"))
    arguments = parser.parse_args()
    for name, run_study in studies.items():
        if name in arguments.only:
            run_study(arguments.replicates)
    if "times" in arguments.only:
        with tempfile.TemporaryDirectory() as directory:
            benchmark_run_times(Path(directory) / "chains.csv")
    if arguments.table:
        table_path, state_column = arguments.table
        seconds = measure_command_seconds("prior", table_path, "--state", state_column)
        print_comparison(f"`learnscape prior`: {Path(table_path).name}", seconds, target="3 s")


if __name__ == "__main__":
    main()
