"""The command `learnscape contexts`."""

from learnscape.runs.options.contexts import ContextsOptions
from learnscape.runs.options.shared import JsonOption, ModelOutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["run_contexts_command"]


@expand_options
def run_contexts_command(options: ContextsOptions, as_json: JsonOption = False, out: ModelOutOption = None) -> None:
    """Find the contexts in a table, each with its formula."""
    from learnscape.runs.reports.contexts import build_contexts_report

    build_contexts_report(options).emit_output(as_json, out)
