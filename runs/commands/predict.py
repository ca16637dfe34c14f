"""The command `learnscape predict`."""

from learnscape.runs.options.predict import PredictOptions
from learnscape.runs.options.shared import JsonOption, OutOption
from learnscape.runs.options.signature import expand_options

__all__ = ["run_predict_command"]


@expand_options
def run_predict_command(options: PredictOptions, as_json: JsonOption = False, out: OutOption = None) -> None:
    """Apply a saved model. If the table has the target, also give each row a verdict."""
    from learnscape.runs.reports.predict import build_predict_report

    build_predict_report(options).emit_output(as_json, out)
