"""Every feature from Python at a tenth of its usual size, that size and ten times it, with peak memory.

The baseline is the job itself: ten times the work should take at most about ten times as long. Each job is prepared
by a function of its size.
"""

import io
import tempfile
import tracemalloc
from functools import partial

import mesa
import networkx as nx
import numpy as np
import pandas as pd
from timing import format_duration, measure_seconds, print_row, print_table_header
from transmission import GRAPH, Copier, build_random_task

from learnscape import viz
from learnscape.analysis import ContextRegressor, HiddenMarkovModel, MarkovChain, estimate_prior, exact, plan_experiment
from learnscape.runs import Upload, read_table, sweep
from learnscape.runs.reports.writers import format_csv
from learnscape.worlds import NicheWorld, TransmissionWorld


def run_world(size, steps=100, task="two-languages", graph=GRAPH, **options):
    """Build a transmission world of `size` nodes, and run it."""
    return TransmissionWorld(task, graph, size=size, bottleneck=5, seed=1, **options).run(steps)


def prepare_run(**options):
    """Return a function that prepares `run_world` with these `options` for a size."""
    return lambda size: partial(run_world, size, **options)


def prepare_steps(size):
    """Prepare 100 calls of `step`."""
    world = run_world(size, 0)
    return lambda: [world.step() for _ in range(100)]


def prepare_batch_run(world_class, argument, steps):
    """Return a function that prepares a `batch_run` of three seeds, with the size as `argument`."""
    run_batch = partial(mesa.batch_run, world_class, max_steps=steps, display_progress=False)
    return lambda size: partial(run_batch, {argument: size, "rng": [1, 2, 3]})


def prepare_figure(create_figure, world):
    """Prepare the creation and rendering of a figure of `world`."""
    return lambda: create_figure(world).savefig(io.BytesIO())


def build_regime_table(row_count):
    """Build a table whose target has two regimes."""
    rng = np.random.default_rng(row_count)
    data = pd.DataFrame(rng.uniform(0.5, 3, (row_count, 2)), columns=["a", "b"])
    return data.assign(y=np.where(data.b > 2, data.a / data.b, np.cos(data.a)) + rng.normal(0, 0.02, row_count))


def prepare_context_method(method):
    """Return a function that prepares a call of `method` of `ContextRegressor`."""

    def prepare_job(row_count):
        data = build_regime_table(row_count)
        model = ContextRegressor(random_state=1)
        X = data[["a", "b"]]
        if method != "fit":
            model.fit(X, data.y)
        return partial(getattr(model, method), *([X] if method == "predict" else [X, data.y]))

    return prepare_job


def build_stochastic_matrix(row_count, column_count):
    """Build a random matrix whose rows sum to 1."""
    return np.random.default_rng(1).dirichlet(np.ones(column_count), row_count)


def sample_symbols(length):
    """Sample a sequence over 20 symbols."""
    return MarkovChain(build_stochastic_matrix(20, 20)).simulate(length, seed=1)


def build_hmm():
    """Build a model with 10 states and 20 symbols."""
    return HiddenMarkovModel(
        build_stochastic_matrix(1, 10)[0], build_stochastic_matrix(10, 10), build_stochastic_matrix(10, 20)
    )


