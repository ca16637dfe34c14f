"""Learning how often each variant is used.

With the prior θ ~ Dirichlet(α) and counts c, the posterior is Dirichlet(α + c), and its r-th power is
Dirichlet(r (α + c − 1) + 1). Its mean is ∝ α + c, and its mode ∝ max(α + c − 1, 0).
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from typing_extensions import override

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.jit import jit_no_refcount
from learnscape.agents._base.validation import check_integer, check_number
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.base import Task, UpdateKernel

__all__ = ["ProportionTask"]


class ProportionTask(Task):
    """A task of learning the proportions of several variants. An utterance is the index of a variant.

    With two variants the prior is a Beta distribution, and a hypothesis is one number: the proportion of the first.

    Args:
        alpha: The parameters of the Dirichlet prior, one for each variant.
        bottleneck: The default number of utterances that a learner receives.

    Raises:
        InputError: `alpha` has fewer than two entries, or one that is not positive.
    """

    name = "proportions"
    bayesian = True
    bounds = (0.0, 1.0)

    def __init__(self, alpha: Sequence[float], *, bottleneck: int = 10) -> None:
        self.alpha = np.array([check_number("Each parameter of the prior", value, 0, strict=True) for value in alpha])
        variant_count = check_integer("The number of variants", len(self.alpha), 2)
        self.bottleneck = check_integer("bottleneck", bottleneck)
        self.features = (
            ("proportion",)
            if variant_count == 2
            else tuple(f"variant {variant + 1}" for variant in range(variant_count))
        )

    @override
    def draw(self, n: int, rng: Generator) -> NDArray:
        """Sample `n` hypotheses from the Dirichlet prior with `rng`."""
        samples = rng.dirichlet(self.alpha, n)
        return samples[:, 0].copy() if len(self.alpha) == 2 else samples

    @override
    def speak(self, hypothesis: ArrayLike, n: int, rng: Generator) -> NDArray:
        """Sample the indices of `n` variants, in the proportions `hypothesis`, with `rng`."""
        hypotheses = np.reshape(self.validate_hypothesis(hypothesis, rng), (1, -1))
        return np.array(
            [_sample_variant(hypotheses, 0, len(self.alpha), uniform) for uniform in rng.random(n)], np.int64
        )

    @override
    def learn(self, utterances: ArrayLike, rule: Rule, rng: Generator) -> Any:
        """Apply `rule` to the Dirichlet posterior after `utterances`, using `rng`."""
        variants = np.asarray(utterances)
        rule = Rule.parse(rule)
        if not np.isin(variants, range(len(self.alpha))).all():
            raise InputError(f"The utterances of proportions are integers below {len(self.alpha)}.")
        self.check_rule(rule)
        counts = np.bincount(variants.astype(int), minlength=len(self.alpha))
        hypotheses = np.empty((1, len(self.features)))
        _sample_proportions(self.alpha + counts, *rule, hypotheses, 0, rng)
        return hypotheses[0, 0] if len(self.alpha) == 2 else hypotheses[0]

    def check_rule(self, rule: Rule) -> None:
        """Raise InputError if a posterior raised to the exponent of `rule` could not be normalized."""
        if math.isfinite(rule.exponent) and rule.exponent * (self.alpha.min() - 1) + 1 <= 0:
            raise InputError(
                f"rule {rule}: with a prior parameter of {self.alpha.min():g}, posterior^{rule} is not a distribution. "
                f'Use an exponent below {1 / (1 - self.alpha.min()):.4g}, or "map".'
            )

    @override
    def compute_prior_moments(self) -> tuple[NDArray, NDArray]:
        mean = (self.alpha / self.alpha.sum())[: len(self.features)]
        return mean, mean * (1 - mean) / (self.alpha.sum() + 1)

    @override
    def create_initial_hypotheses(self, start: Any, node_count: int, rng: Generator) -> NDArray:
        hypotheses = super().create_initial_hypotheses(start, node_count, rng)
        if (
            hypotheses.min() < 0
            or hypotheses.max() > 1
            or (hypotheses.ndim == 2 and not np.allclose(hypotheses.sum(axis=1), 1))
        ):
            raise InputError(f"{start!r:.60} is not a hypothesis: proportions lie between 0 and 1, and sum to 1.")
        return hypotheses

    @classmethod
    @override
    def build_update_kernel(cls, tasks: Sequence[Self], rule: Rule, bottleneck: int) -> UpdateKernel:
        for task in tasks:
            task.check_rule(rule)
        return partial(_run_updates, np.stack([task.alpha for task in tasks]), rule, bottleneck)


def _run_updates(alphas: NDArray, rule: Rule, bottleneck: int, hypotheses: NDArray, *kernel_arguments: Any) -> int:
    _run_update_loop(
        alphas, *rule, bottleneck, np.empty(alphas.shape[1]), hypotheses.reshape(len(hypotheses), -1), *kernel_arguments
    )
    return 0


@jit_no_refcount
def _sample_variant(hypotheses: NDArray, row: int, variant_count: int, uniform: float) -> int:
    sampled_variant = 0
    total = 0.0
    for variant in range(variant_count - 1):
        total += hypotheses[row, variant]
        sampled_variant += uniform >= total
    return sampled_variant


@jit_no_refcount
def _sample_proportions(
    posterior: NDArray, exponent: float, use_mean: bool, hypotheses: NDArray, row: int, rng: Generator
) -> None:
    total = 0.0
    for variant in range(len(posterior)):
        if exponent < np.inf:
            posterior[variant] = rng.standard_gamma(exponent * (posterior[variant] - 1) + 1)
        elif not use_mean:
            posterior[variant] = max(posterior[variant] - 1, 0.0)
        total += posterior[variant]
    for variant in range(hypotheses.shape[1]):
        hypotheses[row, variant] = posterior[variant] / total


@jit_no_refcount
def _run_update_loop(
    alphas: NDArray,
    exponent: float,
    use_mean: bool,
    bottleneck: int,
    posterior: NDArray,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    end_row: int,
    rng: Generator,
) -> None:
    teacher_stride = teacher_rows.shape[1] > 1
    for row in range(start_row, end_row):
        for variant in range(len(posterior)):
            posterior[variant] = alphas[task_indices[row], variant]
        for i in range(bottleneck):
            posterior[
                _sample_variant(hypotheses, teacher_rows[row, i * teacher_stride], len(posterior), rng.random())
            ] += 1
        _sample_proportions(posterior, exponent, use_mean, hypotheses, row, rng)
