"""The `learnscape fit` command."""

from learnscape.runs.options.fit import FitOptions
from learnscape.runs.options.shared import JsonOption, OutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["run_fit_command"]


@expand_options
def run_fit_command(options: FitOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Fit any parameters of a finite task to a table of chains, by maximum likelihood."""
    from learnscape.runs.reports.fit import build_fit_report

    build_fit_report(options).emit_output(as_json, out)
