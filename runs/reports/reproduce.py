"""The report of `learnscape reproduce`."""

import textwrap
from dataclasses import asdict

import pandas as pd

from learnscape.agents._base.validation import match_choice
from learnscape.runs.options.reproduce import ReproduceOptions
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report
from learnscape.runs.reproductions.catalogue import REPRODUCTIONS, reproduce
from learnscape.runs.reproductions.claims import Reproduction

__all__ = ["build_reproduce_report"]

NOTE_WIDTH = 110


def build_reproduce_report(options: ReproduceOptions) -> Report:
    """Compute the reproduction that `options` names, or all of them, and report the verdict on each claim."""
    names = [match_choice("result", options.name, REPRODUCTIONS)] if options.name else list(REPRODUCTIONS)
    results = {}
    with show_progress("Reproducing") as update_progress:
        for completed_count, name in enumerate(names):
            update_progress(completed_count, len(names))
            results[name] = reproduce(name, options.seed)
    claims = pd.concat({name: result.to_frame() for name, result in results.items()}, names=["result"]).droplevel(1)
    return Report(
        "reproduce",
        asdict(options),
        text="\n\n".join(_format_reproduction(name, result) for name, result in results.items()),
        metadata={
            "claims": claims.reset_index().to_dict("records"),
            "remarks": {name: result.note for name, result in results.items()},
        },
        saved_tables={"claims": claims},
        figures={name: result.create_figure for name, result in results.items()},
    )


def _format_reproduction(name: str, reproduction: Reproduction) -> str:
    lines = [f"{reproduction.title} [{name}]: {reproduction.basis}"]
    for row in reproduction.to_frame().to_dict("records"):
        lines.append(f"  {row['claim']}")
        for column in ("published", "ours", "verdict"):
            if row[column]:
                lines.append(f"    {column + ':':<11}{row[column]}")
    lines.extend(textwrap.wrap(reproduction.note, NOTE_WIDTH, initial_indent="  ", subsequent_indent="  "))
    return "\n".join(lines)
