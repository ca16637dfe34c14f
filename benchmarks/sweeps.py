"""Benchmark `learnscape sweep`, including start-up: against `mesa.batch_run`, by worker count, and in memory.

`batch_run` would take hours, so by default it executes a few short runs. Their time is extrapolated, and its start-up
is counted once. With --full it executes all the runs.
"""

import os
import sys
import tempfile
from pathlib import Path

from timing import (
    format_duration,
    measure_command,
    measure_process,
    print_comparison,
    print_comparison_header,
    print_row,
    print_table_header,
)

CORE_COUNT = os.cpu_count() or 1
BOTTLENECKS = [1, 3, 5, 10]
#: The most node updates in one of the runs from which the time of `batch_run` is extrapolated.
MAX_SAMPLED_UPDATES = 50_000

EXPERIMENT_TEMPLATE = """
steps = {step_count}
replicates = {replicate_count}
[fixed]
graph = "{graph}"
size = {node_count}
[vary]
bottleneck = {bottlenecks}
"""
REPORTER_SOURCE = """
def largest_share(world):
    import numpy
    return numpy.bincount(world.agent_array.word).max() / len(world.nodes)
"""
BATCH_RUN_TEMPLATE = """
import mesa, pandas
from idiomatic import IdiomaticModel
parameters = dict(size={node_count}, degree=4, bottleneck={bottlenecks}, tuned={tuned}, rng=range({replicate_count}))
rows = mesa.batch_run(IdiomaticModel, parameters, number_processes=None, max_steps={step_count}, display_progress=False)
pandas.DataFrame(rows).to_csv()
"""


def measure_sweep(
    *,
    run_count: int,
    node_count: int,
    step_count: int,
    worker_count: int = CORE_COUNT,
    graph: str = "small-world(degree=4)",
) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of a sweep of `run_count` runs."""
    experiment = EXPERIMENT_TEMPLATE.format(
        step_count=step_count,
        replicate_count=run_count // len(BOTTLENECKS),
        graph=graph,
        node_count=node_count,
        bottlenecks=BOTTLENECKS,
    )
    with tempfile.TemporaryDirectory() as directory:
        experiment_path = Path(directory, "experiment.toml")
        experiment_path.write_text(experiment)
        return measure_command("sweep", experiment_path, "--out", Path(directory, "out"), "--workers", worker_count)


def measure_batch_run(*, run_count: int, node_count: int, step_count: int, tuned: bool, extrapolate: bool) -> float:
    """Return the seconds that `mesa.batch_run` needs for `run_count` runs, either measured or extrapolated."""

    def measure_script(replicate_count: int, script_step_count: int) -> float:
        script = BATCH_RUN_TEMPLATE.format(
            node_count=node_count,
            step_count=script_step_count,
            replicate_count=replicate_count,
            tuned=tuned,
            bottlenecks=BOTTLENECKS,
        )
        seconds, _ = measure_process("-c", script, cwd=Path(__file__).parent)
        return seconds

    if not extrapolate:
        return measure_script(run_count // len(BOTTLENECKS), step_count)
    sampled_replicate_count = max(1, CORE_COUNT // 2)
    sampled_step_count = min(step_count, MAX_SAMPLED_UPDATES // node_count)
    startup_seconds = measure_script(sampled_replicate_count, 1)
    sampled_seconds = measure_script(sampled_replicate_count, sampled_step_count) - startup_seconds
    scale = run_count * step_count / (len(BOTTLENECKS) * sampled_replicate_count * sampled_step_count)
    return startup_seconds + sampled_seconds * scale


def compare_with_batch_run(*, node_count: int, step_count: int, include_tuned: bool, extrapolate: bool) -> None:
    """Print the times of 1,000 runs, against idiomatic Mesa and, with `include_tuned`, against tuned Mesa."""
    workload = {"run_count": 1000, "node_count": node_count, "step_count": step_count}
    job = f"{node_count} nodes, {step_count:,} steps"
    suffix = ", extrapolated" if extrapolate else ""
    seconds, _ = measure_sweep(**workload)
    idiomatic_seconds = measure_batch_run(**workload, tuned=False, extrapolate=extrapolate)
    print_comparison(job, seconds, f"batch_run, idiomatic Mesa{suffix}", idiomatic_seconds, "100×")
    if include_tuned:
        tuned_seconds = measure_batch_run(**workload, tuned=True, extrapolate=extrapolate)
        print_comparison(job, seconds, f"batch_run, tuned Mesa{suffix}", tuned_seconds)


def benchmark_second_worker() -> None:
    """Print the speedup of two workers over one."""
    print_comparison_header("The second core")
    workload = {"run_count": 16, "node_count": 1000, "step_count": 25_000}
    parallel_seconds, _ = measure_sweep(**workload, worker_count=2)
    serial_seconds, _ = measure_sweep(**workload, worker_count=1)
    print_comparison("16 long runs, 2 workers", parallel_seconds, "1 worker", serial_seconds, "1.7×")


def benchmark_own_code() -> None:
    """Print the CPU time of sweeps of a game from a user's file, and of the same game from the catalogue.

    The times include planning, the workers and the output files. A first sweep compiles each game.
    """
    from learnscape.agents.games.catalogue import naming
    from learnscape.runs import sweep

    print_comparison_header("A sweep of your own game and reporter, in CPU time and without compilation")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "models.py")
        path.write_text(Path(naming.__file__).read_text() + REPORTER_SOURCE)
        own_code = {"game": f"{path}:NamingGame", "model_reporters": f"{path}:largest_share"}

        def measure_cpu_seconds(fixed_values: dict, run_count: int, node_count: int, step_count: int) -> float:
            experiment = {"world": "interaction", "steps": step_count, "replicates": run_count // 2}
            experiment["fixed"] = fixed_values | {"graph": "small-world", "size": node_count}
            experiment["vary"] = {"game.committed_share": [0.01, 0.02]}
            start_seconds = sum(os.times()[:4])
            sweep(experiment, tempfile.mkdtemp(dir=directory))
            return sum(os.times()[:4]) - start_seconds

        for workload in ((100, 1000, 1000), (1000, 50, 20)):
            rounds = [
                [measure_cpu_seconds(values, *workload) for values in (own_code, {"game": "naming"})] for _ in range(4)
            ]
            own_seconds, catalogue_seconds = map(min, zip(*rounds[1:], strict=True))
            job = "{:,} runs, {:,} nodes, {:,} steps".format(*workload)
            print_comparison(job, own_seconds, "the catalogue's game, no reporter", catalogue_seconds, "0.83×")


def benchmark_memory() -> None:
    """Print the peak memory for two numbers of runs."""
    print_table_header("Memory over many small runs", "Runs", "Time", "Peak memory of any process")
    for run_count in (1000, 100_000):
        seconds, peak_megabytes = measure_sweep(run_count=run_count, node_count=5, step_count=5, graph="chain")
        print_row(f"{run_count:,}", format_duration(seconds), f"{peak_megabytes:.0f} MB")


def main() -> None:
    """Run all sweep benchmarks."""
    extrapolate = "--full" not in sys.argv
    measure_sweep(run_count=4, node_count=10, step_count=10)  # compiles the kernels
    print_comparison_header(f"A sweep of 1,000 runs on small worlds, each side on {CORE_COUNT} cores")
    compare_with_batch_run(node_count=200, step_count=2000, include_tuned=False, extrapolate=extrapolate)
    compare_with_batch_run(node_count=100, step_count=500, include_tuned=True, extrapolate=extrapolate)
    benchmark_second_worker()
    benchmark_own_code()
    benchmark_memory()


if __name__ == "__main__":
    main()
