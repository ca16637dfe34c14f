"""The search for formulas that fit a dataset, by genetic programming in a niche world and by stepwise regression."""

import itertools
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.columns import Variable
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.simplification import (
    SINUSOID_NAMES,
    build_weighted_sum,
    expand_terms,
    extract_terms,
    find_arguments,
    get_structure_key,
    simplify_formula,
)
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.search.dataset import QUICK_TUNING_STEPS, ScaledDataset
from learnscape.analysis.contexts.search.description_length import (
    ScoredFormula,
    get_description_length,
    is_clear_improvement,
)
from learnscape.analysis.contexts.search.formulas.direct.shapes import fit_shapes
from learnscape.analysis.contexts.search.formulas.direct.stages import iter_power_stages
from learnscape.analysis.contexts.search.formulas.pruning import drop_intercept, prune_formula
from learnscape.analysis.contexts.search.formulas.stepwise import fit_stepwise_sums
from learnscape.analysis.contexts.search.residuals import MAX_STANDARDIZED_RESIDUAL, compute_dependence_scores
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.worlds.niche.model import NicheWorld
from learnscape.worlds.niche.problem import RegressionProblem

__all__ = ["FormulaSearch", "select_best_formulas"]


class _WorldSettings(NamedTuple):
    population: int
    neighborhood_size: int
    parsimony: float


_DEFAULT_WORLD = _WorldSettings(population=450, neighborhood_size=40, parsimony=0.02)
#: With much noise, a few rows cannot rank formulas reliably, so fewer formulas are evaluated on more rows.
_NOISY_WORLD = _WorldSettings(population=225, neighborhood_size=100, parsimony=0.01)
#: The relative frequencies with which functions are sampled. Any other function has 1. A hinge is only fitted directly.
_FUNCTION_FREQUENCIES = {"add": 2, "multiply": 3, "divide": 2, "hinge": 0}
_MAX_FORMULA_SIZE = 22
_COPIES_PER_INITIAL_FORMULA = 3

#: A search collects elites this many times, at equal intervals.
_CHECKPOINT_COUNT = 3
_ELITES_PER_CHECKPOINT = 8
#: The numbers of top elites that supply terms to stepwise regression, and that are expanded.
_SHORTLISTED_ELITE_COUNT = 16
_EXPANDED_ELITE_COUNT = 2


#: Successive attempts cycle through these, as `improve_formulas` describes.
_STRATEGIES = ("continue", "restart", "partial restart")
#: One attempt in this many may use inputs with no evidence of relevance.
_UNFILTERED_INPUT_PERIOD = 4
#: This is added to the score of each variable that the current formula reads.
_USED_VARIABLE_BONUS = 5

#: The initial weight of a variant's extra term, as a fraction of the target's standard deviation.
_VARIANT_TERM_WEIGHT = 1e-3

_LOCAL_FORMULA_COUNT = 40
#: In a search for local formulas, a neighborhood has at most a fifth of the rows.
_MIN_NEIGHBORHOODS_PER_DATASET = 5
#: The number of rows in that search, as a multiple of the neighborhood size, by the number of grid dimensions.
_NEIGHBORHOODS_PER_GRID = {1: 10, 2: 30}
_CONSOLIDATION_STEPS = 2


def select_best_formulas(scored_formulas: Sequence[ScoredFormula]) -> list[ScoredFormula]:
    """Select the few best formulas with distinct structures, best first, and then each that is simpler than those."""
    best_by_structure: dict[tuple, ScoredFormula] = {}
    for scored in sorted(scored_formulas, key=get_description_length):
        is_retained = len(best_by_structure) < THRESHOLDS.shortlist_size or all(
            scored.model_length < other.model_length - THRESHOLDS.clear_improvement
            for other in best_by_structure.values()
        )
        if is_retained and scored.description_length < np.inf:
            best_by_structure.setdefault(get_structure_key(scored.formula), scored)
    return list(best_by_structure.values())


