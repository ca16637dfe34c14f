"""The `learnscape hmm train` and `learnscape hmm decode` commands."""

import typer

from learnscape.runs.options.hmm import HmmDecodeOptions, HmmTrainOptions
from learnscape.runs.options.shared import JsonOption, OutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["subcommands"]

subcommands = typer.Typer(help="Train a hidden Markov model, or decode sequences with one.", no_args_is_help=True)


@subcommands.command("train")
@expand_options
def run_hmm_train_command(options: HmmTrainOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Train a model on symbols and their states or, with --states, on the symbols alone."""
    from learnscape.runs.reports.hmm import build_hmm_train_report

    build_hmm_train_report(options, output_directory=out).emit_output(as_json, out)


@subcommands.command("decode")
@expand_options
def run_hmm_decode_command(options: HmmDecodeOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Find the most probable path of states, and its accuracy if the table has the true states."""
    from learnscape.runs.reports.hmm import build_hmm_decode_report

    build_hmm_decode_report(options).emit_output(as_json, out)
