"""Time and memory of reading and writing tables, beside those of pandas."""

import os
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import format_duration, measure_command, measure_process, print_row, print_table_header

from learnscape.runs import read_table
from learnscape.runs.reports.writers import write_table

ROW_COUNT = 1_000_000
WIDE_ROW_COUNT = 200
COLUMN_COUNTS = (1000, 3000)
REPEAT_COUNT = 5
IMPORTS = "import pandas as pd; from learnscape.runs import read_table"


def build_table(has_times):
    """Return ids, two measurements, a label, and either repeated dates or distinct timestamps."""
    rng = np.random.default_rng(1)
    offsets = np.arange(ROW_COUNT) if has_times else rng.integers(9000, size=ROW_COUNT)
    columns = {
        "id": np.arange(ROW_COUNT),
        "x": rng.normal(50, 20, ROW_COUNT).round(4),
        "y": rng.random(ROW_COUNT).round(6),
        "label": rng.choice(["red", "green", "blue"], ROW_COUNT),
        "date": pd.Timestamp("2000-01-01") + pd.to_timedelta(offsets, "min" if has_times else "D"),
    }
    return pd.DataFrame(columns)


def measure_cpu_seconds(*jobs):
    """Return the shortest CPU time of each job, in interleaved runs."""
    durations = np.empty((REPEAT_COUNT, len(jobs)))
    for repeat_index, job_index in np.ndindex(durations.shape):
        start_time = time.process_time()
        jobs[job_index]()
        durations[repeat_index, job_index] = time.process_time() - start_time
    return durations.min(axis=0)


def measure_megabytes(statement):
    """Return the peak memory that `statement` adds to a new process that has imported both readers."""
    return measure_process("-c", f"{IMPORTS}; {statement}")[1] - measure_process("-c", IMPORTS)[1]


def compare_readers(label, target_ratio, **peer_options):
    """Print a row for table.csv. pandas is told the format in `peer_options`, and leaves the dates as text."""
    seconds, peer_seconds = measure_cpu_seconds(
        partial(read_table, "table.csv"), partial(pd.read_csv, "table.csv", **peer_options)
    )
    megabytes = measure_megabytes("read_table('table.csv')")
    peer_megabytes = measure_megabytes(f"pd.read_csv('table.csv', **{peer_options})")
    print_row(
        label,
        f"{format_duration(seconds)}, {megabytes:.0f} MB",
        f"{format_duration(peer_seconds)}, {peer_megabytes:.0f} MB",
        f"{seconds / peer_seconds:.1f}×, {megabytes / peer_megabytes:.1f}×",
        f"{target_ratio}×",
    )


def benchmark_long_tables():
    """Print the cost of reading a clean table and a spreadsheet's export, and of writing a table."""
    print_table_header(f"Tables of {ROW_COUNT:,} rows", "Job", "learnscape", "pandas", "Cost ratio", "Limit")
    for noun, date_format in {"dates": "%d.%m.%Y", "timestamps": "%d.%m.%Y %H:%M"}.items():
        table = build_table(has_times=noun == "timestamps")
        table.to_csv("table.csv", index=False)
        compare_readers(f"reading numbers, labels and {noun}", 2)
        export = table.to_csv(index=False, sep=";", decimal=",", date_format=date_format)
        Path("table.csv").write_text(f"Results\n{export}")
        compare_readers("the same with a title, semicolons and decimal commas", 3, sep=";", decimal=",", skiprows=1)
    table = table.head(ROW_COUNT // 10)
    seconds = measure_cpu_seconds(
        partial(write_table, Path("table.csv"), table), partial(table.to_csv, "table.csv", index=False)
    )
    print_row("writing a tenth of it", *map(format_duration, seconds), f"{seconds[0] / seconds[1]:.1f}×", "")


def benchmark_wide_tables():
    """Print the times of `read_table` and of the command `evolve`, which should be linear in the columns."""
    print_table_header(f"Tables of {WIDE_ROW_COUNT} rows", "Columns", "`read_table`", "`evolve`, with start-up")
    for column_count in COLUMN_COUNTS:
        values = np.random.default_rng(1).uniform(1, 10, (WIDE_ROW_COUNT, column_count)).round(3)
        pd.DataFrame(values).add_prefix("c").to_csv("table.csv", index=False)
        [read_seconds] = measure_cpu_seconds(partial(read_table, "table.csv"))
        arguments = ("evolve", "table.csv", "--target", "c0", "--over", "c1", "--steps", 2, "--seed", 1)
        evolve_seconds = min(measure_command(*arguments)[0] for _ in range(2))
        print_row(f"{column_count:,}", format_duration(read_seconds), format_duration(evolve_seconds))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        benchmark_long_tables()
        benchmark_wide_tables()