@dataclass
class FormulaSearch:
    """Searches for formulas.

    Attributes:
        function_names: The functions that formulas may use.
        rng: The source of all random numbers in the search.
        generation_count: The number of generations that have been run.
    """

    function_names: Sequence[str]
    rng: np.random.Generator
    generation_count: int = 0

    @property
    def _evolving_functions(self) -> list[str]:
        return [name for name in self.function_names for _ in range(_FUNCTION_FREQUENCIES.get(name, 1))]

    def iter_direct_fits(self, dataset: ScaledDataset, scored: ScoredFormula) -> Iterator[list[ScoredFormula]]:
        """Yield familiar forms that are fitted to `dataset` without evolution, the quickest to find first.

        The gross errors of `scored` are left out.
        """
        input_names = self.select_inputs(dataset, scored, max_count=THRESHOLDS.max_direct_inputs)
        for formulas in iter_power_stages(dataset.select_inliers(scored), input_names, self.function_names):
            self.generation_count += THRESHOLDS.search_generations  # a stage takes about as long as a search
            if formulas:
                yield dataset.refit_formulas(formulas, scored)

    def add_shapes(self, dataset: ScaledDataset, scored: ScoredFormula) -> list[ScoredFormula]:
        """Fit variants of `scored` with hinges, logistic curves and decays to `dataset`."""
        results = fit_shapes(dataset, scored, self.select_inputs(dataset, scored), self.function_names)
        return [drop_intercept(dataset, result) for result in select_best_formulas(results)[: THRESHOLDS.refit_count]]

    def simplify_formulas(self, dataset: ScaledDataset, known: Sequence[ScoredFormula]) -> list[ScoredFormula]:
        """Return the best of `known` and of their simplifications, best first.

        An arc of a sine can imitate any bend. So a sinusoid is kept only if it is clearly better than every aperiodic
        formula of similar size.
        """
        simplified = [
            drop_intercept(dataset, scored)
            for scored in (prune_formula(dataset, known[0]), *known[1 : THRESHOLDS.shortlist_size])
        ]
        best, *_ = results = select_best_formulas([*known, *simplified])
        if not find_arguments(best.formula, SINUSOID_NAMES):
            return results
        is_imprecise = best.noise_std > THRESHOLDS.precise_relative_error * dataset.noise_model.target_scale
        rivals = [
            scored
            for scored in (*results, *(self.add_shapes(dataset, results[-1]) if is_imprecise else ()))
            if not find_arguments(scored.formula, SINUSOID_NAMES) and scored.formula.size <= 2 * best.formula.size
        ]
        loss = min(map(get_description_length, rivals), default=np.inf) - best.description_length
        return results if is_clear_improvement(loss, len(dataset)) else select_best_formulas(rivals)

    def improve_formulas(
        self,
        dataset: ScaledDataset,
        known: Sequence[ScoredFormula],
        *,
        generations: int,
        attempt_index: int,
        is_noisy: bool,
    ) -> list[ScoredFormula]:
        """Search for better formulas, and return the best of the known and the new ones, best first.

        Args:
            dataset: The rows to fit.
            known: The formulas so far, scored on `dataset`, best first.
            generations: The number of generations to evolve. With 0, only stepwise regression is run.
            attempt_index: The number of earlier searches. The known formulas may be a local optimum, so attempts
                cycle through three strategies: continue from them; restart; fix some terms of the best, and restart
                the others.
            is_noisy: Whether the residuals are mostly noise.
        """
        best = known[0]
        inliers = dataset.select_inliers(best)
        world_rows = inliers[: THRESHOLDS.fitting_row_count]
        strategy = _STRATEGIES[attempt_index % len(_STRATEGIES)]
        require_relevance = attempt_index % _UNFILTERED_INPUT_PERIOD != 0
        input_names = self.select_inputs(world_rows, best, require_relevance=require_relevance)
        fixed_terms = _select_fixed_terms(
            best.formula, input_names, self.rng if strategy == "partial restart" else None
        )

        self.generation_count += generations
        evolved = []
        if input_names and generations and self._evolving_functions:
            remainder = world_rows.subtract_formula(build_weighted_sum(fixed_terms))
            initial_formulas = known if strategy == "continue" else []
            settings = _NOISY_WORLD if is_noisy else _DEFAULT_WORLD
            world = self._create_world(remainder, input_names, initial_formulas, settings)
            elites = _shortlist_formulas(remainder, _evolve_elites(world, generations))
            evolved = [build_weighted_sum({**fixed_terms, elite: 1}) for elite in elites]

        terms = _collect_terms(known, evolved) + self._list_basic_terms(dataset, input_names)
        best_terms = list(extract_terms(best.formula))
        initial_term_sets = [[], best_terms]
        if evolved:
            initial_term_sets.append(list(extract_terms(evolved[0])))
        sums = fit_stepwise_sums(inliers, terms, initial_term_sets)

        candidates = list(known)
        if len(inliers) < len(dataset):  # a term, such as the indicator of a rare label, may explain the outliers
            sums_with_outliers = fit_stepwise_sums(dataset, terms, [best_terms])
            if sums_with_outliers:
                candidates.append(dataset.score_formula(simplify_formula(sums_with_outliers[0])))
        refitted = dataset.refit_formulas(evolved[: THRESHOLDS.shortlist_size], best)
        results = select_best_formulas([*candidates, *refitted, *dataset.refit_formulas(dict.fromkeys(sums), best)])
        if results[0].description_length < best.description_length - 1:
            unpruned = dict.fromkeys([results[0], *refitted[:1]])
            pruned = [dataset.refit_constants(prune_formula(dataset, scored)) for scored in unpruned]
            results = select_best_formulas([*pruned, *results])
        return results

    def generate_variants(
        self, dataset: ScaledDataset, scored: ScoredFormula, allowed_variables: Container[Variable]
    ) -> list[ScoredFormula]:
        """Fit several formulas to `dataset` that each add a term in `allowed_variables` to `scored`, best first."""
        terms = extract_terms(scored.formula)
        input_names = [name for name in self.select_inputs(dataset, scored) if name in allowed_variables]
        extra_terms = [term for term in self._list_basic_terms(dataset, input_names) if term not in terms]
        # Terms that need no new variable come first.
        extra_terms.sort(key=lambda term: not set(term.variables) <= set(scored.formula.variables))
        weight = _VARIANT_TERM_WEIGHT * dataset.target.std()
        variants = [build_weighted_sum({**terms, term: weight}) for term in extra_terms[: THRESHOLDS.shortlist_size]]
        return select_best_formulas(dataset.refit_formulas(variants, scored)) if variants else []

    def find_local_formulas(
        self, dataset: ScaledDataset, scored: ScoredFormula, positions: FloatArray, *, generations: int
    ) -> list[ScoredFormula]:
        """Evolve formulas that each fit one region of a grid.

        Args:
            dataset: The rows to fit.
            scored: The formula that seeds the population.
            positions: The grid coordinates of the rows, with shape (1 or 2, row_count).
            generations: The number of generations to evolve.

        Returns:
            The best formula of each region, with the noise in its neighborhood and an infinite description length.
        """
        self.generation_count += generations
        input_names = self.select_inputs(dataset[: THRESHOLDS.fitting_row_count], scored)
        if not (input_names and self._evolving_functions):
            return []
        neighborhood_size = max(len(dataset) // _MIN_NEIGHBORHOODS_PER_DATASET, THRESHOLDS.min_context_rows)
        neighborhood_size = min(neighborhood_size, _DEFAULT_WORLD.neighborhood_size)
        row_count = neighborhood_size * _NEIGHBORHOODS_PER_GRID[len(positions)]
        fixed_terms = _select_fixed_terms(scored.formula, input_names)
        remainder = dataset[:row_count].subtract_formula(build_weighted_sum(fixed_terms))
        settings = _DEFAULT_WORLD._replace(neighborhood_size=neighborhood_size)
        world = self._create_world(remainder, input_names, [scored], settings, positions[:, :row_count])
        world.run(generations).consolidate(_CONSOLIDATION_STEPS)

        local_formulas = []
        for agent_index in _select_elites(world, _LOCAL_FORMULA_COUNT):
            formula = simplify_formula(build_weighted_sum({**fixed_terms, world.get_formula(agent_index): 1}))
            noise_std = max(world.errors[agent_index], dataset.noise_model.min_std)
            if noise_std < np.inf:
                model_length = dataset.compute_formula_length(formula)
                local_formulas.append(ScoredFormula(formula, noise_std, model_length, np.inf))
        return local_formulas

    def select_inputs(
        self,
        dataset: ScaledDataset,
        scored: ScoredFormula,
        *,
        require_relevance: bool = False,
        max_count: int = THRESHOLDS.max_world_inputs,
    ) -> list[str]:
        """Select the few variables of `dataset` that are most likely to improve on `scored`.

        A variable with at most two values is left to stepwise regression and to conditions. With
        `require_relevance`, so is one with no evidence of an effect, unless no variable has any.
        """
        inputs = dataset.inputs
        is_eligible = ((inputs > inputs.min(axis=1)[:, None]) & (inputs < inputs.max(axis=1)[:, None])).any(axis=1)
        scores = np.zeros(len(inputs))
        if require_relevance or is_eligible.sum() > max_count:
            max_residual = MAX_STANDARDIZED_RESIDUAL * scored.noise_std
            residuals = np.nan_to_num(dataset.compute_residuals(scored.formula)).clip(-max_residual, max_residual)
            bonuses = np.where(np.isin(dataset.variable_names, scored.formula.variables), _USED_VARIABLE_BONUS, 0)
            scores = compute_dependence_scores(inputs, [residuals, abs(residuals)])
            scores += bonuses + self.rng.random(len(inputs))
        is_relevant = is_eligible & (scores > THRESHOLDS.noise_z_score)
        if require_relevance and is_relevant.any():
            is_eligible = is_relevant
        ranking = np.argsort(-scores, kind="stable")
        return [dataset.variable_names[index] for index in ranking if is_eligible[index]][:max_count]

    def _create_world(
        self,
        dataset: ScaledDataset,
        input_names: list[str],
        initial_formulas: Sequence[ScoredFormula],
        settings: _WorldSettings,
        positions: FloatArray | None = None,
    ) -> NicheWorld:
        """Create a world. Without `positions` its grid is the random row order, and niches only preserve diversity."""
        inputs = {name: dataset.get_values(name) for name in input_names}
        normalized = [_normalize_formula(scored.formula, input_names) for scored in initial_formulas]
        start_formulas = [formula for formula in normalized if formula.size <= _MAX_FORMULA_SIZE]
        return NicheWorld(
            RegressionProblem.from_arrays(inputs, dataset.target, positions),
            functions=self._evolving_functions,
            start=start_formulas * _COPIES_PER_INITIAL_FORMULA,
            population=settings.population,
            neighbourhood=settings.neighborhood_size,
            parsimony=settings.parsimony,
            max_size=_MAX_FORMULA_SIZE,
            depth=2,
            tournament=4,
            crossover=0.2,
            mutation=0.8,
            tuning=3,
            scaling=True,
            collect_every=0,
            seed=self.rng,
        )

    def _list_basic_terms(self, dataset: ScaledDataset, input_names: list[str]) -> list[Formula]:
        """List every variable, and the simplest allowed functions and products of `input_names`."""
        terms = [Formula((name,)) for name in dataset.variable_names]
        for function_name in ("square", "log", "sqrt"):
            if function_name in self.function_names:
                terms += [Formula.from_function(function_name, name) for name in input_names]
        if "divide" in self.function_names:
            terms += [Formula.from_function("divide", 1, name) for name in input_names]
        if "multiply" in self.function_names:
            pairs = itertools.combinations(sorted(input_names), 2)
            terms += [Formula.from_function("multiply", *pair) for pair in pairs]
        return terms


def _select_fixed_terms(
    formula: Formula, input_names: list[str], rng: np.random.Generator | None = None
) -> dict[Formula, float]:
    """Select the terms of `formula` that do not evolve, with their weights.

    Those are the terms that read a variable outside `input_names` and, with `rng`, those that lack one random input.
    """
    terms = extract_terms(formula)
    used_names = [name for name in input_names if any(name in term.variables for term in terms)]
    required_names = set()
    if rng is not None and used_names:
        required_names.add(used_names[rng.integers(len(used_names))])
    return {
        term: weight for term, weight in terms.items() if not required_names <= set(term.variables) <= set(input_names)
    }


def _normalize_formula(formula: Formula, input_names: list[str]) -> Formula:
    """Keep the terms that read only `input_names`, without the intercept and slope that a world's scaling adds."""
    terms = {term: weight for term, weight in extract_terms(formula).items() if set(term.variables) <= set(input_names)}
    largest_weight = max(terms.values(), key=abs, default=1.0)
    return simplify_formula(build_weighted_sum({term: weight / largest_weight for term, weight in terms.items()}))


def _select_elites(world: NicheWorld, segment_count: int) -> list[int]:
    """Return the index of the agent with the lowest error in each of `segment_count` segments of the grid."""
    segments = np.array_split(np.argsort(world.sites, kind="stable"), segment_count)
    return [agent_indices[world.errors[agent_indices].argmin()] for agent_indices in segments]


def _evolve_elites(world: NicheWorld, generations: int) -> list[Formula]:
    """Run `world`, and collect the formulas of its elites at each checkpoint."""
    elites = []
    for _ in range(_CHECKPOINT_COUNT):
        world.run(generations // _CHECKPOINT_COUNT)
        elites += [world.get_formula(index, scaled=False) for index in _select_elites(world, _ELITES_PER_CHECKPOINT)]
    return elites


def _shortlist_formulas(dataset: ScaledDataset, formulas: list[Formula]) -> list[Formula]:
    """Tune `formulas` briefly on a sample of `dataset`, and return the best by estimated description length."""
    screening_rows = dataset[: THRESHOLDS.screening_row_count]
    tuned, errors = screening_rows.tune_formulas(list(dict.fromkeys(formulas)), step_count=QUICK_TUNING_STEPS)
    formula_lengths = [dataset.compute_formula_length(formula) for formula in tuned]
    estimated_lengths = len(screening_rows) * np.log(errors + dataset.noise_model.min_std) + formula_lengths
    return [tuned[index] for index in np.argsort(estimated_lengths)[:_SHORTLISTED_ELITE_COUNT]]


def _collect_terms(known: Sequence[ScoredFormula], evolved: Sequence[Formula]) -> list[Formula]:
    """List the terms of all the formulas, and the terms from expanding the best of them."""
    known_formulas = [scored.formula for scored in known]
    terms = [term for formula in (*evolved, *known_formulas) for term in extract_terms(formula)]
    for formula in (known_formulas[0], *evolved[:_EXPANDED_ELITE_COUNT]):
        terms += expand_terms(formula)
    return terms
