"""The report of `learnscape contexts`."""

from learnscape.runs.reports.contexts.report import build_contexts_report

__all__ = ["build_contexts_report"]
