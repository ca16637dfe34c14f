"""Comparison of a simulation with exact theory."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnscape.agents._base.errors import NoExactSolutionError
from learnscape.agents._base.notebook import format_html
from learnscape.agents.tasks.finite import require_finite_task
from learnscape.analysis.theory.assumptions import broken_conditions, format_explanation
from learnscape.analysis.theory.continuous_chains import CountChain, LinearChain
from learnscape.analysis.theory.exact_chains import solve_chain
from learnscape.analysis.theory.networks import NetworkTheory
from learnscape.analysis.theory.transitions import estimate_cost
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["Comparison", "ExactResult", "compare", "compute_exact_result"]

#: Theory that would take more than about a second is left to `exact`. The limit is in units of `estimate_cost`.
MAX_QUICK_COST = 2e10
#: The same limit for exact agreement, on nodes × (hypotheses − 1).
MAX_QUICK_AGREEMENT_SIZE = 400
#: The violated conditions under which a continuous task on a network still has the moments of a single chain.
_CHAIN_CONDITIONS = {"sampling", "shared prior"}


@dataclass
class ExactResult:
    """The exact results for a world that are quick to compute.

    Attributes:
        explanation: Whether the world must converge to the prior.
        table: The "share" of each hypothesis, or the "mean" and "spread" of each feature.
        agreement: The probability that two neighbors have the same hypothesis.
        missing_reason: Why `table` is None, if it is.
        by_node: The share of each hypothesis (a column) at each node, if it was computed.
    """

    explanation: str
    table: pd.DataFrame | None = None
    agreement: float | None = None
    missing_reason: str = ""
    by_node: pd.DataFrame | None = None


@dataclass
class Comparison:
    """The long-run estimates of a world, with the prior and the exact answer.

    Attributes:
        table: The table of `stationary`, with a column "exact" if there is an exact answer.
        agreement: The simulated probability that two neighbors have the same hypothesis.
        exact_agreement: Its exact value.
        mixed: Whether the run passed the convergence diagnostic.
        notes: Sentences on any difference from the prior, and on the reliability of the run.
    """

    table: pd.DataFrame
    agreement: float | None
    exact_agreement: float | None
    mixed: bool
    notes: list[str]

    def _repr_html_(self) -> str:
        agreements = {"agreement": self.agreement, "exact_agreement": self.exact_agreement}
        sentences = [f"{name} is {value:.4g}." for name, value in agreements.items() if value is not None]
        return format_html(self.table, *sentences, notes=self.notes)


def compute_exact_result(world: TransmissionWorld) -> ExactResult:
    """Compute the exact long-run results for `world` that take under a second. They do not depend on its steps."""
    violations = broken_conditions(world)
    result = ExactResult(format_explanation(violations))
    try:
        _SOLVERS_BY_STATISTIC[world.task.statistic](result, world, set(violations))
    except NoExactSolutionError as error:
        result.missing_reason = error.message
    if result.table is not None:
        result.missing_reason = ""
    return result


def _add_exact_shares(result: ExactResult, world: TransmissionWorld, violations: set[str]) -> None:
    task = require_finite_task(world.task, "Exact shares")
    if not violations:
        result.table = pd.DataFrame({"share": world.population.compute_prior_moments()[0]})
    node_count = world.network.size
    hypothesis_count = len(task.prior)
    if world.teacher_count == 1:
        row_count = hypothesis_count * len(world.tasks) ** 2
    else:  # a row for each node in each possible population
        row_count = node_count * hypothesis_count ** min(node_count, 10)
    is_quick = estimate_cost(task, world.bottleneck, row_count) + hypothesis_count**3 < MAX_QUICK_COST
    has_quick_agreement = node_count * (hypothesis_count - 1) <= MAX_QUICK_AGREEMENT_SIZE
    if not is_quick:
        result.missing_reason = "There is none, or it would take more than a second."
    elif violations or has_quick_agreement:
        theory = NetworkTheory(world)
        result.table = theory.stationary.to_frame()
        result.by_node = theory.shares
        if has_quick_agreement:
            result.agreement = theory.agreement


def _add_exact_moments(result: ExactResult, world: TransmissionWorld, violations: set[str]) -> None:
    if not violations:
        mean, variance = world.population.compute_prior_moments()
        result.table = pd.DataFrame({"mean": mean, "spread": variance**0.5})
    if violations <= _CHAIN_CONDITIONS and np.ptp(world.population.node_task_indices) == 0:
        shares = world.population.compute_task_shares()
        tasks = [task for task, share in zip(world.tasks, shares, strict=True) if share]
        weights = shares[shares > 0]
        chain = solve_chain(tasks, weights / sum(weights.tolist()), world.bottleneck, world.rule)
        assert isinstance(chain, CountChain | LinearChain)
        result.table = chain.moments


_SOLVERS_BY_STATISTIC = {"share": _add_exact_shares, "mean": _add_exact_moments}


def compare(world: TransmissionWorld, theory: ExactResult | None = None, *, by_group: bool = True) -> Comparison:
    """Compare a world's long-run estimates with the prior and, where it is quick to compute, the exact answer.

    Args:
        world: A transmission world that has run.
        theory: The result of `compute_exact_result`, if the caller already has it.
        by_group: Whether to report a task's groups of hypotheses, if it has any.

    Returns:
        The estimates, the exact values and explanatory notes.

    Raises:
        InputError: The world has not run.

    Examples:
        >>> world = TransmissionWorld("two-languages", rule="map", seed=1).run(500)
        >>> compare(world).table["exact"].round(3).tolist()
        [0.905, 0.095]
    """
    theory = theory or compute_exact_result(world)
    groups = world.task.groups if by_group else None
    table = world.stationary(by="group" if groups else None)
    if theory.table is not None:
        exact_table = theory.table.groupby(list(groups), sort=False).sum() if groups else theory.table
        for column in exact_table:
            table["exact_spread" if column == "spread" else "exact"] = exact_table[column].to_numpy()
    notes = [theory.explanation]
    if theory.missing_reason:
        notes.append(f"No exact answer is shown. {theory.missing_reason}")
    if world.task.caveat:
        notes.append(world.task.caveat)
    if not table.attrs["mixed"]:
        notes.append(f"The run has not mixed, and its intervals are widened accordingly. {table.attrs['why']}")
    if world.impossible:
        notes.append(f"{world.impossible:,} learners received data that none of their hypotheses could produce.")
    has_summary = world.collector.steps[-1] >= world.steps / 2
    agreement = world.summary().get("agreement") if has_summary else None
    return Comparison(table, agreement, theory.agreement, table.attrs["mixed"], notes)
