"""Compare the niche world with the same algorithm in DEAP, and the evaluator with Operon's, on one core."""

import math
import operator
import random
import tempfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import mesa
import numpy as np
import pyoperon
from deap import gp
from timing import (
    measure_command_seconds,
    measure_cpu_seconds,
    measure_seconds,
    print_comparison,
    print_comparison_header,
)

from learnscape.agents.formulas.evaluation import evaluate_programs
from learnscape.agents.formulas.notation import Node, fold_nodes
from learnscape.agents.formulas.programs import decode_program
from learnscape.agents.formulas.variation import VariationOperators
from learnscape.agents.functions import FUNCTIONS, Primitive
from learnscape.worlds import NicheWorld, load_sunspots
from learnscape.worlds.niche import defaults

VARIABLE_COUNT = 1 + len(defaults.LAGS)
PROGRAM_COUNT = 300
#: The share of values on which the two evaluators must agree. Rounding in float32 changes the others.
MIN_AGREEMENT = 0.95
DEAP_LABEL = "DEAP, trees cached"


class DeapIndividual(NamedTuple):
    """A tree at a site, with the Python function that it compiles to."""

    site: int
    tree: gp.PrimitiveTree
    function: Callable[..., float]


def build_deap_primitive_set() -> gp.PrimitiveSet:
    """Build Edmonds' primitive set in DEAP."""
    primitive_set = gp.PrimitiveSet("main", VARIABLE_COUNT)
    for function in (operator.add, operator.sub, operator.mul):
        primitive_set.addPrimitive(function, 2)
    primitive_set.addPrimitive(lambda a, b: a / b if b else 1.0, 2, name="divide")
    primitive_set.addPrimitive(math.sin, 1)
    primitive_set.addPrimitive(math.cos, 1)
    primitive_set.addEphemeralConstant("constant", random.random)
    return primitive_set


def load_sunspot_rows() -> list[tuple[tuple[float, ...], float]]:
    """Return the inputs and the target at each site of Edmonds' experiment."""
    series = load_sunspots(defaults.SUNSPOT_MONTHS).sunspots.tolist()
    return [
        ((float(month), *(series[month - lag] for lag in defaults.LAGS)), series[month])
        for month in range(max(defaults.LAGS), len(series))
    ]


