"""Function learning in the design of Kalish, Griffiths and Lewandowsky.

Each family of functions is a Gaussian process: y(x) = μ(x) + Σⱼ zⱼ bⱼ(x) with standard normal z, so K = Σⱼ bⱼ bⱼᵀ. For
remembered pairs (x, y) with noise σ, let A = K(x, x) + σ² I. A family's evidence is N(y; μ(x), A), and a draw from its
posterior is f + K(·, x) A⁻¹ (y − f(x) − ε), where f and ε are draws from the prior and the noise.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from typing_extensions import override

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.jit import jit_no_refcount
from learnscape.agents._base.probabilities import check_probabilities
from learnscape.agents._base.validation import check_integer, check_number
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.base import UpdateKernel
from learnscape.agents.tasks.curves import X_GRID, CurveTask
from learnscape.agents.tasks.gaussian import MAX_SCALE

__all__ = ["FUNCTION_FAMILIES", "FunctionLearningTask"]

FUNCTION_FAMILIES = ("positive linear", "negative linear", "quadratic", "wiggly")
GRID_SIZE = len(X_GRID)
#: In place of a family index, marks an initial curve that the experimenter supplied.
EXPERIMENTER_FAMILY = -1.0

_CENTERED_X = 2 * X_GRID - 1
_BASIS = np.stack(
    [
        np.ones(GRID_SIZE),
        _CENTERED_X,
        _CENTERED_X**2 - 1 / 3,
        *(np.cos(frequency * np.pi * X_GRID) for frequency in range(3, 8)),
    ]
)
_COEFFICIENT_STDS = np.array(
    [[0.1, 0.1] + [0] * 6, [0.1, 0.1] + [0] * 6, [0.1, 0.15, 0.7] + [0] * 5, [0.1, 0.15, 0.3] + [0.1] * 5]
)
_MEANS = 0.5 + np.outer([0.4, -0.4, 0, 0], _CENTERED_X)
_SCALED_BASES = _COEFFICIENT_STDS[:, :, None] * _BASIS
#: For each family: its mean, its scaled basis, the number of basis functions that it uses, and its covariance.
GAUSSIAN_PROCESSES = (
    _MEANS,
    _SCALED_BASES,
    np.count_nonzero(_COEFFICIENT_STDS, axis=1),
    np.einsum("kji,kjl->kil", _SCALED_BASES, _SCALED_BASES),
)


class FunctionLearningTask(CurveTask):
    """Learn a function from 50 pairs, with a `prior` over `FUNCTION_FAMILIES`.

    The experimenter gives 50 distinct pairs. A learner gives 25 test answers, each of which is shown twice. The next
    learner counts a repeated pair once, and remembers only `memory` pairs, whose y has the standard deviation
    `noise`. A hypothesis is 50 values of y, followed by the index of its family.
    """

    name = "functions"
    bottleneck = 50
    bayesian = True
    features = (*CurveTask.features, *FUNCTION_FAMILIES)
    caveat = "Where chains end follows from the prior over families of functions, which is assumed, not measured."

    def __init__(self, prior: ArrayLike, noise: float, memory: int) -> None:
        self.prior = check_probabilities(
            "prior", prior, description=f"It gives the probability of each of: {', '.join(FUNCTION_FAMILIES)}."
        )
        if self.prior.shape != (len(FUNCTION_FAMILIES),):
            raise InputError(f"prior needs one probability for each of: {', '.join(FUNCTION_FAMILIES)}.")
        self.noise = check_number("noise", noise, 1e-4, MAX_SCALE)
        self.memory = check_integer("memory", memory, 1, GRID_SIZE)

    @override
    def draw(self, n: int, rng: Generator) -> NDArray:
        """Sample `n` families, and a function from each, with `rng`."""
        hypotheses = np.empty((n, GRID_SIZE + 1))
        hypotheses[:, -1] = rng.choice(len(FUNCTION_FAMILIES), n, p=self.prior)
        for family, (mean, scaled_basis) in enumerate(zip(_MEANS, _SCALED_BASES, strict=True)):
            is_in_family = hypotheses[:, -1] == family
            hypotheses[is_in_family, :-1] = (
                mean + rng.standard_normal((is_in_family.sum(), len(scaled_basis))) @ scaled_basis
            )
        return hypotheses

    @override
    def speak(self, hypothesis: ArrayLike, n: int, rng: Generator) -> NDArray:
        """Sample `n` noisy pairs (x, y) from `hypothesis` with `rng`."""
        pairs = np.empty((n, 2))
        _sample_pairs(self.validate_hypothesis(hypothesis, rng), self.noise, np.arange(GRID_SIZE), pairs, rng)
        return pairs

    @override
    def learn(self, utterances: ArrayLike, rule: Rule, rng: Generator) -> NDArray:
        """Apply `rule` to the posterior after the remembered `utterances`, using `rng`."""
        pairs = np.array(utterances, dtype=float, order="C")
        new_hypothesis = np.empty(GRID_SIZE + 1)
        if (
            pairs.ndim != 2
            or pairs.shape[1] != 2
            or not np.isfinite(pairs).all()
            or np.any(abs(pairs[:, 0] - 0.5) > 0.5)
        ):
            raise InputError("The utterances of functions are pairs (x, y) of numbers, with x from 0 to 1.")
        _sample_function(
            GAUSSIAN_PROCESSES,
            self.prior,
            self.noise,
            self.memory,
            *Rule.parse(rule),
            pairs,
            new_hypothesis,
            _allocate_workspace(),
            rng,
        )
        return new_hypothesis

    @override
    def describe(self, hypotheses: NDArray) -> NDArray:
        """Return the slope, the curvature and the one-hot family of each of `hypotheses`."""
        return np.hstack([super().describe(hypotheses), hypotheses[:, -1:] == np.arange(len(FUNCTION_FAMILIES))])

    @override
    def compute_prior_moments(self) -> tuple[NDArray, NDArray]:
        family_means = super().describe(_MEANS).round(12)
        family_variances = np.stack(
            [(CurveTask.describe(self, scaled_basis) ** 2).sum(axis=0) for scaled_basis in _SCALED_BASES]
        )
        mean = self.prior @ family_means
        variance = self.prior @ (family_variances + (family_means - mean) ** 2)
        return np.append(mean, self.prior), np.append(variance, self.prior * (1 - self.prior))

    @override
    def get_likelihood_parameters(self) -> NDArray:
        return np.array([self.noise])

    def _convert_initial_curves(self, curves: Any) -> Any:
        if np.shape(curves)[-1:] != (GRID_SIZE,):
            return curves
        return np.insert(np.asarray(curves, float), GRID_SIZE, EXPERIMENTER_FAMILY, axis=-1)

    @classmethod
    @override
    def build_update_kernel(cls, tasks: Sequence[Self], rule: Rule, bottleneck: int) -> UpdateKernel:
        tables = tuple(np.array([getattr(task, name) for task in tasks]) for name in ("prior", "noise", "memory"))
        return partial(_run_updates, tables, rule, bottleneck)


def _allocate_workspace() -> tuple[NDArray, ...]:
    """Return the grid indices of remembered pairs, each family's Cholesky factor and weight, and two vectors."""
    return (
        np.empty(GRID_SIZE, np.int64),
        np.empty((len(FUNCTION_FAMILIES), GRID_SIZE, GRID_SIZE)),
        np.empty(len(FUNCTION_FAMILIES)),
        *np.empty((2, GRID_SIZE)),
    )


