"""Concept learning, where a concept is an interval of integers."""

import numpy as np
from numpy.typing import ArrayLike

from learnscape.agents.tasks.finite import FiniteTask

__all__ = ["ConceptTask"]


class ConceptTask(FiniteTask):
    """A uniform prior over the intervals within 1 … `size`. Object x has the utterance or meaning index x − 1.

    A teacher samples examples from its interval or, if `labelled`, gives random objects with a label (1 for inside)
    that is wrong with probability `error`.
    """

    display = "intervals"

    def __init__(self, size: int, labelled: bool, error: float) -> None:
        lower_ends, upper_ends = np.add(np.triu_indices(size), 1)
        self.objects = np.arange(1, size + 1)
        #: Whether each hypothesis (a row) contains each object (a column).
        self.members = (lower_ends[:, None] <= self.objects) & (self.objects <= upper_ends[:, None])
        if labelled:
            inside_probabilities = np.where(self.members, 1 - error, error)
            emissions = np.stack([1 - inside_probabilities, inside_probabilities], axis=-1)
        else:
            emissions = self.members / self.members.sum(axis=1, keepdims=True)
        super().__init__(
            prior=np.full(len(lower_ends), 1 / len(lower_ends)),
            emissions=emissions,
            hypotheses=[f"{lower} to {upper}" for lower, upper in zip(lower_ends, upper_ends, strict=True)],
            groups=[f"width {width}" for width in upper_ends - lower_ends + 1],
            name="concepts",
        )

    def generalise(self, examples: ArrayLike) -> dict[int, float]:
        """Compute the posterior probability that each object belongs to the concept.

        Args:
            examples: Objects in the concept or, if the task is labelled, (object, label) pairs.

        Returns:
            A mapping from object to probability.

        Raises:
            InputError: An object or a label is out of range.
        """
        is_labelled = self.emissions.ndim == 3
        utterances = np.subtract(examples, (1, 0) if is_labelled else 1)  # objects count from 1, and indices from 0
        probabilities = self.compute_posterior(utterances) @ self.members
        return dict(zip(self.objects.tolist(), probabilities.tolist(), strict=True))
