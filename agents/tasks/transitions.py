"""A finite task whose learners are described by a transition matrix, such as a language model's."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.finite import FiniteTask

__all__ = ["TransitionTask"]

#: Probabilities are at least this, so that the chain has one stationary distribution.
MIN_PROBABILITY = 1e-100
#: The matrix to the power 2^400 has forgotten its start, even if it leaves a state with MIN_PROBABILITY.
SQUARING_COUNT = 400


class TransitionTask(FiniteTask):
    """A task in which a teacher names its hypothesis, and a learner adopts one with given probabilities.

    Its `prior` is the stationary distribution of a chain. A learner then acts as a Bayesian who assumes the likelihood
    P(utterance d | h) ∝ matrix[d, h] / prior[h], which is how the kernels and the theory of finite tasks apply.

    Args:
        matrix: P(the learner's hypothesis | the teacher's), with a row for each hypothesis of the teacher.
        hypotheses: The name of each hypothesis.
        name: The name in reports and errors.
        caveat: A sentence that reports print.
    """

    bayesian = False

    def __init__(self, matrix: NDArray, hypotheses: Sequence[Hashable], *, name: str, caveat: str = "") -> None:
        self.matrix = np.maximum(matrix, MIN_PROBABILITY)
        prior = _compute_stationary_distribution(self.matrix)
        super().__init__(prior, np.eye(len(prior)), hypotheses, name=name, caveat=caveat)

    @property
    def assumed_likelihood(self) -> NDArray:
        """The likelihood under which the posterior after utterance d is row d of `matrix`."""
        return (self.matrix / self.prior).T

    @override
    def check_bottleneck(self, bottleneck: int) -> None:
        if bottleneck != 1:
            raise InputError(
                f"A learner of {self.name} receives one choice, so bottleneck must be 1, not {bottleneck}.",
                parameter="bottleneck",
            )

    @override
    def is_irreducible(self) -> bool:
        return True


def _compute_stationary_distribution(matrix: NDArray) -> NDArray:
    """Square `matrix` until its rows are equal. Unlike a linear solver, this stays accurate for tiny probabilities."""
    for _ in range(SQUARING_COUNT):
        matrix = matrix @ matrix
        matrix /= matrix.sum(axis=1, keepdims=True)
        if np.allclose(matrix, matrix[0], rtol=1e-12, atol=0):
            break
    return matrix[0]
