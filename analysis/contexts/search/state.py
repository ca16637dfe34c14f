"""The mutable state of a search: a tree of conditions, and the candidate formulas for each of its contexts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.condition_text import format_condition
from learnscape.analysis.contexts.condition_tree import Tree, assign_leaves, map_leaves
from learnscape.analysis.contexts.fitted_model import RESIDUAL_Z_THRESHOLD, Event
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.boundaries.splits import SplitFinder
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.description_length import ScoredFormula, is_clear_improvement
from learnscape.analysis.contexts.search.formulas.evolution import FormulaSearch, select_best_formulas
from learnscape.analysis.contexts.search.residuals import ResidualDependence, measure_residual_dependence
from learnscape.analysis.contexts.search.templates import Template, TemplateDataset
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["CandidateContext", "MergeHistory", "SearchState", "Snapshot", "renumber_leaves"]

#: An undefined prediction counts as a residual of this many standard deviations.
_MAX_Z_SCORE = 1e6


class MergeHistory(NamedTuple):
    """The best formulas so far for the union of two contexts, and the number of searches for them."""

    scored_formulas: Sequence[ScoredFormula] = ()
    search_count: int = 0


class Snapshot(NamedTuple):
    """A complete model in scaled units: a tree, and the formula at each of its leaves."""

    tree: Tree
    formulas: tuple[Formula, ...]


@dataclass(eq=False)
class CandidateContext:
    """A context during the search. Instances are compared by identity.

    Attributes:
        row_indices: The sorted indices of its rows in the search state.
        dataset: Those rows.
        scored_formulas: The best formulas so far, scored on `dataset`, best first.
        search_count: The number of searches for a better formula.
        consecutive_failure_count: The number of most recent searches that found no clearly better formula.
        has_direct_fits: Whether familiar forms have been fitted to it directly.
        split_attempt_count: The number of attempts to split it.
        merge_histories: The attempts to merge it with each other context.
        dependence_cache: The residual dependence of each formula that has been tested.
        models: The formulas that the fitted model will contain, best first.
        frozen: Whether it comes from an earlier fit and has no new rows, so that it is not searched again.
    """

    row_indices: IndexArray
    dataset: ScaledDataset
    scored_formulas: list[ScoredFormula]
    search_count: int = 0
    consecutive_failure_count: int = 0
    has_direct_fits: bool = False
    split_attempt_count: int = 0
    merge_histories: dict["CandidateContext", MergeHistory] = field(default_factory=dict)
    dependence_cache: dict[ScoredFormula, ResidualDependence] = field(default_factory=dict)
    models: list[Formula] = field(default_factory=list)
    frozen: bool = False

    @property
    def best(self) -> ScoredFormula:
        """The formula with the shortest description."""
        return self.scored_formulas[0]

    @property
    def formulas(self) -> list[Formula]:
        """The formulas of `scored_formulas`."""
        return [scored.formula for scored in self.scored_formulas]

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.row_indices)

    @property
    def has_large_residuals(self) -> bool:
        """Whether the best formula's noise is large relative to the scale of the whole target."""
        return self.best.noise_std > THRESHOLDS.precise_relative_error * self.dataset.noise_model.target_scale

    def add_formulas(self, scored_formulas: Iterable[ScoredFormula]) -> None:
        """Keep those of `scored_formulas` that are among the best."""
        self.scored_formulas = select_best_formulas([*self.scored_formulas, *scored_formulas])

    def get_merge_history(self, other: "CandidateContext") -> MergeHistory:
        """Return the history of the attempts to merge `other` into this context."""
        return self.merge_histories.get(other, MergeHistory())

    def has_better_formula_than(self, other: ScoredFormula) -> bool:
        """Return whether the best formula's description is clearly shorter than that of `other`."""
        return is_clear_improvement(other.description_length - self.best.description_length, self.row_count)

    def is_fitted_by(self, formula: Formula, *, tolerance_factor: float = 1) -> bool:
        """Return whether `formula` is nearly as accurate as the best formula, on the rows where that is correct.

        `tolerance_factor` multiplies the allowed excess error and the allowed fraction of wrong rows.
        """
        best_z_scores = abs(self.dataset.compute_residuals(self.best.formula)) / self.best.noise_std
        is_inlier = best_z_scores <= RESIDUAL_Z_THRESHOLD
        z_scores = abs(self.dataset.compute_residuals(formula)) / self.best.noise_std
        z_scores = np.fmin(z_scores[is_inlier], _MAX_Z_SCORE)
        baseline = max(1.0, float(np.mean(best_z_scores[is_inlier] ** 2)))
        return bool(
            np.mean(z_scores**2) <= baseline * (1 + THRESHOLDS.max_excess_squared_error * tolerance_factor)
            and np.mean(z_scores > RESIDUAL_Z_THRESHOLD) <= THRESHOLDS.max_wrong_fraction * tolerance_factor
        )