def _run_updates(tables: tuple, rule: Rule, bottleneck: int, *kernel_arguments: Any) -> int:
    _run_update_loop(
        GAUSSIAN_PROCESSES,
        *tables,
        *rule,
        np.empty((bottleneck, 2)),
        np.arange(GRID_SIZE),
        _allocate_workspace(),
        *kernel_arguments,
    )
    return 0


@jit_no_refcount
def _sample_pairs(hypothesis: NDArray, noise: float, grid_indices: NDArray, pairs: NDArray, rng: Generator) -> None:
    """Fill `pairs`, sampling x without replacement. Each answer of a learner is given twice."""
    answer_count = len(pairs) if hypothesis[GRID_SIZE] == EXPERIMENTER_FAMILY else (len(pairs) + 1) // 2
    for i in range(GRID_SIZE):
        grid_indices[i] = i
    for i in range(answer_count):
        position = i % GRID_SIZE
        swap_index = position + int(rng.random() * (GRID_SIZE - position))
        grid_indices[position], grid_indices[swap_index] = grid_indices[swap_index], grid_indices[position]
        pairs[i, 0] = grid_indices[position] / (GRID_SIZE - 1)
        pairs[i, 1] = hypothesis[grid_indices[position]] + noise * rng.standard_normal()
    for i in range(answer_count, len(pairs)):
        pairs[i, 0], pairs[i, 1] = pairs[i - answer_count, 0], pairs[i - answer_count, 1]


@jit_no_refcount
def _select_remembered_pairs(pairs: NDArray, memory: int, grid_indices: NDArray, rng: Generator) -> int:
    """Move up to `memory` distinct random pairs to the front of `pairs`, and return their number."""
    remembered_count = 0
    candidate_count = len(pairs)
    while remembered_count < min(memory, candidate_count):
        swap_index = remembered_count + int(rng.random() * (candidate_count - remembered_count))
        x = pairs[swap_index, 0]
        y = pairs[swap_index, 1]
        is_new = True
        for i in range(remembered_count):
            is_new &= pairs[i, 0] != x or pairs[i, 1] != y
        source = remembered_count if is_new else candidate_count - 1
        pairs[swap_index, 0], pairs[swap_index, 1] = pairs[source, 0], pairs[source, 1]
        if is_new:
            pairs[remembered_count, 0] = x
            pairs[remembered_count, 1] = y
            grid_indices[remembered_count] = round(x * (GRID_SIZE - 1))
            remembered_count += 1
        else:
            candidate_count -= 1
    return remembered_count


