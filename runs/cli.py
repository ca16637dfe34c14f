"""The entry point of the `learnscape` command."""

import atexit
import gc
import importlib
import sys
import warnings
from collections.abc import Container
from typing import NoReturn

import typer

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.user_code import report_user_errors
from learnscape.runs.readers.notes import ReaderWarning, collect_reader_notes
from learnscape.runs.readers.user_code.files import share_python_files

__all__ = ["build_cli", "main"]

BAD_INPUT_EXIT_CODE = 2
#: Importing the libraries allocates about a million objects that live until exit. With Python's default threshold,
#: the garbage collector spends half a second scanning them.
GC_THRESHOLD = 200_000

#: The line that `learnscape --help` prints for each module in `commands`.
COMMAND_SUMMARIES = {
    "transmit": "Simulate iterated learning on a graph.",
    "interact": "Simulate agents who play a game on a graph.",
    "evolve": "Evolve formulas on a grid.",
    "contexts": "Find the contexts in a table, each with its formula.",
    "predict": "Apply a saved model of contexts.",
    "markov": "Analyse a Markov chain.",
    "hmm": "Train a hidden Markov model, or decode sequences.",
    "prior": "Estimate learners' prior from their chains.",
    "fit": "Fit a task's parameters to chains.",
    "measure": "Measure chains of words or texts.",
    "plan": "Compare designs for an experiment on chains.",
    "sweep": "Run a grid of worlds, on all cores or on a cluster.",
    "reproduce": "Recompute published results.",
    "app": "Open the worlds in the browser.",
}


def build_cli(loaded_names: Container[str] = COMMAND_SUMMARIES) -> typer.Typer:
    """Build the typer application. Commands not in `loaded_names` are only listed, to save start-up time."""
    cli = typer.Typer(
        help="Simulate populations of learners: iterated learning on networks, and formulas that find their contexts.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name, summary in COMMAND_SUMMARIES.items():
        if name not in loaded_names:
            cli.command(name, help=summary)(lambda: None)
            continue
        module = importlib.import_module(f"learnscape.runs.commands.{name}")
        if hasattr(module, "subcommands"):
            cli.add_typer(module.subcommands, name=name, short_help=summary)
        else:
            cli.command(name, short_help=summary)(getattr(module, f"run_{name}_command"))
    return cli


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, by default the process's own. Bad input prints one message and exits with 2."""
    if arguments is None:
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)  # skips the collection at exit
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with (
            warnings.catch_warnings(),
            collect_reader_notes(_format_option),
            share_python_files(),
            report_user_errors("Your code raised an exception."),
        ):
            if sys.stdout.isatty():  # the report's notes show them in the same terminal
                warnings.simplefilter("ignore", ReaderWarning)
            warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
            build_cli(sys.argv[1:] if arguments is None else arguments)(args=arguments, prog_name="learnscape")
    except InputError as error:
        _exit_with_error(" ".join([error.format_message(_format_option), *getattr(error, "__notes__", ())]))
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _format_option(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def _exit_with_error(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    raise SystemExit(BAD_INPUT_EXIT_CODE) from None