def run_edmonds_in_deap(generation_count: int = defaults.STEPS, population_size: int = defaults.POPULATION) -> float:
    """Run Edmonds' experiment, compiling each tree once, and return the last generation's mean fitness."""
    random.seed(1)
    rows = load_sunspot_rows()
    primitive_set = build_deap_primitive_set()
    window_length = defaults.NEIGHBORHOOD

    def compute_error(function: Callable[..., float], site: int) -> float:
        start = min(max(site - window_length // 2, 0), len(rows) - window_length)
        window = rows[start : start + window_length]
        try:
            return math.sqrt(sum((function(*inputs) - target) ** 2 for inputs, target in window) / window_length)
        except (OverflowError, ValueError):
            return math.inf

    def create_offspring(population: list[DeapIndividual]) -> DeapIndividual:
        site = random.randrange(len(rows))
        entrants = [
            min(random.choices(population, k=defaults.LOCALITY), key=lambda individual: abs(individual.site - site))
            for _ in range(defaults.TOURNAMENT)
        ]
        winner, runner_up, *_ = sorted(entrants, key=lambda entrant: compute_error(entrant.function, site))
        if random.random() < defaults.CROSSOVER:
            child, _ = gp.cxOnePoint(gp.PrimitiveTree(winner.tree), gp.PrimitiveTree(runner_up.tree))
            if len(child) <= defaults.MAX_SIZE:
                return DeapIndividual(site, child, gp.compile(child, primitive_set))
        return DeapIndividual(site, winner.tree, winner.function)

    depth = defaults.DEPTH
    trees = [gp.PrimitiveTree(gp.genFull(primitive_set, depth, depth)) for _ in range(population_size)]
    population = [DeapIndividual(random.randrange(len(rows)), tree, gp.compile(tree, primitive_set)) for tree in trees]
    for _ in range(generation_count):
        population = [create_offspring(population) for _ in range(population_size)]
        # The niche world also measures every generation.
        mean_fitness = sum(1 / (1 + compute_error(function, site)) for site, _, function in population) / len(trees)
    return mean_fitness


def convert_to_operon(nodes: tuple[Node, ...], variable_hashes: dict[str, int]) -> pyoperon.Tree:
    """Convert `nodes` to Operon's postfix order, in which a function's first argument comes last."""

    def convert_leaf(leaf: str | float) -> list[pyoperon.Node]:
        if isinstance(leaf, str):
            node = pyoperon.Node(pyoperon.NodeType.Variable, variable_hashes[leaf])
            node.Value = 1  # the variable's weight
        else:
            node = pyoperon.Node(pyoperon.NodeType.Constant)
            node.Value = leaf
        return [node]

    def apply_primitive(primitive: Primitive, *arguments: list[pyoperon.Node]) -> list[pyoperon.Node]:
        node_type = getattr(pyoperon.NodeType, primitive.name[:3].title())  # Add, Sub, Mul, Div, Sin or Cos
        return [*(node for argument in reversed(arguments) for node in argument), pyoperon.Node(node_type)]

    return pyoperon.Tree(fold_nodes(nodes, convert_leaf, apply_primitive)).UpdateNodes()


def compare_evaluators(label: str, function_names: list[str], row_count: int) -> None:
    """Time both evaluators on random full trees of `function_names`, and check that their values agree."""
    rng = np.random.default_rng(1)
    primitives = [FUNCTIONS[name] for name in function_names]
    variation = VariationOperators(primitives, VARIABLE_COUNT, max_size=2 ** (defaults.DEPTH + 1) - 1, rng=rng)
    programs = variation.grow_programs(PROGRAM_COUNT, defaults.DEPTH)
    columns = rng.uniform(0.5, 3, (VARIABLE_COUNT, row_count)).astype(np.float32)

    dataset = pyoperon.Dataset(np.asfortranarray(columns.T))
    variables = sorted(dataset.Variables, key=lambda variable: variable.Index)
    variable_hashes = {variable.Name: variable.Hash for variable in variables}
    trees = [convert_to_operon(decode_program(program, list(variable_hashes)), variable_hashes) for program in programs]
    operon_values = np.empty(PROGRAM_COUNT * row_count, np.float32)
    evaluate_in_operon = partial(pyoperon.EvaluateTrees, trees, dataset, pyoperon.Range(0, row_count), operon_values, 1)
    evaluate_in_operon()

    values = evaluate_programs(programs, columns).ravel()
    assert np.isclose(values, operon_values, rtol=1e-2, atol=1e-3).mean() > MIN_AGREEMENT
    for bit_count, target in ((32, "3×"), (64, "2×")):
        typed_columns = columns.astype(f"float{bit_count}")
        evaluate_in_learnscape = partial(evaluate_programs, programs, typed_columns)
        seconds, operon_seconds = measure_cpu_seconds(evaluate_in_learnscape, evaluate_in_operon)
        job = f"{label}, {row_count:,} rows, {bit_count} bits"
        print_comparison(job, seconds, "Operon, 32 bits", operon_seconds, target)


def run_step_by_step() -> None:
    """Run Edmonds' experiment with one call for each generation."""
    world = NicheWorld(seed=1)
    for _ in range(defaults.STEPS):
        world.step()


def compare_sunspot_runs() -> None:
    """Time Edmonds' experiment in DEAP, and through each interface of the niche world."""
    deap_seconds = measure_seconds(run_edmonds_in_deap, repeat_count=1, warm_up=False)
    run_seconds = measure_seconds(lambda: NicheWorld(seed=1).run(defaults.STEPS))
    print_comparison("run", run_seconds, DEAP_LABEL, deap_seconds, "10×")
    print_comparison("step() in a loop", measure_seconds(run_step_by_step), DEAP_LABEL, deap_seconds)

    seeds = [1, 2, 3]
    run_batch = partial(mesa.batch_run, NicheWorld, {"rng": seeds}, max_steps=defaults.STEPS, display_progress=False)
    batch_seconds = measure_seconds(run_batch, repeat_count=1)
    print_comparison("mesa.batch_run, for each run", batch_seconds / len(seeds), DEAP_LABEL, deap_seconds)

    shuffled_seconds = measure_seconds(lambda: NicheWorld(seed=1, schedule="shuffled").run(defaults.STEPS))
    print_comparison("run, shuffled schedule", shuffled_seconds)
    with tempfile.TemporaryDirectory() as output_directory:
        command_seconds = measure_command_seconds("evolve", "--out", output_directory)
    print_comparison("learnscape evolve, with figures", command_seconds, target="3 s")


def main() -> None:
    """Print both tables."""
    print_comparison_header(f"Edmonds' sunspot run, {defaults.STEPS} generations")
    compare_sunspot_runs()

    print_comparison_header(f"Evaluating {PROGRAM_COUNT} full trees of depth {defaults.DEPTH}")
    arithmetic = ["add", "subtract", "multiply", "divide"]
    for label, function_names in (("Arithmetic", arithmetic), ("With sin and cos", [*arithmetic, "sin", "cos"])):
        for row_count in (100, 10_000):
            compare_evaluators(label, function_names, row_count)


if __name__ == "__main__":
    main()
