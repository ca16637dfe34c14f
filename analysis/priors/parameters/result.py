"""The result of fitting a task's parameters."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from learnscape.agents._base.notebook import format_html

if TYPE_CHECKING:
    from learnscape.agents.tasks.finite import FiniteTask

__all__ = ["ParameterFit"]


@dataclass(repr=False)
class ParameterFit:
    """The result of `fit_parameters`. Its printed form is `table`, any `differences`, and `notes`.

    With conditions, the first index level of `table`, `profiles` and `transitions` is the condition.

    Attributes:
        table: The `estimate` of each parameter, which is NaN if the data do not identify it, and its 95% interval
            from `low` to `high`.
        log_likelihood: The maximum log-likelihood of the transitions, which is −∞ if one of them is impossible.
        parameter_count: The number of fitted parameters, in all conditions together.
        p_value: The result of the goodness-of-fit test. With conditions, the smallest.
        unidentified: The rows of `table` that the data do not identify.
        at_bound: The rows of `table` whose estimate is one of their bounds.
        profiles: For each parameter, its `deviance` at each `value`: twice the loss in log-likelihood when the others
            are fitted again.
        transitions: For each transition `from` an observed state `to` a state, its `count`, the `total` from that
            state, and its `observed` and `fitted` probability. Transitions that are unobserved and improbable are
            omitted.
        notes: Sentences on the data, on the model, and on each of these problems that the fit has.
        task: The task at the maximum, or None if there are conditions.
        differences: With conditions, the `estimate`, `low` and `high` of each parameter in each `condition` minus its
            value in each earlier one, the `reference`.
        conditions: The fit of each condition.
    """

    table: pd.DataFrame
    log_likelihood: float
    parameter_count: int
    p_value: float
    unidentified: list[Hashable]
    at_bound: list[Hashable]
    profiles: pd.DataFrame
    transitions: pd.DataFrame
    notes: list[str]
    task: "FiniteTask | None" = None
    differences: pd.DataFrame | None = None
    conditions: dict[Hashable, "ParameterFit"] = field(default_factory=dict)

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Among models of the same transitions, the lowest is the best."""
        return 2 * self.parameter_count - 2 * self.log_likelihood

    def __repr__(self) -> str:
        tables = [table for table in (self.table, self.differences) if table is not None and len(table)]
        texts = [table.to_string(float_format="{:.4g}".format) for table in tables]
        return "\n".join([*texts, self._describe_likelihood(), *self.notes])

    def _repr_html_(self) -> str:
        return format_html(self.table, self.differences, self._describe_likelihood(), notes=self.notes)

    def _describe_likelihood(self) -> str:
        return f"The log-likelihood is {self.log_likelihood:.2f}, and AIC {self.aic:.2f}."
