"""The result of estimating a prior."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from learnscape.agents._base.notebook import format_html

__all__ = ["MIN_REPORTED_UNSEEN_SHARE", "PriorEstimate"]

#: Notes and figures omit a smaller bound on the share of unobserved states.
MIN_REPORTED_UNSEEN_SHARE = 0.001
MAX_PRINTED_ROWS = 40


@dataclass(repr=False)
class PriorEstimate:
    """The result of `estimate_prior`. Its printed form is `table` followed by `notes`.

    Attributes:
        table: For categorical states, the stationary `share` of each state; for numeric states, the `estimate` of
            the stationary mean and spread (standard deviation). These are NaN if undetermined. `low` and `high` are
            the 95% confidence interval. `pooled` is the same statistic over all rows, and `last` over the last row of
            each chain. With a task, `sample_low`, `sample_high`, `map_low` and `map_high` are the interval under each
            rule alone.
        history: The data, sorted, with the columns chain, generation and state.
        determined: Whether the data determine the stationary distribution.
        notes: Sentences on the data, on what is undetermined and why, and on assumptions that appear to be violated.
        forgotten: Whether the median chain is at least `generations_to_forget` long. None if unknown.
        generations_to_forget: The estimated mixing time in generations. None if unknown.
        unseen: A 95% upper bound on the total share of states that were never observed, which the intervals account
            for. None if `states` or `task` lists the possible states.
        leaving: For categorical states, the number of transitions from each state (`steps`), and the probability
            of `leaving` it in one transition, with its interval.
        counts: For categorical states, the number of transitions from each state (row) to each state (column).
        rules: With a task, the maximum `log_likelihood` of each decision rule, and whether it is `rejected`.
        rule: With a task, the rule that `share` assumes: "sample" or "map".
        names: For numeric states, the names of their columns.
        conditions: The estimate for each condition. If there are conditions, the first index level of `table`,
            `leaving`, `counts` and `rules` is the condition.
    """

    table: pd.DataFrame
    history: pd.DataFrame
    determined: bool
    notes: list[str] = field(default_factory=list)
    forgotten: bool | None = None
    generations_to_forget: float | None = None
    unseen: float | None = None
    leaving: pd.DataFrame | None = None
    counts: pd.DataFrame | None = None
    rules: pd.DataFrame | None = None
    rule: str | None = None
    names: list[Hashable] = field(default_factory=list)
    conditions: dict[Hashable, "PriorEstimate"] = field(default_factory=dict)

    @classmethod
    def from_conditions(cls, estimates: Mapping[Hashable, "PriorEstimate"]) -> "PriorEstimate":
        """Combine the estimates of several conditions.

        Args:
            estimates: The estimate for each condition, all from the same type of analysis.

        Returns:
            An estimate with the concatenated tables, and the least favorable value of each scalar attribute.
        """

        def concatenate_tables(attribute: str) -> pd.DataFrame:
            tables = {condition: getattr(estimate, attribute) for condition, estimate in estimates.items()}
            return pd.concat(tables, names=["condition"])

        parts = list(estimates.values())
        first = parts[0]
        return cls(
            table=concatenate_tables("table"),
            history=concatenate_tables("history").reset_index("condition").reset_index(drop=True),
            determined=all(part.determined for part in parts),
            notes=[f"{condition}: {note}" for condition, part in estimates.items() for note in part.notes],
            forgotten=_combine_flags([part.forgotten for part in parts]),
            generations_to_forget=_find_maximum([part.generations_to_forget for part in parts]),
            unseen=_find_maximum([part.unseen for part in parts]),
            leaving=None if first.leaving is None else concatenate_tables("leaving"),
            counts=None if first.counts is None else concatenate_tables("counts").fillna(0).astype(int),
            rules=None if first.rules is None else concatenate_tables("rules"),
            names=first.names,
            conditions=dict(estimates),
        )

    def __repr__(self) -> str:
        table_text = self.table.to_string(max_rows=MAX_PRINTED_ROWS, float_format="{:.3f}".format)
        return "\n".join([table_text, *self.notes])

    def _repr_html_(self) -> str:
        return format_html(self.table, notes=self.notes)


def _combine_flags(flags: list[bool | None]) -> bool | None:
    """Return the logical AND of `flags`, in which None is an unknown value."""
    if False in flags:
        return False
    if None in flags:
        return None
    return True


def _find_maximum(values: list[float | None]) -> float | None:
    """Return the maximum of `values`, or None if any is unknown."""
    known_values = [value for value in values if value is not None]
    return max(known_values) if len(known_values) == len(values) else None
