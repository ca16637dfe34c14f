"""The `learnscape reproduce` command."""

from learnscape.runs.options.reproduce import ReproduceOptions
from learnscape.runs.options.shared import JsonOption, OutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["run_reproduce_command"]


@expand_options
def run_reproduce_command(options: ReproduceOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Recompute published results, and compare each claim with the computed value."""
    from learnscape.runs.reports.reproduce import build_reproduce_report

    build_reproduce_report(options).emit_output(as_json, out)
