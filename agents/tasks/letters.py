"""Reproducing the positions of a word's letters, in Suchow's design."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from typing_extensions import override

from learnscape.agents._base.validation import match_choice
from learnscape.agents.tasks.gaussian import GaussianTask

__all__ = ["LetterTask"]

# Approximate widths in a proportional typeface, where most letters have width 1.
_LETTER_WIDTHS = dict.fromkeys("ijlI", 0.45) | dict.fromkeys("frt", 0.65) | dict.fromkeys("mwMW", 1.5)


class LetterTask(GaussianTask):
    """A hypothesis is the center of each letter of `word`, on a scale where equal spacing is 0, 1, 2, ….

    The prior mean is equal spacing if `proportional` is 0, spacing by letter width if it is 1, and interpolates between
    them. `spread` and `noise` are the standard deviations of the prior and of an utterance. The start is "random" or
    "equal".
    """

    display = "letters"
    caveat = "The spacing that chains reach is the prior's, which is assumed, not measured."

    def __init__(self, word: str, proportional: float, spread: float, noise: float) -> None:
        self.word = word
        self.equal_positions = np.arange(len(word), dtype=float)
        widths = np.array([_LETTER_WIDTHS.get(letter, 1.2 if letter.isupper() else 1.0) for letter in word])
        centers = np.cumsum(widths) - widths / 2 - widths[0] / 2
        super().__init__(
            mean=self.equal_positions
            + proportional * (centers / centers[-1] * self.equal_positions[-1] - self.equal_positions),
            covariance=spread**2 * np.eye(len(word)),
            noise=noise,
            features=[f"{letter} ({index + 1})" for index, letter in enumerate(word)],
            name="letter-spacing",
        )

    @override
    def create_initial_hypotheses(self, start: Any, node_count: int, rng: Generator) -> NDArray:
        if isinstance(start, str):
            random_positions = np.sort(rng.uniform(-0.5, len(self.word) - 0.5, (node_count, len(self.word))))
            start = (
                self.equal_positions
                if match_choice("start", start, ["random", "equal", "rarest"]) == "equal"
                else random_positions
            )
        return super().create_initial_hypotheses(start, node_count, rng)
