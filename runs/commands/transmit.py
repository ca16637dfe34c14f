"""The command `learnscape transmit`."""

from learnscape.runs.options.shared import JsonOption, OutOption, exit_if_interrupted
from learnscape.runs.options.signature import expand_options
from learnscape.runs.options.transmit import TransmitOptions


@expand_options
def run_transmit_command(options: TransmitOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Simulate learners on a graph, and compare with the prior and the exact answer."""
    from learnscape.runs.reports.transmit import build_transmit_report

    report = build_transmit_report(options, needs_figures=out is not None)
    report.emit_output(as_json, out)
    exit_if_interrupted(report.metadata)
