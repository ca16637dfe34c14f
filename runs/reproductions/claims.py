"""The result of a reproduction: published claims, the computed values, and a verdict on each claim."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from learnscape.agents._base.notebook import format_html
from learnscape.viz.style import figure

__all__ = ["Basis", "Claim", "Panel", "Reproduction"]

#: A claim holds if at least this fraction of its trials support it, and holds in part if any do.
MIN_SUPPORT = 0.9


class Basis(StrEnum):
    """The type of evidence that a reproduction provides."""

    REPLICATION = "replication"
    COMPUTED = "computed from the paper's model"
    ILLUSTRATION = "illustration with an assumed prior"


class Claim(NamedTuple):
    """One claim of a publication, and its test.

    Attributes:
        statement: What is claimed.
        published: The published value, or "" if there is none.
        computed: The value that this package computes.
        trials: Whether each trial (a seed, a start state or a single check) supports the claim.
    """

    statement: str
    published: str
    computed: str
    trials: ArrayLike


class Panel(NamedTuple):
    """One panel of a figure.

    Attributes:
        plot: A function that plots on the axes in its keyword argument `ax`.
        title: A title that replaces the plot's own.
    """

    plot: Callable[..., Axes]
    title: str | None = None


@dataclass(frozen=True)
class Reproduction:
    """A published result, recomputed.

    Attributes:
        title: The name of the result.
        basis: The type of evidence.
        claims: The claims that were tested.
        panels: The panels of the figure.
        note: Caveats, and differences from the published method.
        panel_size: The width and the height of each panel, in inches.
        max_columns: The maximum number of panels in a row.
    """

    title: str
    basis: Basis
    claims: Sequence[Claim]
    panels: Sequence[Panel]
    note: str = ""
    panel_size: tuple[float, float] = (4.5, 3.2)
    max_columns: int = 3

    def _repr_html_(self) -> str:
        return format_html(self.title, self.to_frame(), self.note)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each claim, with the columns claim, published, ours, verdict and basis."""
        return pd.DataFrame(
            {
                "claim": [claim.statement for claim in self.claims],
                "published": [claim.published for claim in self.claims],
                "ours": [claim.computed for claim in self.claims],
                "verdict": [self._compute_verdict(claim) for claim in self.claims],
                "basis": str(self.basis),
            }
        )

    def create_figure(self) -> Figure:
        """Return a new figure with the panels in a grid."""
        column_count = min(self.max_columns, len(self.panels))
        row_count = math.ceil(len(self.panels) / column_count)
        panel_width, panel_height = self.panel_size
        grid_figure = figure(panel_width * column_count, panel_height * row_count)
        for number, panel in enumerate(self.panels, start=1):
            ax = panel.plot(ax=grid_figure.add_subplot(row_count, column_count, number))
            if panel.title is not None:
                ax.set_title(panel.title)
        return grid_figure

    def _compute_verdict(self, claim: Claim) -> str:
        is_replication = self.basis is Basis.REPLICATION
        support = np.mean(np.asarray(claim.trials, bool))
        if support == 0:
            return "not replicated" if is_replication else "does not hold"
        verdict = "replicated" if is_replication else "holds"
        return verdict if support >= MIN_SUPPORT else f"{verdict} in part"
