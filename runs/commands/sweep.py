"""The command `learnscape sweep`."""

import sys

import typer

from learnscape.runs.options.shared import JsonOption
from learnscape.runs.options.signature import expand_options
from learnscape.runs.options.sweep import SweepOptions

__all__ = ["run_sweep_command"]

FAILED_RUN_EXIT_CODE = 1
#: The shell's convention for a process that SIGINT ended.
INTERRUPTED_EXIT_CODE = 130


@expand_options
def run_sweep_command(options: SweepOptions, as_json: JsonOption = False) -> None:
    """Run a grid of worlds, on all cores or on a cluster."""
    try:
        from learnscape.runs.sweeps.reporting import format_summary
        from learnscape.runs.sweeps.runner import run_sweep

        report = run_sweep(
            options.experiment,
            options.out,
            worker_count=options.workers,
            scheduler_address=options.scheduler,
            series_interval=options.series,
        )
    except KeyboardInterrupt:
        print("Stopped. Finished runs are saved, and the same command resumes the sweep.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED_EXIT_CODE) from None
    if as_json:
        report.print_json()
    else:
        format_summary(report).print_text()
    print(f"Wrote the results to {options.out}.", file=sys.stderr)
    if report.metadata["failed"]:
        raise typer.Exit(FAILED_RUN_EXIT_CODE)
