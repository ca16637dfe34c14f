"""Seeded regression problems for `ContextRegressor`: random piecewise formulas, and a fixed suite."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from learnscape.agents import Formula

#: The shapes of the boundaries between regimes. The index of a family is part of the seed of its problems.
PROBLEM_FAMILIES = ("axis", "nested", "recurring", "oblique", "category", "one column", "smooth")
CATEGORY_COLUMN = "kind"
CATEGORY_LABELS = ("p", "q", "r", "s", "t")
#: How far `shift_boundaries` moves successive columns, as fractions of their range.
BOUNDARY_SHIFTS = (0.08, 0.03, -0.06)

UNARY_FUNCTIONS = ("sin", "cos", "exp", "log", "sqrt", "square")
BINARY_FUNCTIONS = ("add", "subtract", "multiply", "multiply", "divide")  # a product is twice as probable
VARIABLE_PROBABILITY = 0.7
UNARY_PROBABILITY = 0.3
MIN_FORMULA_SIZE = 5
MAX_FORMULA_SIZE = 10

# A random formula must meet these limits on a sample of points.
MAX_ABSOLUTE_VALUE = 30
MIN_STANDARD_DEVIATION = 0.3
MIN_MEDIAN_DIFFERENCE = 0.3  # from each other formula of the problem
#: A step of this fraction of the range may change the value by at most `MAX_STEP_CHANGE` standard deviations.
STEP_FRACTION = 0.004
MAX_STEP_CHANGE = 0.4
#: With a step 4 times as long, the second difference grows 16-fold for a smooth formula, and 4-fold at a kink.
MIN_SECOND_DIFFERENCE_RATIO = 10


class SampledRows(NamedTuple):
    """The inputs, the target and the regime of each row, and the standard deviation of the noise."""

    X: pd.DataFrame
    y: NDArray
    regimes: NDArray
    noise_std: float


@dataclass
class PiecewiseProblem:
    """A problem in which y is the formula of the row's regime, plus Gaussian noise.

    Attributes:
        name: A description of the problem.
        formulas: The formula of each regime.
        assign_regimes: Maps the inputs to the regime of each row, or to one regime for all rows.
        columns: The one-letter names of the numeric columns.
        value_range: The bounds of the uniform distribution of each numeric column.
        noise: The standard deviation of the noise, as a fraction of that of y.
        units: The factor by which each of these columns, or "y", is multiplied.
        has_category: Whether there is also a categorical column.
    """

    name: str
    formulas: Sequence[str]
    assign_regimes: Callable[[pd.DataFrame], ArrayLike]
    columns: str = "abc"
    value_range: tuple[float, float] = (0.5, 3)
    noise: float = 0.01
    units: Mapping[str, float] = field(default_factory=dict)
    has_category: bool = False

    def sample_rows(self, row_count: int, seed: int) -> SampledRows:
        """Sample `row_count` rows, reproducibly for each `seed`."""
        rng = np.random.default_rng(seed)
        X = _sample_uniform_inputs(rng, row_count, self.columns, self.value_range)
        if self.has_category:
            X[CATEGORY_COLUMN] = rng.choice(CATEGORY_LABELS, row_count)
        regimes = np.broadcast_to(self.assign_regimes(X), row_count).astype(int)
        y = np.choose(regimes, [Formula.parse(formula)(X) for formula in self.formulas]) * self.units.get("y", 1)
        noise_std = self.noise * (y.std() or 1)
        scaled_columns = {name: X[name] * factor for name, factor in self.units.items() if name != "y"}
        return SampledRows(X.assign(**scaled_columns), y + rng.normal(0, noise_std, row_count), regimes, noise_std)

    def shift_boundaries(self) -> Self:
        """Return a problem with the same formulas and absolute noise, whose boundaries are shifted."""
        shifts = np.ptp(self.value_range) * np.resize(BOUNDARY_SHIFTS, len(self.columns))

        def assign_shifted_regimes(X: pd.DataFrame) -> ArrayLike:
            return self.assign_regimes(X.assign(**(X[list(self.columns)] + shifts)))

        shifted_problem = replace(self, assign_regimes=assign_shifted_regimes)
        original_noise_std = self.sample_rows(4000, seed=0).noise_std
        shifted_noise_std = shifted_problem.sample_rows(4000, seed=0).noise_std
        return replace(shifted_problem, noise=self.noise * original_noise_std / shifted_noise_std)


def generate_formulas(
    rng: np.random.Generator, formula_count: int, columns: str, value_range: tuple[float, float]
) -> list[str]:
    """Generate `formula_count` random formulas of `columns` that are well behaved and differ from each other."""
    points = _sample_uniform_inputs(rng, 2000, columns, value_range)
    values_by_formula: dict[str, NDArray] = {}
    while len(values_by_formula) < formula_count:
        formula = _grow_formula(rng, int(rng.integers(MIN_FORMULA_SIZE, MAX_FORMULA_SIZE + 1)), columns)
        if not _is_well_behaved(formula, points, value_range):
            continue
        values = formula(points)
        differences = (np.median(abs(values - other_values)) for other_values in values_by_formula.values())
        if all(difference > MIN_MEDIAN_DIFFERENCE for difference in differences):
            values_by_formula[str(formula)] = values
    return list(values_by_formula)


def generate_problem(family: str, seed: int) -> PiecewiseProblem:
    """Generate a problem of `family`, one of `PROBLEM_FAMILIES`. It has 2 to 4 regimes, or 1 if it is smooth."""
    rng = np.random.default_rng([PROBLEM_FAMILIES.index(family), seed])
    if family == "one column":
        columns = "x"
        value_range = (0.5, 10)
    else:
        columns = "abcde"[: rng.integers(3, 6)]
        value_range = (0.5, 3)
    # Every family makes the same draws in the same order, whether or not it uses them.
    regime_counts = {
        "smooth": 1,
        "nested": rng.integers(3, 5),
        "recurring": rng.integers(2, 4),
        "oblique": rng.integers(2, 4),
    }
    regime_count = int(regime_counts.get(family, rng.integers(2, 5)))
    formulas = generate_formulas(rng, regime_count, columns, value_range)
    assign_regimes = _generate_regime_function(rng, family, regime_count, columns, value_range)
    return PiecewiseProblem(
        f"{family} {seed}", formulas, assign_regimes, columns, value_range, has_category=family == "category"
    )


def _sample_uniform_inputs(
    rng: np.random.Generator, row_count: int, columns: str, value_range: tuple[float, float]
) -> pd.DataFrame:
    return pd.DataFrame(rng.uniform(*value_range, (row_count, len(columns))), columns=list(columns))


def _grow_formula(rng: np.random.Generator, node_count: int, columns: str) -> Formula:
    if node_count == 1:
        if rng.random() < VARIABLE_PROBABILITY:
            return Formula((str(rng.choice(list(columns))),))
        return Formula((round(rng.uniform(0.5, 4), 1),))
    if node_count == 2 or rng.random() < UNARY_PROBABILITY:
        function = rng.choice(UNARY_FUNCTIONS)
        return Formula.from_function(function, _grow_formula(rng, node_count - 1, columns))
    left_node_count = int(rng.integers(1, node_count - 1))
    function = rng.choice(BINARY_FUNCTIONS)
    left = _grow_formula(rng, left_node_count, columns)
    right = _grow_formula(rng, node_count - 1 - left_node_count, columns)
    return Formula.from_function(function, left, right)


def _is_well_behaved(formula: Formula, points: pd.DataFrame, value_range: tuple[float, float]) -> bool:
    """Return whether `formula` is finite, bounded, not constant, slowly varying and free of kinks at `points`."""
    values = formula(points)
    stepped_values = formula(points + STEP_FRACTION * (value_range[1] - value_range[0]))
    if not (np.isfinite(stepped_values).all() and (abs(values) < MAX_ABSOLUTE_VALUE).all()):
        return False
    if values.std() < MIN_STANDARD_DEVIATION or abs(stepped_values - values).max() >= MAX_STEP_CHANGE * values.std():
        return False

    def compute_second_difference(step: float) -> float:
        return abs(formula(points + step) - 2 * values + formula(points - step)).max()

    tolerance = 1e-9  # both differences of a linear formula are rounding errors
    return compute_second_difference(0.02) + tolerance > MIN_SECOND_DIFFERENCE_RATIO * compute_second_difference(0.005)


def _sample_thresholds(rng: np.random.Generator, interval_count: int) -> NDArray:
    """Sample thresholds that divide [0, 1] into `interval_count` roughly equal intervals."""
    return (np.arange(1, interval_count) + rng.uniform(-0.25, 0.25, interval_count - 1)) / interval_count


def _generate_regime_function(
    rng: np.random.Generator, family: str, regime_count: int, columns: str, value_range: tuple[float, float]
) -> Callable[[pd.DataFrame], ArrayLike]:
    boundary_columns = np.resize(rng.permutation(list(columns)), 3)
    thresholds = _sample_thresholds(rng, regime_count)
    recurring_thresholds = _sample_thresholds(rng, regime_count + int(rng.integers(1, 3)))
    nested_thresholds = rng.uniform(0.35, 0.6, 3)
    slope = rng.uniform(0.5, 2) * rng.choice([-1, 1])
    label_ranks = dict(zip(CATEGORY_LABELS, rng.permutation(len(CATEGORY_LABELS)), strict=True))
    minimum, maximum = value_range

    def assign_regimes(X: pd.DataFrame) -> ArrayLike:
        first, second, third = ((X[name] - minimum) / (maximum - minimum) for name in boundary_columns)
        match family:
            case "nested":
                left_regimes = np.where(third > nested_thresholds[2], 3, 0) if regime_count == 4 else 0
                right_regimes = np.where(second > nested_thresholds[1], 2, 1)
                return np.where(first < nested_thresholds[0], left_regimes, right_regimes)
            case "recurring":
                return np.digitize(first, recurring_thresholds) % regime_count
            case "oblique":
                projection = (first - 0.5 + slope * (second - 0.5)) / np.hypot(1, slope)
                return np.digitize(projection + 0.5, thresholds)
            case "category":
                return X[CATEGORY_COLUMN].map(label_ranks).to_numpy() % regime_count
            case _:
                return np.digitize(first, thresholds)

    return assign_regimes


TWO_REGIME_PROBLEM = PiecewiseProblem("two", ["2*sin(2*b) + c/a", "b*c"], lambda X: X.a > 1.6)
NESTED_PROBLEM = PiecewiseProblem(
    "nested",
    ["c**2 - d", "3*cos(2*d) + b", "4*c/(1 + d)"],
    lambda X: np.where(X.a < 1.4, 0, np.where(X.b > 1.8, 1, 2)),
    columns="abcd",
)
FIXED_SUITE = [
    PiecewiseProblem(
        "three in a row",
        ["2*sin(3*x)", "(x - 5)**2/2 - 1", "4*exp(7 - x)"],
        lambda X: np.digitize(X.x, [3, 7]),
        columns="x",
        value_range=(0, 10),
    ),
    TWO_REGIME_PROBLEM,
    PiecewiseProblem(
        "four",
        ["a*b", "3*sin(2*c) + a", "5*e*exp(-b)", "a**2/c - 2"],
        lambda X: np.digitize(X.d, [1.1, 1.8, 2.4]),
        columns="abcde",
    ),
    NESTED_PROBLEM,
    replace(TWO_REGIME_PROBLEM, name="oblique", assign_regimes=lambda X: X.a + X.b > 3.5),
    PiecewiseProblem(
        "recurring", ["2*sin(3*x)", "x/2 - 1"], lambda X: X.x // 2.5 % 2, columns="x", value_range=(0, 10)
    ),
    PiecewiseProblem("smooth", ["a*sin(2*b) + c**2/(1 + a)"], lambda X: 0),
    PiecewiseProblem("pure noise", ["0"], lambda X: 0, noise=1),
    replace(TWO_REGIME_PROBLEM, name="kink", formulas=["b*c", "b*c + 3*(a - 1.6)"]),
    replace(TWO_REGIME_PROBLEM, name="20% noise", noise=0.2),
    replace(TWO_REGIME_PROBLEM, name="extreme units", units={"a": 1e-6, "b": 1e6, "y": 1e6}),
    replace(TWO_REGIME_PROBLEM, name="irrelevant columns", columns="abcdefghijklmno"),
]
