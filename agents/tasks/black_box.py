"""Tasks whose learner is any regressor or function. A chain of such learners reveals their inductive bias."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from typing_extensions import override

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, check_number
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.curves import X_GRID, CurveTask

__all__ = ["Regressor", "RegressorTask", "ReproductionTask"]


@runtime_checkable
class Regressor(Protocol):
    """An estimator with scikit-learn's interface."""

    fit: Callable[..., Any]
    predict: Callable[..., Any]


class RegressorTask(CurveTask):
    """A task in which each learner is a new copy of a regressor, fitted to noisy points on its teacher's curve.

    Args:
        regressor: An unfitted scikit-learn regressor.
        noise: The standard deviation of the noise on y.
        bottleneck: The default number of (x, y) pairs that a learner receives.

    Raises:
        InputError: `noise` is negative, or `bottleneck` is not a positive integer.
    """

    def __init__(self, regressor: Any, *, noise: float = 0.05, bottleneck: int = 10) -> None:
        self.regressor = regressor
        self.name = type(regressor).__name__
        self.noise = check_number("noise", noise, 0)
        self.bottleneck = check_integer("bottleneck", bottleneck)
        parameters = regressor.get_params()
        self._unseeded_parameters = [
            name for name in parameters if name.endswith("random_state") and parameters[name] is None
        ]

    @override
    def draw(self, n: int, rng: Generator) -> NDArray:
        """Sample `n` curves of independent uniform values with `rng`."""
        return rng.random((n, len(X_GRID)))

    @override
    def speak(self, hypothesis: NDArray, n: int, rng: Generator) -> NDArray:
        """Sample `n` noisy points (x, y) on the curve `hypothesis` with `rng`."""
        indices = rng.choice(len(X_GRID), n, replace=n > len(X_GRID))
        return np.column_stack([X_GRID[indices], hypothesis[indices] + rng.normal(0, self.noise, n)])

    @override
    def learn(self, utterances: NDArray, rule: Rule, rng: Generator) -> NDArray:
        """Fit a new regressor to `utterances`, seeded by `rng`, and return its curve. `rule` does not apply."""
        from sklearn.base import clone

        regressor_copy = clone(self.regressor).set_params(
            **{name: int(rng.integers(2**31)) for name in self._unseeded_parameters}
        )
        curve = np.ravel(regressor_copy.fit(utterances[:, :1], utterances[:, 1]).predict(X_GRID[:, None]))
        if not np.all(np.abs(curve) < 1e100):
            raise InputError(
                f"The chain of {self.name} has diverged. Regularize the regressor, or increase bottleneck."
            )
        return curve


class ReproductionTask(Task):
    """A task in which each learner is a function call, and its hypothesis is the data that it returns.

    A learner receives all of its teacher's data or, if the world has a bottleneck, a random sample of the items.

    Args:
        function: Maps the received data to new data. If it has a parameter `rng`, it is given the generator.
        start: The data that the first learners receive.
        features: A mapping from name to a function of the data. The default is the mean (`value`) and standard
            deviation (`scatter`) of numbers, and the `length` of anything else.

    Raises:
        InputError: `start` is None.
    """

    bottleneck = 0

    def __init__(
        self, function: Callable[..., Any], start: Any, features: Mapping[str, Callable[[Any], float]] | None = None
    ) -> None:
        if start is None:
            raise InputError("A function as the task needs start: the data that the first learners receive.")
        self.function = function
        self.start = start
        self.name = getattr(function, "__name__", "function")
        try:
            is_numeric = np.asarray(start).dtype.kind in "biuf"
        except ValueError:  # sequences of different lengths
            is_numeric = False
        default_features: dict[str, Callable] = {"value": np.mean, "scatter": np.std} if is_numeric else {"length": len}
        self._feature_functions = dict(features or default_features)
        self.features = tuple(self._feature_functions)
        self._takes_rng = "rng" in inspect.signature(function).parameters

    @override
    def draw(self, n: int, rng: Generator) -> NDArray:
        """Return `n` references to the start. `rng` is not used."""
        return self.create_initial_hypotheses(self.start, n, rng)

    def sets_all_nodes(self, start: Any) -> bool:
        """Return True, because any value is data for the first learners, even a mapping."""
        return True

    @override
    def create_initial_hypotheses(self, start: Any, node_count: int, rng: Generator) -> NDArray:
        if start is None or (isinstance(start, str) and start == "rarest"):
            start = self.start
        return np.fromiter((start for _ in range(node_count)), dtype=object, count=node_count)

    @override
    def validate_hypothesis(self, hypothesis: Any, rng: Generator) -> Any:
        return hypothesis

    @override
    def speak(self, hypothesis: Any, n: int, rng: Generator) -> Any:
        """Sample `n` items of `hypothesis` with `rng`, or return a copy of it if `n` is 0."""
        if not n:
            return copy.deepcopy(hypothesis)  # the learner may modify its input
        items = np.array(list(hypothesis) if isinstance(hypothesis, str) else hypothesis, ndmin=1)
        return rng.choice(items, n, replace=n > len(items))

    @override
    def learn(self, utterances: Any, rule: Rule, rng: Generator) -> Any:
        """Call the function on `utterances`, with `rng` if it accepts it. `rule` does not apply."""
        output = self.function(utterances, rng=rng) if self._takes_rng else self.function(utterances)
        if output is None:
            raise InputError(f"{self.name} returned None. It must return the data for the next learner.")
        return output

    @override
    def build_history_columns(self, hypotheses: NDArray) -> dict[str, ArrayLike]:
        """Return the first feature of `hypotheses` as `state`, and then the others."""
        columns = dict(zip(self.features, self.describe(hypotheses).T, strict=True))
        return {"state": columns.pop(self.features[0]), **columns}

    @override
    def describe(self, hypotheses: NDArray) -> NDArray:
        """Apply each feature's function to each of `hypotheses`."""
        return np.array(
            [[measure(data) for measure in self._feature_functions.values()] for data in hypotheses], dtype=float
        )
