"""The niche world: local genetic programming, in which formulas replicate at the sites where they predict well."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from mesa.discrete_space import Cell, OrthogonalMooreGrid
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import Seed, check_integer, check_number, match_choice
from learnscape.agents.formulas.agent import FormulaAgent
from learnscape.agents.formulas.evaluation import FitResults, compute_rmse
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.programs import count_nodes
from learnscape.agents.formulas.variation import VariationOperators
from learnscape.worlds.defaults import COLLECT_EVERY, SCHEDULE
from learnscape.worlds.niche import defaults
from learnscape.worlds.niche.algorithm import GenerationParameters, LocalGeneticAlgorithm
from learnscape.worlds.niche.arguments import Lags, Names, parse_functions, parse_programs, resolve_table
from learnscape.worlds.niche.compound import CompoundModel
from learnscape.worlds.niche.fitness import FitnessEvaluator
from learnscape.worlds.niche.formula_pool import FormulaPool
from learnscape.worlds.niche.mesa_grid import GridView, find_site
from learnscape.worlds.niche.problem import RegressionProblem, resolve_column_roles
from learnscape.worlds.niche.site_grid import SiteGrid
from learnscape.worlds.niche.species import summarize_species
from learnscape.worlds.niche.tables import build_compound_table, build_domain_table
from learnscape.worlds.schedules import Schedule
from learnscape.worlds.world import World

__all__ = ["NicheWorld"]

MEASURES = ("fitness", "error", "coverage", "dominant", "diversity", "size")
#: The locality during consolidation, and the limit of annealing. At much higher values all entrants are one agent.
CONSOLIDATION_LOCALITY = 100

# Limits on the time and memory that one generation takes.
MAX_TOURNAMENT_SIZE = 1000
MAX_LOCALITY = 10_000
MAX_TUNING_STEPS = 1000
MAX_DEPTH = 8
MAX_FORMULA_SIZE = 1000
MAX_POPULATION_NODES = 50_000_000


class NicheWorld(World):
    """A population of formulas on a grid over one or two columns of a table.

    Each update draws a random site and a tournament of nearby formulas, and scores them on the rows around the site.
    The offspring at that site is a copy of the winner, or its crossover with the runner-up. A generation is
    `population` updates. The defaults are those of Edmonds' sunspot experiment.

    Args:
        data: A DataFrame, "sunspots" (the default), or a `RegressionProblem`, which fixes the roles of the columns.
        target: The column to predict. It may be omitted if exactly one column is numeric.
        over: The one or two columns that span the grid. By default the grid follows row order.
        lags: The lags of the target that formulas may read. The default is 1, 2, 4, 8 and 16 without `over`, and no
            lags with it.
        functions: The names of the functions in formulas. "edmonds" denotes the six of the paper. A function that is
            listed twice is drawn twice as often.
        population: The number of agents.
        depth: The depth of the initial trees.
        tournament: The number of entrants in each update.
        locality: Each entrant is the nearest of this many random agents, so 1 ignores distance.
        neighbourhood: The number of rows on which entrants are scored. "all" gives global genetic programming.
        crossover: The probability that an offspring is created by crossover.
        inputs: The columns that formulas may read. By default these are the numeric columns except the target.
        mutation: The probability that any other offspring is mutated.
        max_size: The maximum number of nodes in a formula. The default is 100, or the size of a full tree of `depth`.
        parsimony: Tournaments compare log(error) + parsimony × the number of nodes.
        scaling: Whether a formula f is scored as the least-squares a + b·f in each neighborhood.
        tuning: The number of Levenberg–Marquardt steps on the constants of each new formula.
        annealing: The factor by which `locality` grows after each generation, up to 100.
        start: Formulas to include in the initial population.
        schedule: The update order: "synchronous", "shuffled", "fixed" or "random".
        collect_every: The number of generations between data collections. 0 collects only the initial population.
        model_reporters: Mesa model reporters, which are collected with the built-in measures.
        agent_reporters: Mesa agent reporters.
        seed: An integer, or a numpy generator to draw one from. By default a random one is generated.
        rng: Mesa's name for `seed`.

    Attributes:
        problem: The roles of the columns, and their values.
        site_grid: The sites and their neighborhoods.
        pool: The formula and the site of each agent.

    Raises:
        InputError: An argument is out of range or names an unknown column or function, or a column that is used has
            a value that is not a finite number.

    Examples:
        >>> table = pd.DataFrame({"x": np.linspace(1, 3, 50)}).eval("y = x*x")
        >>> world = NicheWorld(table, target="y", over="x", population=100, depth=1, seed=1).run(10)
        >>> print(world.dominant())
        x*x

    References:
        Edmonds, B. (2001). Learning appropriate contexts. Section 2.2.
    """

    _updates_per_block = 1  # a generation is slow enough to hide Python's overhead, and Ctrl-C then undoes only one
    _read_only_attributes = (*World._read_only_attributes, "data", "problem", "neighbourhood", "scaling")

    def __init__(
        self,
        data: pd.DataFrame | RegressionProblem | str | None = None,
        target: str | None = None,
        over: Names | None = None,
        lags: Lags | None = None,
        functions: Names = defaults.FUNCTIONS,
        population: int = defaults.POPULATION,
        depth: int = defaults.DEPTH,
        tournament: int = defaults.TOURNAMENT,
        locality: float = defaults.LOCALITY,
        neighbourhood: int | str = defaults.NEIGHBORHOOD,
        crossover: float = defaults.CROSSOVER,
        *,
        inputs: Names | None = None,
        mutation: float = defaults.MUTATION,
        max_size: int | None = None,
        parsimony: float = defaults.PARSIMONY,
        scaling: bool | str = defaults.SCALING,
        tuning: int = defaults.TUNING,
        annealing: float = defaults.ANNEALING,
        start: str | Formula | Sequence[Formula | str] = (),
        schedule: str = SCHEDULE,
        collect_every: int = COLLECT_EVERY,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        seed: Seed = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(seed, rng)
        self.tournament = check_integer("tournament", tournament, maximum=MAX_TOURNAMENT_SIZE)
        self.locality = check_number("locality", locality, 1, MAX_LOCALITY)
        self.crossover = check_number("crossover", crossover, 0, 1)
        self.mutation = check_number("mutation", mutation, 0, 1)
        self.parsimony = check_number("parsimony", parsimony, minimum=0)
        self.tuning = check_integer("tuning", tuning, 0, MAX_TUNING_STEPS)
        self.annealing = check_number("annealing", annealing, minimum=1)
        self.scaling = match_choice("scaling", scaling, ("false", "true", "0", "1")) in ("true", "1")
        depth = check_integer("depth", depth, 0, MAX_DEPTH)
        max_size = _resolve_max_size(max_size, depth)
        max_population = MAX_POPULATION_NODES // max(max_size, self.tournament)
        population = check_integer("population", population, maximum=max_population)

        self.problem = _resolve_problem(data, target=target, over=over, inputs=inputs, lags=lags)
        if neighbourhood == "all":
            neighbourhood = len(self.problem.observed)
        self.neighbourhood = check_integer("neighbourhood", neighbourhood)
        self.site_grid = SiteGrid(self.problem.positions, self.neighbourhood)
        self._evaluator = FitnessEvaluator(self.problem, self.site_grid, scaling=self.scaling)

        variables = self.problem.variables
        selection_rng = self._spawn_rng()
        variation = VariationOperators(parse_functions(functions), len(variables), max_size, self._spawn_rng())
        self._algorithm = LocalGeneticAlgorithm(self.site_grid, self._evaluator, variation, selection_rng)
        start_formulas = [start] if isinstance(start, str | Formula) else start[:population]
        start_programs = parse_programs(start_formulas, variables, max_size)
        programs, sites = self._algorithm.create_population(
            population, depth=depth, start_programs=start_programs, tuning=self.tuning
        )
        self.pool = FormulaPool(programs, sites, variables)
        self._cached_fits: FitResults | None = None
        self._cached_compound_models: dict[tuple[int, float], CompoundModel] = {}
        self._grid_view: GridView | None = None

        self.schedule = Schedule(schedule, population, self._spawn_rng())
        self._initialize_run(
            MEASURES, collect_every=collect_every, model_reporters=model_reporters, agent_reporters=agent_reporters
        )

    @property
    def data(self) -> pd.DataFrame:
        """The table on which the formulas evolve."""
        return self.problem.table

    @property
    def sites(self) -> NDArray[np.intp]:
        """The site of each agent."""
        return self.pool.sites

    @property
    def errors(self) -> NDArray[np.float64]:
        """The root mean square error of each agent in its own neighborhood."""
        return self._get_agent_fits().error

    @property
    def grid(self) -> OrthogonalMooreGrid:
        """The Mesa grid whose cells contain the agents. It is created on first access."""
        if self._grid_view is None:
            self._grid_view = GridView(self.site_grid.shape, self.random)
            self._update_grid_view()
        return self._grid_view.grid

    def consolidate(self, steps: int = defaults.CONSOLIDATION_STEPS) -> Self:
        """Run generations with no variation and a locality of at least 100, so that domains become contiguous.

        Args:
            steps: The number of generations.

        Returns:
            The world itself, with its previous `crossover`, `mutation` and `locality`.

        Raises:
            InputError: `steps` is not a non-negative integer.
        """
        previous_settings = self.crossover, self.mutation, self.locality
        self.crossover = 0.0
        self.mutation = 0.0
        self.locality = max(self.locality, CONSOLIDATION_LOCALITY)
        try:
            return self.run(steps)
        finally:
            self.crossover, self.mutation, self.locality = previous_settings

    def compute_measures(self) -> NDArray[np.float64]:
        """Measure the current population.

        Returns:
            The mean fitness, the lower median of the errors, the highest coverage, the serial number of the formula
            with that coverage, the number of distinct formulas, and the mean number of nodes.
        """
        pool = self.pool
        errors = self.errors
        mean_fitness = np.mean(1 / (1 + errors))
        median_error = np.sort(errors)[(len(errors) - 1) // 2]
        dominant_index, coverage = pool.find_dominant()
        dominant_id = pool.program_ids[dominant_index]
        mean_size = count_nodes(pool.programs)[pool.program_indices].mean()
        return np.array([mean_fitness, median_error, coverage, dominant_id, len(pool.programs), mean_size])

    def summary(self) -> dict[str, float]:
        """Summarize the current generation.

        Returns:
            The measures `fitness`, `error`, `coverage`, `diversity` and `size`, the number of `species`, and
            `compound_error`, the root mean square error of the compound model on the world's own rows.
        """
        measures = dict(zip(MEASURES, self.compute_measures().tolist(), strict=True))
        del measures["dominant"]
        measures["species"] = float(len(set(self.pool.get_species())))
        predicted = self._get_compound_model().predict(self.problem.columns, self.site_grid.row_sites)
        measures["compound_error"] = compute_rmse(predicted - self.problem.observed)
        return measures

    def dominant(self) -> Formula:
        """Find the dominant individual.

        Returns:
            The formula whose copies occupy the most sites.
        """
        program_index, _ = self.pool.find_dominant()
        return self.get_formula(int(np.argmax(self.pool.program_indices == program_index)))

    def domains(self) -> pd.DataFrame:
        """List where the agents are.

        Returns:
            A row for each agent: its `species`, `site` and `error`, and the position of one row of data at that
            site. A position is the values of the `over` columns, or `row`.
        """
        return build_domain_table(self.problem, self.site_grid, self.pool, self.errors)

    def species(self, max_count: int | None = None) -> pd.DataFrame:
        """Summarize each species.

        Args:
            max_count: The number of largest species to list. By default, all.

        Returns:
            A row for each `species`, largest first: its number of agents (`size`), of `sites`, and of contiguous
            segments (`stretches`, on a one-dimensional grid only), and the median error of its agents in their own
            neighborhoods (`agent_error`). `formula` is its most frequent one, and `error` is the root mean square
            error of that formula on the rows at the species' sites. With `scaling`, each copy of the formula has an
            intercept and a slope of its own, and the copy with the median slope is shown.
        """
        if max_count is not None:
            max_count = check_integer("max_count", max_count)
        fits = self._get_agent_fits()
        table = summarize_species(self.problem, self.site_grid, self.pool, fits, self.get_formula, max_count)
        if len(self.problem.over) == 2:
            return table.drop(columns="stretches")
        return table

    def compound(self) -> pd.DataFrame:
        """Apply the compound model, which predicts each site with the best of the nearest agents, to the world's data.

        Returns:
            For each row that has all its lags: its position, the `observed` and `predicted` values of the target, and
            the `species` that predicts it.
        """
        return build_compound_table(self.problem, self.site_grid, self.pool, self._get_compound_model())

    def predict(self, table: pd.DataFrame) -> NDArray[np.float64]:
        """Apply the compound model to another table.

        Args:
            table: It must have the `inputs` and `over` columns, and also the target if the world uses lags.

        Returns:
            The prediction for each row. It is NaN in the first rows, whose lags are not available.

        Raises:
            InputError: A required column is absent or has a value that is not a finite number, or `table` is too short.
        """
        columns, positions = self.problem.read_inputs(table)
        predicted = self._get_compound_model().predict(columns, self.site_grid.find_nearest_sites(positions))
        return np.concatenate([np.full(len(table) - len(predicted), np.nan), predicted])

    def get_formula(self, agent_index: int, *, scaled: bool = True) -> Formula:
        """Look up the formula of an agent.

        Args:
            agent_index: The agent's index.
            scaled: Whether to include the intercept and slope for the agent's neighborhood, if the world has `scaling`.

        Returns:
            The formula. It is unscaled if it is undefined in the neighborhood.
        """
        formula = self.pool.get_formula(self.pool.program_indices[agent_index])
        if not (scaled and self.scaling and np.isfinite(self.errors[agent_index])):
            return formula
        fits = self._get_agent_fits()
        intercept = float(fits.intercept[agent_index])
        product = Formula.from_function("multiply", float(fits.slope[agent_index]), formula)
        return Formula.from_function("subtract" if intercept < 0 else "add", product, abs(intercept))

    def get_cell(self, site: int) -> Cell:
        """Look up the cell of a site.

        Args:
            site: The site's index.

        Returns:
            A cell of `grid`.
        """
        return self.grid[tuple(self.site_grid.cells[site].tolist())]

    def set_agent(self, agent_index: int, *, formula: Formula | str | None = None, cell: Cell | None = None) -> None:
        """Replace the formula of an agent, move the agent, or both.

        Args:
            agent_index: The agent's index.
            formula: The new formula, if any.
            cell: The new cell in `grid`, if any.

        Raises:
            InputError: `formula` is invalid, exceeds `max_size` or reads an unknown variable, or `cell` is not a site.
        """
        program_indices = self.pool.program_indices.copy()
        sites = self.sites.copy()
        if cell is not None:
            sites[agent_index] = find_site(cell, self.site_grid)
        if formula is not None:
            programs = parse_programs([formula], self.problem.variables, max_size=self.pool.programs.shape[1])
            program_indices[agent_index] = self.pool.add_programs(programs)[0]
        self.pool.replace_population(program_indices, sites)
        self._clear_caches()
        self._update_grid_view()

    def update_agent(self, agent_index: int) -> None:
        """Replace one agent with the offspring of a tournament. `FormulaAgent.step` calls this.

        Args:
            agent_index: The agent's index.
        """
        self._run_generation(np.array([agent_index], np.int32))
        self._update_grid_view()

    def _complete_agent_steps(self) -> None:
        self._anneal_locality()

    def _anneal_locality(self) -> None:
        if self.locality < CONSOLIDATION_LOCALITY:
            self.locality = min(self.locality * self.annealing, CONSOLIDATION_LOCALITY)

    def _save_population(self) -> tuple[FormulaPool, float]:
        return copy.copy(self.pool), self.locality  # a pool replaces its arrays, and never modifies them

    def _restore_population(self, saved_population: tuple[FormulaPool, float]) -> None:
        self.pool, self.locality = saved_population
        self._clear_caches()
        self._update_grid_view()

    def _run_block(self, order: NDArray[np.int32], is_collected: NDArray[np.bool_]) -> NDArray[np.float64]:
        rows = []
        for generation_order, is_generation_collected in zip(order, is_collected, strict=True):
            self._run_generation(generation_order)
            self._anneal_locality()
            if is_generation_collected:
                rows.append(self.compute_measures())
        self._update_grid_view()
        return np.reshape(rows, (-1, len(MEASURES)))

    def _run_generation(self, order: NDArray[np.int32]) -> None:
        parameters = GenerationParameters(
            self.tournament, self.locality, self.crossover, self.mutation, self.parsimony, self.tuning
        )
        self._algorithm.run_generation(self.pool, order, parameters, is_synchronous=self.schedule.is_synchronous)
        self._clear_caches()

    def _clear_caches(self) -> None:
        self._cached_fits = None
        self._cached_compound_models.clear()

    def _get_agent_fits(self) -> FitResults:
        if self._cached_fits is None:
            self._cached_fits = self._evaluator.fit_programs(self.pool.programs, self.pool.program_indices, self.sites)
        return self._cached_fits

    def _get_compound_model(self) -> CompoundModel:
        key = (self.tournament, self.parsimony)  # a user may change these without changing the population
        if key not in self._cached_compound_models:
            self._cached_compound_models[key] = CompoundModel(
                self.pool, self.site_grid, self._evaluator, tournament_size=self.tournament, parsimony=self.parsimony
            )
        return self._cached_compound_models[key]

    def _create_agents(self) -> None:
        for index in range(len(self.sites)):
            FormulaAgent(self, index)

    def _update_grid_view(self) -> None:
        if self._grid_view is not None:
            self._grid_view.update_cells(self.agents.select(agent_type=FormulaAgent))

    def __getstate__(self) -> dict[str, Any]:
        """Omit the Mesa grid. It is rebuilt on demand, and its linked cells would exceed pickle's recursion limit."""
        return {**cast(dict, super().__getstate__()), "_grid_view": None}


def _resolve_max_size(max_size: int | None, depth: int) -> int:
    full_tree_size = 2 ** (depth + 1) - 1
    if max_size is None:
        return max(defaults.MAX_SIZE, full_tree_size)
    return check_integer(f"max_size at depth {depth}", max_size, full_tree_size, MAX_FORMULA_SIZE)


def _resolve_problem(data: pd.DataFrame | RegressionProblem | str | None, **role_arguments: Any) -> RegressionProblem:
    if not isinstance(data, RegressionProblem):
        table = resolve_table(data)
        return RegressionProblem.from_table(table, resolve_column_roles(table, **role_arguments))
    for name, value in role_arguments.items():
        if value is not None:
            raise InputError(f"{name} cannot be set when data is a RegressionProblem.", parameter=name)
    return data
