"""The command `learnscape evolve`."""

from learnscape.runs.options.evolve import EvolveOptions
from learnscape.runs.options.shared import JsonOption, OutOption, exit_if_interrupted
from learnscape.runs.options.signature import expand_options

__all__ = ["run_evolve_command"]


@expand_options
def run_evolve_command(options: EvolveOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Evolve formulas on a grid, where each replicates in the region that it predicts well."""
    from learnscape.runs.reports.evolve import build_evolve_report

    report = build_evolve_report(options)
    report.emit_output(as_json, out)
    exit_if_interrupted(report.metadata)
