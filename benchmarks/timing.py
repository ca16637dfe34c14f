"""Timing functions, and the Markdown tables that every benchmark prints."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

# A child process inherits its parent's peak memory, so a small intermediate process launches the one to measure.
_LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_SECONDS_PER_UNIT = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


def measure_seconds(job: Callable[[], object], repeat_count: int = 3, warm_up: bool = True) -> float:
    """Return the shortest wall time of `repeat_count` calls. With `warm_up`, an untimed call compiles first."""
    if warm_up:
        job()
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        job()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def measure_cpu_seconds(*jobs: Callable[[], object], repeat_count: int = 15) -> list[float]:
    """Return the shortest CPU time of each of `jobs`. They take turns, so that a varying load affects all alike."""
    durations: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeat_count):
        for job, job_durations in zip(jobs, durations, strict=True):
            start_time = time.process_time()
            job()
            job_durations.append(time.process_time() - start_time)
    return [min(job_durations) for job_durations in durations]


def measure_process(*arguments: object, **options: Any) -> tuple[float, float]:
    """Run Python with `arguments`. Return its seconds, and the peak megabytes of its largest process."""
    command = [sys.executable, "-c", _LAUNCHER_SCRIPT, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, **options)
    if process.returncode:
        raise SystemExit(f"The process failed: {arguments}\n{process.stderr.decode()}")
    seconds, peak_rss = map(float, process.stdout.split())
    return seconds, peak_rss * _BYTES_PER_RSS_UNIT / 1e6


def measure_command(*arguments: object, **options: Any) -> tuple[float, float]:
    """Run `learnscape` with `arguments` in a new process. Return its seconds and peak megabytes."""
    return measure_process("-m", "learnscape.runs", *arguments, **options)


def measure_command_seconds(*arguments: object, repeat_count: int = 3) -> float:
    """Return the shortest time of `repeat_count` runs of a command, after an untimed run that compiles."""
    measure_command(*arguments)
    return min(measure_command(*arguments)[0] for _ in range(repeat_count))


def format_duration(seconds: float) -> str:
    """Format `seconds` to three significant digits, in the largest unit that keeps the value at least 1."""
    unit = next((unit for unit, scale in _SECONDS_PER_UNIT.items() if seconds >= scale), "ns")
    rounded_value = float(f"{seconds / _SECONDS_PER_UNIT[unit]:.3g}")
    return f"{rounded_value:,g} {unit}"


def format_ratio(ratio: float) -> str:
    """Format a speed ratio, with more decimals for a smaller one."""
    if ratio >= 100:
        return f"{ratio:,.0f}×"
    if ratio >= 0.5:
        return f"{ratio:.1f}×"
    return f"{ratio:.2f}×"


def print_table_header(title: str, *columns: str) -> None:
    """Print the title and the header of a Markdown table."""
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_comparison_header(title: str) -> None:
    """Print the header of a table whose rows come from `print_comparison`."""
    print_table_header(title, "Job", "learnscape", "Peer", "Its time", "Ratio", "Target")


def print_comparison(
    job: str, seconds: float, peer_name: str = "", peer_seconds: float | None = None, target: str = ""
) -> None:
    """Print learnscape's time for `job` and, if there is a peer, the peer's time and the ratio."""
    peer_cells = [format_duration(peer_seconds), format_ratio(peer_seconds / seconds)] if peer_seconds else ["", ""]
    print_row(job, format_duration(seconds), peer_name, *peer_cells, target)
