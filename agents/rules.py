"""Decision rules, which map a posterior to the hypothesis that a learner adopts."""

import math
from typing import NamedTuple, Self

from learnscape.agents._base.validation import check_number, match_choice

__all__ = ["MAP_TIE_TOLERANCE", "Rule"]

#: Posterior probabilities that differ by less than this fraction are tied under MAP.
MAP_TIE_TOLERANCE = 1e-9


class Rule(NamedTuple):
    """A decision rule: sample from posterior^exponent, or take the posterior mean.

    Attributes:
        exponent: 1 samples from the posterior, and infinity takes its mode (MAP).
        mean: Whether the learner adopts the posterior mean. The exponent is then infinite.
    """

    exponent: float = 1.0
    mean: bool = False

    @classmethod
    def parse(cls, rule: "str | float | Rule") -> Self:
        """Convert a rule's name or exponent to a `Rule`.

        Args:
            rule: "sample", "map", "mean", a positive exponent, or a `Rule`.

        Returns:
            The rule.

        Raises:
            InputError: `rule` is an unknown name, or an exponent outside [1e-6, 1e6].
        """
        if isinstance(rule, Rule):
            return cls(*rule)
        try:
            float(rule)
        except (TypeError, ValueError):
            name = match_choice("rule", rule, ["sample", "map", "mean"])
            return cls(1.0 if name == "sample" else math.inf, name == "mean")
        return cls(math.inf if rule == math.inf else check_number("rule, as an exponent,", rule, 1e-6, 10**6))

    def __str__(self) -> str:
        if self.mean:
            return "mean"
        return {1: "sample", math.inf: "map"}.get(self.exponent, f"{self.exponent:g}")
