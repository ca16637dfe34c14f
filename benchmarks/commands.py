"""Time and peak memory of every command: the first run, which compiles, and then three input sizes."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import (
    format_duration,
    measure_command,
    print_row,
    print_table_header,
)

#: For each benchmark: the unit of its size, its size divided by the row count, and its command line.
COMMANDS = {
    "transmit": ("nodes", 0.5, "transmit --graph small-world --size {size} --seed 1"),
    "transmit-on-a-file": ("edges", 10, "transmit --graph edges{row_count}.csv --steps 200 --seed 1"),
    "evolve": ("formulas", 0.5, "evolve --population {size} --seed 1"),
    "contexts": ("rows", 1, "contexts table{row_count}.csv --target y --seed 1"),
    "predict": ("rows", 1, "predict contexts{row_count}/model.json table{row_count}.csv"),
    "markov": ("rows", 10, "markov chains{row_count}.csv --state state"),
    "hmm": ("rows", 10, "hmm train chains{row_count}.csv --symbol state --states 2 --seed 1"),
    "prior": ("rows", 10, "prior chains{row_count}.csv"),
    "plan": ("participants", 0.05, "plan --participants {size} --seed 1"),
    "sweep": ("runs", 0.02, "sweep study{row_count}.toml"),
}
TYPICAL_ROW_COUNT = 2000
ROW_COUNTS = (TYPICAL_ROW_COUNT // 10, TYPICAL_ROW_COUNT, TYPICAL_ROW_COUNT * 10)


def write_inputs(row_count):
    """Write a table of two regimes, a table of chains, an edge list and an experiment, in proportion to `row_count`."""
    rng = np.random.default_rng(row_count)
    a, b = rng.uniform(0.5, 3, (2, row_count))
    y = np.where(a > 1.5, a * b, 2 * np.sin(b)) + rng.normal(0, 0.02, row_count)
    pd.DataFrame({"a": a, "b": b, "y": y}).to_csv(f"table{row_count}.csv", index=False)

    chain, generation = np.divmod(np.arange(10 * row_count), 20)
    state = np.array(["red", "green", "blue"])[np.cumsum(rng.random(10 * row_count) < 0.3) % 3]
    chains = pd.DataFrame({"chain": chain, "generation": generation, "state": state})
    chains.to_csv(f"chains{row_count}.csv", index=False)

    edges = pd.DataFrame(rng.integers(row_count, size=(10 * row_count, 2)), columns=["from", "to"])
    edges.to_csv(f"edges{row_count}.csv", index=False)

    experiment = f'replicates = {row_count // 100}\n[vary]\ngraph = ["ring", "scale-free"]\n'
    Path(f"study{row_count}.toml").write_text(experiment)


def measure_command_line(command_line, cache_directory):
    """Format the wall time and peak memory of a command that keeps its compiled code in `cache_directory`."""
    seconds, megabytes = measure_command(*command_line.split(), env=os.environ | {"NUMBA_CACHE_DIR": cache_directory})
    return f"{format_duration(seconds)}, {megabytes:.0f} MB"


def benchmark_commands():
    """Print a row for each command."""
    columns = "Command", "Usual size", "First run", "Tenth", "Usual", "Tenfold"
    print_table_header("Commands, with start-up and figures", *columns)
    for name, (unit, size_ratio, template) in COMMANDS.items():
        command_lines = [
            template.format(row_count=row_count, size=round(size_ratio * row_count)) + f" --out {name}{row_count}"
            for row_count in ROW_COUNTS
        ]
        first_run = command_lines[0] + "-first"
        cells = [measure_command_line(command_line, f"{name}-cache") for command_line in (first_run, *command_lines)]
        print_row(f"`{template.split()[0]}`", f"{round(size_ratio * TYPICAL_ROW_COUNT):,} {unit}", *cells)
    first_cell = measure_command_line("reproduce --out published", "reproduce-cache")
    cached_cell = measure_command_line("reproduce --out published", "reproduce-cache")
    print_row("`reproduce`", "all results", first_cell, "", cached_cell, "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        for row_count in ROW_COUNTS:
            write_inputs(row_count)
        benchmark_commands()
