"""Learning numbers from noisy measurements of them.

The prior is w ~ N(μ, Σ), and an utterance is y = X w + noise with standard deviation σ. After m utterances with
mean ȳ the posterior is N(μ + G (ȳ − X μ), C), where C = (Σ⁻¹ + m XᵀX / σ²)⁻¹ and G = m C Xᵀ / σ². Its r-th power
has the covariance C / r, and its mode is its mean.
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
from learnscape.agents._base.validation import check_number
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.base import Task, UpdateKernel

__all__ = ["GaussianTask"]

#: The range of a standard deviation or a similar parameter, within which its fourth power is a finite, nonzero float.
MIN_SCALE = 1e-50
MAX_SCALE = 1e50
#: Above this, inverting the posterior precision would keep fewer than four digits.
MAX_CONDITION_NUMBER = 1e12


class GaussianTask(Task):
    """A task with a Gaussian prior over a vector w. An utterance is `design @ w` plus Gaussian noise.

    Args:
        mean: The prior mean of w.
        covariance: The prior covariance of w.
        noise: The standard deviation of each entry of an utterance.
        design: The matrix that maps w to a noiseless utterance. By default, the identity.
        features: The name of each entry of w.
        name: The name in reports and errors.

    Raises:
        InputError: The shapes differ, a value is not finite, or `covariance` is not positive definite.
    """

    bayesian = True

    def __init__(
        self,
        mean: ArrayLike,
        covariance: ArrayLike,
        noise: float,
        design: ArrayLike | None = None,
        *,
        features: Sequence[str] | None = None,
        name: str = "task",
    ) -> None:
        self.mean = np.array(mean, dtype=float, ndmin=1)
        dimension = len(self.mean)
        self.covariance = np.array(covariance, dtype=float, ndmin=2)
        self.design = np.eye(dimension) if design is None else np.array(design, dtype=float, ndmin=2)
        self.noise = check_number("noise", noise, MIN_SCALE, MAX_SCALE)
        self.name = name
        self.features = tuple(features or (f"value {index + 1}" for index in range(dimension)))
        if {self.design.shape[1], len(self.features), *self.covariance.shape} != {dimension}:
            raise InputError(
                f"mean has {dimension} entries, so covariance, design and features need {dimension} columns."
            )
        if not all(np.isfinite(array).all() for array in (self.mean, self.covariance, self.design)):
            raise InputError("mean, covariance and design must contain only finite numbers.")
        if not np.allclose(self.covariance, self.covariance.T) or np.linalg.eigvalsh(self.covariance).min() <= 0:
            raise InputError("covariance must be symmetric and positive definite.")

    def compute_update_coefficients(self, bottleneck: int, rule: Rule) -> tuple[NDArray, NDArray, NDArray]:
        """Return (offset, gain, factor): a learner adopts offset + gain ȳ + factor z, with z standard normal."""
        weighted_design = self.design.T * bottleneck / self.noise**2
        precision = np.linalg.inv(self.covariance) + weighted_design @ self.design
        scales = np.sqrt(precision.diagonal())
        if np.linalg.cond(precision / np.outer(scales, scales)) > MAX_CONDITION_NUMBER:
            raise InputError(
                f"The posterior of {self.name} is too ill-conditioned to compute. Raise noise, lower spread, or make "
                "the points x less alike."
            )
        covariance = np.linalg.inv(precision)
        gain = covariance @ weighted_design
        return self.mean - gain @ self.design @ self.mean, gain, np.linalg.cholesky(covariance) / rule.exponent**0.5

    @override
    def draw(self, n: int, rng: Generator) -> NDArray:
        """Sample `n` hypotheses from the Gaussian prior with `rng`."""
        return _squeeze_single_column(rng.multivariate_normal(self.mean, self.covariance, n, method="cholesky"))

    @override
    def speak(self, hypothesis: ArrayLike, n: int, rng: Generator) -> NDArray:
        """Sample `n` noisy measurements of `hypothesis` with `rng`."""
        hypotheses = np.reshape(self.validate_hypothesis(hypothesis, rng), (1, -1))
        utterances = np.zeros((n, len(self.design)))
        for utterance in utterances:
            _add_utterance(self.design, self.noise, hypotheses[0], utterance, rng)
        return _squeeze_single_column(utterances)

    @override
    def learn(self, utterances: ArrayLike, rule: Rule, rng: Generator) -> Any:
        """Apply `rule` to the Gaussian posterior after `utterances`, using `rng`."""
        rows = np.asarray(utterances, dtype=float).reshape(-1, len(self.design))
        new_hypothesis = np.empty((1, len(self.mean)))
        mean_utterance = rows.sum(axis=0) / max(len(rows), 1)
        _sample_posterior(
            *self.compute_update_coefficients(len(rows), Rule.parse(rule)), mean_utterance, new_hypothesis[0], rng
        )
        return _squeeze_single_column(new_hypothesis)[0]

    @override
    def compute_prior_moments(self) -> tuple[NDArray, NDArray]:
        return self.mean, self.covariance.diagonal()

    @override
    def get_likelihood_parameters(self) -> NDArray:
        return np.append(self.design, self.noise)

    @override
    def get_compatibility_key(self) -> object:
        return super().get_compatibility_key(), self.design.shape

    @classmethod
    @override
    def build_update_kernel(cls, tasks: Sequence[Self], rule: Rule, bottleneck: int) -> UpdateKernel:
        tables = [(task.design, task.noise, *task.compute_update_coefficients(bottleneck, rule)) for task in tasks]
        return partial(_run_updates, tuple(np.array(arrays) for arrays in zip(*tables, strict=True)), bottleneck)


def _squeeze_single_column(rows: NDArray) -> NDArray:
    return rows[:, 0] if rows.shape[1] == 1 else rows


def _run_updates(tables: tuple, bottleneck: int, hypotheses: NDArray, *kernel_arguments: Any) -> int:
    _run_update_loop(
        *tables, bottleneck, np.empty(tables[0].shape[1]), hypotheses.reshape(len(hypotheses), -1), *kernel_arguments
    )
    return 0


@jit_no_refcount
def _add_utterance(design: NDArray, noise: float, hypothesis: NDArray, total: NDArray, rng: Generator) -> None:
    """Add one utterance to `total`."""
    for i in range(len(total)):
        value = noise * rng.standard_normal()
        for j in range(len(hypothesis)):
            value += design[i, j] * hypothesis[j]
        total[i] += value


@jit_no_refcount
def _sample_posterior(
    offset: NDArray,
    gain: NDArray,
    cholesky_factor: NDArray,
    mean_utterance: NDArray,
    new_hypothesis: NDArray,
    rng: Generator,
) -> None:
    for i in range(len(new_hypothesis)):
        new_hypothesis[i] = rng.standard_normal()
    for i in range(len(new_hypothesis) - 1, -1, -1):  # the factor is lower triangular, so z is overwritten from its end
        value = offset[i]
        for j in range(len(mean_utterance)):
            value += gain[i, j] * mean_utterance[j]
        for j in range(i + 1):
            value += cholesky_factor[i, j] * new_hypothesis[j]
        new_hypothesis[i] = value


@jit_no_refcount
def _run_update_loop(
    designs: NDArray,
    noises: NDArray,
    offsets: NDArray,
    gains: NDArray,
    cholesky_factors: NDArray,
    bottleneck: int,
    mean_utterance: NDArray,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    end_row: int,
    rng: Generator,
) -> None:
    teacher_stride = teacher_rows.shape[1] > 1
    for row in range(start_row, end_row):
        for i in range(len(mean_utterance)):
            mean_utterance[i] = 0
        for i in range(bottleneck):
            teacher_row = teacher_rows[row, i * teacher_stride]
            _add_utterance(
                designs[task_indices[teacher_row]],
                noises[task_indices[teacher_row]],
                hypotheses[teacher_row],
                mean_utterance,
                rng,
            )
        for i in range(len(mean_utterance)):
            mean_utterance[i] /= bottleneck
        _sample_posterior(
            offsets[task_indices[row]],
            gains[task_indices[row]],
            cholesky_factors[task_indices[row]],
            mean_utterance,
            hypotheses[row],
            rng,
        )
