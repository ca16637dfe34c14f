"""The `learnscape plan` command."""

from learnscape.runs.options.plan import PlanOptions
from learnscape.runs.options.shared import JsonOption, OutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["run_plan_command"]


@expand_options
def run_plan_command(options: PlanOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Compare ways to divide participants into chains, by how well they recover a prior."""
    from learnscape.runs.reports.plan import build_plan_report

    build_plan_report(options).emit_output(as_json, out)
