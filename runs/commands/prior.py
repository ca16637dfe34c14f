"""The `learnscape prior` command."""

from learnscape.runs.options.prior import PriorOptions
from learnscape.runs.options.shared import JsonOption, OutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["run_prior_command"]


@expand_options
def run_prior_command(options: PriorOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Estimate learners' prior from a table of their chains."""
    from learnscape.runs.reports.prior import build_prior_report

    build_prior_report(options).emit_output(as_json, out)
