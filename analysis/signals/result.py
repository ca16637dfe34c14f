"""The result of `measure_chains`."""

from dataclasses import dataclass

import pandas as pd

from learnscape.agents._base.notebook import format_html
from learnscape.analysis.signals.measures import BOUNDS_BY_MEASURE

__all__ = ["ChainMeasures"]


@dataclass(frozen=True, repr=False)
class ChainMeasures:
    """The measures of chains of words or texts. Tables have a column `condition` if the chains have conditions.

    Attributes:
        measures: A row for each `chain` and `generation`, with `transmission_error`, `distinct_count` and
            `mean_length`; with meanings, `mantel_r`, `mantel_z` and `mantel_p`; and the numbers of responses
            (`response_count`) and of distances in the error (`matched_count`). `estimate_prior` takes it as it is.
        trends: A row for each `measure`, with its `slope` per generation, the 95% interval from `low` to `high`, and
            `chain_count`.
        contrasts: A row for each `measure`, `statistic` ("slope" or "last") and pair of conditions, with the
            `difference` of `condition` from `baseline` up to `last_generation`, and its interval.
        attractors: A row for each `measure`, with the value that chains move towards (`attractor`), its interval, and
            its `strength`: the fraction of a chain's distance from it that is lost over the whole run.
        unit: "character" or "word".
        notes: Sentences on what was excluded or assumed, and on why a value is missing.
    """

    measures: pd.DataFrame
    trends: pd.DataFrame
    contrasts: pd.DataFrame
    attractors: pd.DataFrame
    unit: str
    notes: list[str]

    @property
    def means(self) -> pd.DataFrame:
        """The mean over chains of each measure, with a row for each generation (and condition)."""
        keys = [name for name in ("condition", "generation") if name in self.measures]
        names = [name for name in BOUNDS_BY_MEASURE if name in self.measures]
        return self.measures.groupby(keys, observed=True, as_index=False)[names].mean()

    def __repr__(self) -> str:
        return "\n".join([self.trends.to_string(index=False), *self.notes])

    def _repr_html_(self) -> str:
        return format_html(self.trends, notes=self.notes)