@jit_no_refcount
def _compute_log_evidence(
    mean: NDArray,
    covariance: NDArray,
    noise: float,
    grid_indices: NDArray,
    pairs: NDArray,
    cholesky_factor: NDArray,
    whitened_residuals: NDArray,
) -> float:
    """Return log N(y; μ(x), A) up to a constant, and store the Cholesky factor of A in `cholesky_factor`."""
    squared_distance = 0.0
    determinant = 1.0
    for i in range(len(grid_indices)):
        whitened_residuals[i] = pairs[i, 1] - mean[grid_indices[i]]
        for j in range(i + 1):
            remainder = covariance[grid_indices[i], grid_indices[j]]
            for k in range(j):
                remainder -= cholesky_factor[i, k] * cholesky_factor[j, k]
            if j < i:
                cholesky_factor[i, j] = remainder / cholesky_factor[j, j]
                whitened_residuals[i] -= cholesky_factor[i, j] * whitened_residuals[j]
            else:
                cholesky_factor[i, i] = np.sqrt(remainder + noise * noise)
        whitened_residuals[i] /= cholesky_factor[i, i]
        squared_distance += whitened_residuals[i] * whitened_residuals[i]
        determinant *= cholesky_factor[i, i] / noise
    return -squared_distance / 2 - np.log(determinant)


@jit_no_refcount
def _solve_cholesky(cholesky_factor: NDArray, vector: NDArray) -> None:
    """Replace `vector` with A⁻¹ times it."""
    for i in range(len(vector)):
        for j in range(i):
            vector[i] -= cholesky_factor[i, j] * vector[j]
        vector[i] /= cholesky_factor[i, i]
    for i in range(len(vector) - 1, -1, -1):
        for j in range(i + 1, len(vector)):
            vector[i] -= cholesky_factor[j, i] * vector[j]
        vector[i] /= cholesky_factor[i, i]


@jit_no_refcount
def _add_scaled_curve(curve: NDArray, weight: float, other_curve: NDArray) -> None:
    for x in range(GRID_SIZE):
        curve[x] += weight * other_curve[x]


@jit_no_refcount
def _sample_function(
    processes: tuple,
    prior: NDArray,
    noise: float,
    memory: int,
    exponent: float,
    use_mean: bool,
    pairs: NDArray,
    new_hypothesis: NDArray,
    workspace: tuple,
    rng: Generator,
) -> None:
    """Apply the rule to the family, and then to the function within it. The mean averages over the families."""
    means, scaled_bases, basis_sizes, covariances = processes
    grid_indices, cholesky_factors, weights, residual, curve = workspace
    remembered_count = _select_remembered_pairs(pairs, memory, grid_indices, rng)
    selected_family = 0
    total = 0.0
    for family in range(len(weights)):
        log_evidence = _compute_log_evidence(
            means[family],
            covariances[family],
            noise,
            grid_indices[:remembered_count],
            pairs,
            cholesky_factors[family],
            residual,
        )
        weights[family] = np.log(prior[family]) + log_evidence
        selected_family = family if weights[family] > weights[selected_family] else selected_family
    max_log_weight = weights[selected_family]
    is_sampling = exponent < np.inf
    for family in range(len(weights)):
        weights[family] = np.exp((weights[family] - max_log_weight) * (exponent if is_sampling else 1.0))
        total += weights[family]
        if is_sampling and rng.random() * total < weights[family]:
            selected_family = family
    for x in range(GRID_SIZE):
        new_hypothesis[x] = 0
    new_hypothesis[GRID_SIZE] = selected_family
    noise_scale = 1 / np.sqrt(exponent)
    for family in range(len(weights)):
        if use_mean or family == selected_family:
            for x in range(GRID_SIZE):
                curve[x] = means[family, x]
            for j in range(basis_sizes[family]):
                _add_scaled_curve(curve, noise_scale * rng.standard_normal(), scaled_bases[family, j])
            for i in range(remembered_count):
                residual[i] = pairs[i, 1] - curve[grid_indices[i]] - noise_scale * noise * rng.standard_normal()
            _solve_cholesky(cholesky_factors[family], residual[:remembered_count])
            for i in range(remembered_count):
                _add_scaled_curve(curve, residual[i], covariances[family, grid_indices[i]])
            _add_scaled_curve(new_hypothesis, weights[family] / total if use_mean else 1.0, curve)


@jit_no_refcount
def _run_update_loop(
    processes: tuple,
    priors: NDArray,
    noises: NDArray,
    memories: NDArray,
    exponent: float,
    use_mean: bool,
    pairs: NDArray,
    grid_indices: NDArray,
    workspace: tuple,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    end_row: int,
    rng: Generator,
) -> None:
    pairs_per_teacher = len(pairs) // teacher_rows.shape[1]
    for row in range(start_row, end_row):
        for i in range(teacher_rows.shape[1]):
            teacher_row = teacher_rows[row, i]
            _sample_pairs(
                hypotheses[teacher_row],
                noises[task_indices[teacher_row]],
                grid_indices,
                pairs[i * pairs_per_teacher : (i + 1) * pairs_per_teacher],
                rng,
            )
        task_index = task_indices[row]
        _sample_function(
            processes,
            priors[task_index],
            noises[task_index],
            memories[task_index],
            exponent,
            use_mean,
            pairs,
            hypotheses[row],
            workspace,
            rng,
        )
