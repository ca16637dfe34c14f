"""Plots of a fitted `ContextRegressor`."""

from learnscape.viz.contexts.domains import plot_model_domains
from learnscape.viz.contexts.laws import plot_context_law, plot_contexts
from learnscape.viz.contexts.overview import context_overview

__all__ = ["context_overview", "plot_context_law", "plot_contexts", "plot_model_domains"]
