"""The `learnscape measure` command."""

from learnscape.runs.options.measure import MeasureOptions
from learnscape.runs.options.shared import JsonOption, OutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["run_measure_command"]


@expand_options
def run_measure_command(options: MeasureOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Measure transmission error, variety, length and structure in chains of words or texts."""
    from learnscape.runs.reports.measure import build_measure_report

    build_measure_report(options).emit_output(as_json, out)
