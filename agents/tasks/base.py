"""The base class of all tasks: a hypothesis space, a way to produce utterances, and a way to learn from them."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import normalize_choice
from learnscape.agents.rules import Rule

__all__ = ["Task", "UpdateBatch", "UpdateKernel", "concatenate_utterances"]

#: The number of prior samples from which moments are estimated, where a task has no formula for them.
PRIOR_SAMPLE_SIZE = 100_000
#: The start "rarest" is the most extreme of this many prior samples.
RAREST_SAMPLE_SIZE = 1000
#: Hypotheses are stored as numbers if this many prior samples are numeric and have the same shape.
PROTOTYPE_SAMPLE_SIZE = 20


class UpdateBatch(NamedTuple):
    """A block of updates, with a row for each learner. The first rows are the current population.

    Graphs and schedules determine only `teacher_rows`, so one loop over the rows serves them all.

    Attributes:
        hypotheses: The hypothesis of each learner. An update kernel fills the rows of the new learners.
        task_indices: The index of each learner's task.
        teacher_rows: For each learner, the row of its one teacher, or the row of the teacher of each utterance.
    """

    hypotheses: NDArray
    task_indices: NDArray[np.int32]
    teacher_rows: NDArray[np.int32]


#: A function of (hypotheses, task_indices, teacher_rows, start_row, end_row, rng) that fills those rows of an
#: `UpdateBatch`. It returns the number of learners whose data had zero likelihood under every hypothesis.
UpdateKernel = Callable[[NDArray, NDArray, NDArray, int, int, Generator], int]


class Task:
    """A learning problem. A subclass implements `draw`, `speak` and `learn`; the other methods have defaults.

    Attributes:
        name: The name in reports and errors.
        display: The figure for the task: "shares", "numbers", "curves", "letters" or "intervals".
        bottleneck: The number of utterances that a learner receives, unless the world sets it.
        features: The names of the numbers that `describe` computes for a hypothesis. By default they are the `value`
            of a number, each entry of an array, or the `length` of anything else, such as a text.
        bounds: The minimum and maximum of every feature.
        caveat: A sentence that reports print, on which results depend on an assumed prior.
        bayesian: Whether `draw` samples the prior, and `learn` is Bayesian inference with the likelihood of `speak`.
        makes_calls: Whether each update is a call of a language model. An analysis then runs no further updates.
        statistic: What a world reports: the "mean" of each feature or, for a finite task, the "share" of each
            hypothesis.
        groups: For a finite task, optionally the group of each hypothesis.
        utterances: For a finite task, optionally the name of each utterance.
    """

    name = "task"
    display = "numbers"
    bottleneck = 1

    bounds = (-np.inf, np.inf)
    caveat = ""
    bayesian = False
    makes_calls = False
    statistic: Literal["mean", "share"] = "mean"
    groups: tuple[str, ...] | None = None
    utterances: tuple[str, ...] | None = None

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The default names of the features. A subclass may assign its own."""
        if self._has_object_hypotheses:
            return ("length",)
        width = self._prototype[0].size
        return ("value",) if width == 1 else tuple(f"value {index + 1}" for index in range(width))

    def draw(self, n: int, rng: Generator) -> NDArray:
        """Sample from the prior.

        Args:
            n: The number of hypotheses.
            rng: The source of randomness.

        Returns:
            An array or a list of `n` hypotheses. A hypothesis is a number, an array of fixed shape, or any other
            object, such as a text.
        """
        raise NotImplementedError

    def speak(self, hypothesis: Any, n: int, rng: Generator) -> Any:
        """Sample a teacher's utterances.

        Args:
            hypothesis: The teacher's hypothesis.
            n: The number of utterances.
            rng: The source of randomness.

        Returns:
            A sequence of `n` utterances.
        """
        raise NotImplementedError

    def learn(self, utterances: Any, rule: Rule, rng: Generator) -> Any:
        """Infer a new learner's hypothesis.

        Args:
            utterances: What the teachers produced with `speak`.
            rule: How to choose a hypothesis from the posterior.
            rng: The source of randomness.

        Returns:
            The hypothesis that the learner adopts.
        """
        raise NotImplementedError

    def describe(self, hypotheses: NDArray) -> NDArray[np.float64]:
        """Compute the `features` of hypotheses. By default they are a numeric hypothesis itself, or else its length.

        Args:
            hypotheses: An array whose first axis is over learners.

        Returns:
            An array with a row for each hypothesis and a column for each feature.
        """
        if not self._has_object_hypotheses:
            return np.asarray(hypotheses, dtype=float).reshape(len(hypotheses), -1)
        if not all(isinstance(hypothesis, Sized) for hypothesis in hypotheses):
            raise InputError(
                f"The hypotheses of {self.name} are not numbers and have no length. Define features and describe.",
                parameter="task",
            )
        return np.array([[len(hypothesis)] for hypothesis in hypotheses], float)

    def sample_hypotheses(self, count: int, rng: Generator) -> NDArray:
        """Return `count` results of `draw` in their stored form: a numeric array, or else an array of objects."""
        samples = self.draw(count, rng)
        return _create_object_array(samples) if self._has_object_hypotheses else np.asarray(samples)

    def compute_prior_moments(self) -> tuple[NDArray, NDArray]:
        """Return the mean and the variance of each feature under the prior, or NaN if the task is not Bayesian."""
        if not self.bayesian:
            return np.full(len(self.features), np.nan), np.full(len(self.features), np.nan)
        sample = self.describe(self.sample_hypotheses(PRIOR_SAMPLE_SIZE, np.random.default_rng(0)))
        return sample.mean(axis=0), sample.var(axis=0)

    def prepare_task(self) -> "Task":
        """Return the task that worlds and theory use: this one, unless it has an equivalent that is cheaper to run."""
        return self

    # Initial and user-supplied hypotheses

    def sets_all_nodes(self, start: Any) -> bool:
        """Return whether `start` gives every initial hypothesis. None does not, nor does a mapping from nodes."""
        return not (start is None or isinstance(start, Mapping))

    def create_initial_hypotheses(self, start: Any, node_count: int, rng: Generator) -> NDArray:
        """Return `node_count` hypotheses, given a `start` that is one hypothesis, one for each node, or "rarest"."""
        if isinstance(start, str) and normalize_choice(start) == "rarest":
            candidates = self.sample_hypotheses(RAREST_SAMPLE_SIZE, rng)
            first_feature = self.describe(candidates)[:, 0]
            return candidates[[np.abs(first_feature - first_feature.mean()).argmax()] * node_count]
        if self._has_object_hypotheses:
            has_one_per_node = isinstance(start, list | np.ndarray) and len(start) == node_count
            return _create_object_array(start if has_one_per_node else [start] * node_count)
        shape = self._prototype.shape[1:]
        try:
            hypotheses = np.array(start, dtype=float)
        except (TypeError, ValueError):
            hypotheses = np.array(np.nan)
        if hypotheses.shape not in (shape, (node_count, *shape)) or not np.isfinite(hypotheses).all():
            expected = f"a list of {shape[0]} numbers" if shape else "a number"
            raise InputError(
                f"{start!r:.60} is not a hypothesis of {self.name}. Give {expected}, or one for each node."
            )
        return np.broadcast_to(hypotheses, (node_count, *shape)).copy()

    def validate_hypothesis(self, hypothesis: Any, rng: Generator) -> Any:
        """Return a `hypothesis` from a user's code in its stored form, or raise InputError."""
        if self._has_object_hypotheses:
            return hypothesis
        return self.create_initial_hypotheses(hypothesis, 1, rng)[0]

    @cached_property
    def _prototype(self) -> NDArray:
        """A few samples from the prior, which show how hypotheses are stored."""
        samples = self.draw(PROTOTYPE_SAMPLE_SIZE, np.random.default_rng(0))
        try:
            return np.asarray(samples)
        except ValueError:  # sequences of different lengths
            return _create_object_array(samples)

    @cached_property
    def _has_object_hypotheses(self) -> bool:
        return self._prototype.dtype.kind not in "biuf"

    # What a world measures and reports

    @property
    def observation_width(self) -> int:
        """The number of values that `compute_observations` gives for each hypothesis."""
        return len(self.features)

    def compute_observations(self, hypotheses: NDArray) -> NDArray:
        """Return the input of a world's measures for `hypotheses`: their features."""
        return self.describe(hypotheses)

    def build_history_columns(self, hypotheses: NDArray) -> dict[str, ArrayLike]:
        """Return the columns of `history()` for `hypotheses`. `state` is the first feature, or the object itself."""
        columns = dict(zip(self.features, self.describe(hypotheses).T, strict=True))
        if self._has_object_hypotheses:
            return {"state": hypotheses, **columns}
        return {"state": columns.pop(self.features[0]), **columns}

    @property
    def history_states(self) -> tuple[Hashable, ...]:
        """The values of `state` in `history()` that a world also tracks individually, in the order of their colors."""
        return ()

    def get_label(self, hypothesis: Any) -> Any:
        """Return the name of `hypothesis`, or the hypothesis itself if it has none."""
        return hypothesis

    def format_node(self, node: Hashable, hypothesis: Any) -> str:
        """Format `node` for a message, with the name of its `hypothesis` if there is one."""
        return str(node)

    # Comparison with other tasks, and with theory

    def get_likelihood_parameters(self) -> NDArray:
        """Return the numbers that determine the likelihood. They are equal for tasks that share it."""
        return np.empty(0)

    def get_compatibility_key(self) -> object:
        """Return a value that is equal for tasks whose learners can teach each other."""
        return type(self), self.features

    def align_with(self, other: "Task") -> Self:
        """Return this task with its hypotheses and utterances in the order of `other`, if only their order differs."""
        return self

    def is_irreducible(self) -> bool:
        """Return whether a chain of samplers can reach every hypothesis from every other."""
        return True

    # Updates

    @property
    def overrides_kernel(self) -> bool:
        """Whether a subclass overrides `speak` or `learn`, so that the compiled kernel and theory do not apply."""
        task_class = type(self)
        kernel_class: Any = next(base for base in task_class.__mro__ if "build_update_kernel" in vars(base))
        if kernel_class is Task:
            return False
        return task_class.speak is not kernel_class.speak or task_class.learn is not kernel_class.learn

    @classmethod
    def has_compiled_kernel(cls) -> bool:
        """Return whether the class replaces the default kernel, which calls `speak` and `learn`."""
        return any("build_update_kernel" in vars(base) for base in cls.__mro__ if base is not Task)

    @classmethod
    def build_update_kernel(cls, tasks: Sequence[Self], rule: Rule, bottleneck: int) -> UpdateKernel:
        """Return the function that fills an `UpdateBatch` over `tasks`. By default it calls `speak` and `learn`."""
        return partial(_run_python_updates, tasks, rule, bottleneck)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def _run_python_updates(
    tasks: Sequence[Task],
    rule: Rule,
    bottleneck: int,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    end_row: int,
    rng: Generator,
) -> int:
    utterances_per_teacher = bottleneck // teacher_rows.shape[1]
    for row in range(start_row, end_row):
        sequences = [
            tasks[task_indices[teacher_row]].speak(hypotheses[teacher_row], utterances_per_teacher, rng)
            for teacher_row in teacher_rows[row]
        ]
        task = tasks[task_indices[row]]
        hypothesis = task.validate_hypothesis(task.learn(concatenate_utterances(sequences), rule, rng), rng)
        hypotheses[row] = hypothesis
        if hypotheses.dtype.kind in "biu" and not np.array_equal(hypotheses[row], hypothesis):
            raise InputError(
                f"{type(task).__name__}.learn returned {hypothesis}, but draw returns {hypotheses.dtype}, which cannot "
                "store it. Return floats from draw.",
                parameter="task",
            )
    return 0


def concatenate_utterances(sequences: Sequence[Any]) -> Any:
    """Join the `sequences` of utterances from several teachers."""
    return sequences[0] if len(sequences) == 1 else np.concatenate(sequences)


def _create_object_array(values: Sequence[Any] | NDArray) -> NDArray:
    """Return a flat array of `values`. Unlike an array of strings, it does not truncate a longer text."""
    items = values.tolist() if isinstance(values, np.ndarray) else values
    return np.fromiter(items, dtype=object, count=len(items))