def simulate_chains(row_count):
    """Simulate a table of chains of 10 generations."""
    return run_world(row_count // 10, 9, graph="chain", record=True).history()


def run_study(run_count):
    """Run a sweep on one worker."""
    with tempfile.TemporaryDirectory() as directory:
        sweep({"steps": 200, "replicates": run_count, "fixed": {"graph": GRAPH}}, directory, workers=1)


def prepare_large_task(count):
    """Prepare a run of a task with `count` hypotheses."""
    return partial(run_world, 100, task=build_random_task(count, 16))


#: The job, its usual size and the unit of that, and the function that prepares it.
JOBS = [
    ("`run(100)`", 1000, "nodes", prepare_run()),
    ("`step()` 100 times", 1000, "nodes", prepare_steps),
    ("`run`, one chain", 100_000, "steps", lambda steps: partial(run_world, 1, steps, graph="chain")),
    ("`run(100)`, many teachers", 1000, "nodes", prepare_run(teachers="many")),
    (
        "`run(100)`, a minority",
        1000,
        "nodes",
        prepare_run(minority="two-languages(prior=0.1)", minority_at="hubs"),
    ),
    (
        "`run(100)`, resampled tasks",
        1000,
        "nodes",
        prepare_run(task=[("two-languages", 1), ("two-languages(prior=0.1)", 1)]),
    ),
    ("`run(100)`, an agent reporter", 1000, "nodes", prepare_run(agent_reporters={"hypothesis": "hypothesis"})),
    ("`run(100)`, Python learners", 100, "nodes", prepare_run(task=build_random_task(2, 2), learners=Copier)),
    ("`run(100)`, `functions`", 100, "nodes", prepare_run(task="functions")),
    ("`run(100)` on 100 nodes", 1000, "hypotheses", prepare_large_task),
    ("`batch_run`, 3 × 100 steps", 1000, "nodes", prepare_batch_run(TransmissionWorld, "size", 100)),
    ("A world on `scale-free`", 100_000, "nodes", prepare_run(graph="scale-free", steps=0)),
    ("A world on a networkx graph", 10_000, "nodes", lambda size: partial(run_world, 1, 0, graph=nx.cycle_graph(size))),
    ("`stationary()` of 1,000 steps", 1000, "nodes", lambda size: run_world(size, 1000).stationary),
    ("`history()` of 100 steps", 1000, "nodes", lambda size: run_world(size, record=True).history),
    ("`transmission_overview`", 1000, "nodes", lambda size: prepare_figure(viz.transmission_overview, run_world(size))),
    ("`exact`, shares by node", 1000, "nodes", lambda size: lambda: exact(run_world(size, 0, rule="map")).shares),
    ("`exact`, agreement (quadratic)", 100, "nodes", lambda size: lambda: exact(run_world(size, 0)).agreement),
    ("`NicheWorld.run(50)`", 720, "formulas", lambda size: lambda: NicheWorld(population=size, seed=1).run(50)),
    ("`batch_run`, 3 × 10 steps", 720, "formulas", prepare_batch_run(NicheWorld, "population", 10)),
    (
        "`run(10).compound()`",
        10_000,
        "rows",
        lambda row_count: lambda: NicheWorld(build_regime_table(row_count), "y", "a", seed=1).run(10).compound(),
    ),
    (
        "`niche_overview`",
        720,
        "formulas",
        lambda size: prepare_figure(viz.niche_overview, NicheWorld(population=size, seed=1).run(10)),
    ),
    ("`ContextRegressor.fit`", 2000, "rows", prepare_context_method("fit")),
    ("`predict`", 2000, "rows", prepare_context_method("predict")),
    ("`diagnose`", 2000, "rows", prepare_context_method("diagnose")),
    ("`MarkovChain.fit`", 100_000, "steps", lambda length: partial(MarkovChain.fit, [sample_symbols(length)])),
    (
        "`stationary` (cubic)",
        200,
        "states",
        lambda size: lambda: MarkovChain(build_stochastic_matrix(size, size)).stationary,
    ),
    ("`viterbi`, 10 states", 100_000, "symbols", lambda length: partial(build_hmm().viterbi, sample_symbols(length))),
    (
        "`posteriors`, 10 states",
        100_000,
        "symbols",
        lambda length: partial(build_hmm().posteriors, sample_symbols(length)),
    ),
    (
        "`HiddenMarkovModel.fit`, 3 states",
        2000,
        "symbols",
        lambda length: partial(HiddenMarkovModel.fit, [sample_symbols(length)], states=3, seed=1),
    ),
    ("`estimate_prior`", 10_000, "rows", lambda row_count: partial(estimate_prior, simulate_chains(row_count), seed=1)),
    ("`plan_experiment`", 100, "participants", lambda size: partial(plan_experiment, "two-languages", size, seed=1)),
    ("`sweep`, one worker", 100, "runs", lambda run_count: partial(run_study, run_count)),
    (
        "`read_table`",
        100_000,
        "rows",
        lambda row_count: partial(read_table, Upload("t.csv", format_csv(simulate_chains(row_count)).encode())),
    ),
    ("A table as CSV", 100_000, "rows", lambda row_count: partial(format_csv, simulate_chains(row_count))),
]


def measure_peak_memory(job):
    """Format the peak memory that Python, numpy and numba allocate for `job`."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return f"{peak:,.{int(peak < 10)}f} MB"


if __name__ == "__main__":
    print_table_header("From Python", "Job", "Usual size", "Tenth", "Usual", "Tenfold", "Tenfold over usual")
    for name, typical_size, unit, prepare_job in JOBS:
        jobs = [prepare_job(size) for size in (typical_size // 10, typical_size, typical_size * 10)]
        durations = [measure_seconds(job, repeat_count) for job, repeat_count in zip(jobs, (3, 3, 1), strict=True)]
        cells = (
            f"{format_duration(seconds)}, {measure_peak_memory(job)}"
            for seconds, job in zip(durations, jobs, strict=True)
        )
        print_row(name, f"{typical_size:,} {unit}", *cells, f"{durations[2] / durations[1]:.1f}")