@dataclass
class SearchState:
    """The data and the current contexts, which the principles modify.

    Attributes:
        schema: The columns.
        observations: All rows in the user's units, for conditions.
        dataset: The same rows in scaled units, for formulas.
        split_finder: Finds predicates.
        formula_search: Finds formulas.
        max_contexts: The maximum number of contexts.
        tree: The decision tree whose leaves are indices into `contexts`.
        contexts: The current contexts.
        events: The log of the principles that have been applied.
        history: The complete models that the search has passed.
    """

    schema: Schema
    observations: Observations
    dataset: ScaledDataset
    split_finder: SplitFinder
    formula_search: FormulaSearch
    max_contexts: int
    tree: Tree = 0
    contexts: list[CandidateContext] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    history: list[Snapshot] = field(default_factory=list)

    @property
    def table(self) -> FloatArray:
        """The inputs of `observations`."""
        return self.observations.table

    @property
    def template(self) -> Template | None:
        """The form that every law must have, if the user gave one."""
        return self.dataset.template if isinstance(self.dataset, TemplateDataset) else None

    @property
    def time_column(self) -> int | None:
        """The index of the column that orders the rows in time, if there is one."""
        sources = list(self.schema.variable_sources.values())
        return None if self.dataset.time_index is None else sources[self.dataset.time_index].column_index

    @property
    def is_series(self) -> bool:
        """Whether the only variable is the time."""
        return self.dataset.time_index is not None and len(self.dataset.variable_names) == 1

    def compute_residuals(self) -> FloatArray:
        """Compute each row's residual under the best formula of its context."""
        residuals = np.empty(len(self.dataset))
        for context in self.contexts:
            residuals[context.row_indices] = context.dataset.compute_residuals(context.best.formula)
        return residuals

    def flag_inliers(self) -> BoolArray:
        """Return a mask that is False for the rows that are gross errors under the best formula of their context."""
        is_inlier = np.empty(len(self.dataset), np.bool_)
        for context in self.contexts:
            is_inlier[context.row_indices] = context.dataset.flag_inliers(context.best.formula)
        return is_inlier

    def compute_losses(self, contexts: Sequence[CandidateContext]) -> FloatArray:
        """Compute each row's loss under the best formula of each of `contexts`, discounted for autocorrelation."""
        autocorrelations = [context.best.autocorrelation for context in contexts]
        autocorrelation = np.average(autocorrelations, weights=[context.row_count for context in contexts])
        return (1 - autocorrelation) * self.dataset.compute_losses([context.best for context in contexts])

    def scale_formula(self, law: Formula) -> Formula:
        """Convert `law` from the user's units. One that has the template's form keeps it."""
        values = self.template.form.read_values(law) if self.template else None
        if self.template is None or values is None:
            return self.schema.to_scaled_units(law)
        return self.template.scaled_form.build_law(values)

    def create_context(self, row_indices: IndexArray, formulas: Iterable[Formula] = ()) -> CandidateContext:
        """Create a context for `row_indices` with the best of `formulas` and a constant, outside the tree."""
        dataset = self.dataset[row_indices]
        distinct_formulas = dict.fromkeys(map(dataset.substitute_constant_variables, formulas))
        scored_formulas = select_best_formulas([dataset.fit_simplest(), *map(dataset.score_formula, distinct_formulas)])
        refitted = [dataset.refit_constants(scored) for scored in scored_formulas[: THRESHOLDS.refit_count]]
        return CandidateContext(row_indices, dataset, select_best_formulas([*scored_formulas, *refitted]))

    def set_tree(self, tree: Tree, contexts: Sequence[CandidateContext]) -> None:
        """Reassign the rows by `tree`, whose leaves are indices into `contexts`. Contexts with no rows are dropped."""
        leaves = assign_leaves(tree, self.table)
        used_leaves = np.unique(leaves).tolist()
        self.tree = renumber_leaves(tree, used_leaves)
        self.contexts = [self._reassign_rows(contexts[leaf], np.flatnonzero(leaves == leaf)) for leaf in used_leaves]

    def _reassign_rows(self, context: CandidateContext, row_indices: IndexArray) -> CandidateContext:
        """Update `context` in place if few of its rows change. Otherwise return a new one, with no search history."""
        changed_row_count = len(np.setxor1d(context.row_indices, row_indices, assume_unique=True))
        if changed_row_count == 0:
            return context
        new_context = self.create_context(row_indices, context.formulas)
        if changed_row_count > THRESHOLDS.max_changed_row_fraction * len(row_indices):
            new_context.models = context.models
            new_context.has_direct_fits = context.has_direct_fits
            return new_context
        context.row_indices = row_indices
        context.dataset = new_context.dataset
        context.scored_formulas = new_context.scored_formulas
        return context

    def improve_context(self, context: CandidateContext, *, generations: int = THRESHOLDS.search_generations) -> None:
        """Search for a better formula for `context`, and update its search history."""
        previous_best = context.best
        context.scored_formulas = self.formula_search.improve_formulas(
            context.dataset,
            context.scored_formulas,
            generations=generations,
            attempt_index=context.search_count,
            is_noisy=generations > 0 and self.is_noisy(context),
        )
        # Shapes are tried on the whole table, and at the end on each context that has no simple and precise law.
        is_first_search = context.search_count == 0 and context.row_count == len(self.dataset)
        if (is_first_search or generations == 0) and (context.has_large_residuals or not self.is_settled(context)):
            context.add_formulas(self.formula_search.add_shapes(context.dataset, context.best))
        context.search_count += 1
        if context.has_better_formula_than(previous_best):
            context.consecutive_failure_count = 0
        else:
            context.consecutive_failure_count += 1

    def seed_context(self, context: CandidateContext) -> None:
        """Fit familiar forms to `context` directly, until one of them explains it."""
        max_noise_std = THRESHOLDS.promising_relative_error * self.dataset.noise_model.target_scale
        for stage, scored_formulas in enumerate(self.formula_search.iter_direct_fits(context.dataset, context.best)):
            context.add_formulas(scored_formulas)
            if stage == 0:  # a factor can be too slight to leave a visible pattern, so the second stage always runs
                continue
            if self.is_settled(context) or self.is_noisy(context):
                break
            if context.search_count == 0 and context.best.noise_std > max_noise_std:
                return  # the context probably has several regimes, so the costly stages wait until a split has failed
        context.has_direct_fits = True

    def is_settled(self, context: CandidateContext) -> bool:
        """Return whether the best formula of `context` is simple and leaves only noise."""
        formula = context.best.formula
        is_simple = formula.size <= THRESHOLDS.large_formula_size and not context.dataset.has_gap(formula)
        return (is_simple or self.template is not None) and self.is_explained(context)

    def is_explained(self, context: CandidateContext) -> bool:
        """Return whether the residuals of the best formula of `context` are indistinguishable from noise."""
        return self.measure_dependence(context).z_score < THRESHOLDS.dependence_z_score

    def is_noisy(self, context: CandidateContext) -> bool:
        """Return whether the residuals of the best formula of `context` are large and mostly unpredictable."""
        return (
            context.has_large_residuals
            and self.measure_dependence(context).predictable_fraction < THRESHOLDS.max_predictable_fraction
        )

    def measure_dependence(self, context: CandidateContext) -> ResidualDependence:
        """Measure how much the residuals of the best formula of `context` depend on the inputs. It is cached."""
        if context.best not in context.dependence_cache:
            column_indices = np.array(self.split_finder.allowed_column_indices, np.intp)
            condition_inputs = self.table[np.ix_(column_indices, context.row_indices)]
            dependence = measure_residual_dependence(context.dataset, context.best, condition_inputs)
            context.dependence_cache[context.best] = dependence
        return context.dependence_cache[context.best]

    def select_boundary_rows(self, first: CandidateContext, second: CandidateContext) -> ScaledDataset:
        """Select the rows of `first` and of `second` that a small random step would move into the other context."""
        is_numeric = np.array([column.column_type != "category" for column in self.split_finder.columns])
        step_sizes = np.where(is_numeric, THRESHOLDS.boundary_step_size * self.table.std(axis=1), 0)
        steps = step_sizes[:, None] * np.random.default_rng(0).choice([-1, 1], self.table.shape)
        boundary_rows = []
        for perturbed_table in (self.table + steps, self.table - steps):
            leaves = assign_leaves(self.tree, perturbed_table)
            for source, destination in ((first, second), (second, first)):
                crosses_boundary = leaves[source.row_indices] == self.contexts.index(destination)
                boundary_rows.append(source.row_indices[crosses_boundary])
        return self.dataset[np.concatenate(boundary_rows)]

    def format_condition(self, context: CandidateContext) -> str:
        """Format the current condition of `context`."""
        return format_condition(self.tree, self.contexts.index(context), self.split_finder.columns)

    def record_snapshots(self) -> None:
        """Add the current model to `history`. With one context, add each of its formulas."""
        if len(self.contexts) == 1:
            self.history += [Snapshot(0, (formula,)) for formula in self.contexts[0].formulas]
        else:
            self.history.append(Snapshot(self.tree, tuple(context.best.formula for context in self.contexts)))

    def record_event(self, principle: str, context: CandidateContext, detail: str) -> None:
        """Log that `principle` was applied to `context`."""
        self.events.append(Event(principle, self.format_condition(context), detail))


def renumber_leaves(tree: Tree, used_leaves: list[int]) -> Tree:
    """Replace each leaf of `tree` by its index in `used_leaves`. Any other leaf has no rows, and becomes 0."""
    return map_leaves(tree, lambda leaf: used_leaves.index(leaf) if leaf in used_leaves else 0)
