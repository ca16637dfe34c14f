"""The `learnscape markov` command."""

from learnscape.runs.options.markov import MarkovOptions
from learnscape.runs.options.shared import JsonOption, OutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["run_markov_command"]


@expand_options
def run_markov_command(options: MarkovOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Analyse a Markov chain, given as a transition matrix or fitted to sequences."""
    from learnscape.runs.reports.markov import build_markov_report

    build_markov_report(options).emit_output(as_json, out)
