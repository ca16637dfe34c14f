"""The command `learnscape interact`."""

from learnscape.runs.options.interact import InteractOptions
from learnscape.runs.options.shared import JsonOption, OutOption, exit_if_interrupted
from learnscape.runs.options.signature import expand_options


@expand_options
def run_interact_command(options: InteractOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Simulate agents who keep their state and play a game on a graph."""
    from learnscape.runs.reports.interact import build_interact_report

    report = build_interact_report(options)
    report.emit_output(as_json, out)
    exit_if_interrupted(report.metadata)
