"""The catalogue of tasks. Each factory is also available by name, with parameters: "two-languages(prior=0.4)"."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import build_from_spec, check_integer, check_number, normalize_choice
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.black_box import Regressor, RegressorTask, ReproductionTask
from learnscape.agents.tasks.concepts import ConceptTask
from learnscape.agents.tasks.finite import FiniteTask
from learnscape.agents.tasks.function_learning import FunctionLearningTask
from learnscape.agents.tasks.gaussian import MAX_SCALE, MIN_SCALE, GaussianTask
from learnscape.agents.tasks.letters import LetterTask
from learnscape.agents.tasks.lines import LineTask
from learnscape.agents.tasks.proportions import ProportionTask

#: A task, its spec, a scikit-learn regressor, or a function from received data to produced data.
TaskLike: TypeAlias = Task | str | Regressor | Callable[..., Any]
TaskFactory = TypeVar("TaskFactory", bound=Callable[..., Task])

#: The registered task factories, by name.
TASKS: dict[str, Callable[..., Task]] = {}
MAX_WORD_COUNT = 5000
MAX_POINT_COUNT = 1000
#: A smaller parameter of a Dirichlet prior would be lost to rounding when a count is added to it.
MIN_CONCENTRATION = 1e-12
#: A mean may be this many spreads from zero. Further out, floats could not represent the differences between samples.
MAX_MEAN_IN_SPREADS = 1e12

# Occurrences per million words of English, from wordfreq 3.1 (Robyn Speer; data under CC BY-SA 4.0).
_DEFAULT_WORD_FREQUENCIES = {
    "big": 468,
    "bad": 339,
    "bit": 234,
    "hit": 234,
    "cut": 174,
    "hot": 145,
    "bag": 62,
    "cat": 60,
    "map": 58,
    "hat": 34,
    "cap": 32,
    "bat": 20,
}


def catalogued(factory: TaskFactory) -> TaskFactory:
    """Register a task factory under its name, with hyphens for underscores. Use it as a decorator.

    Args:
        factory: A function that returns a `Task`.

    Returns:
        `factory`, unchanged.
    """
    TASKS[factory.__name__.replace("_", "-")] = factory
    _build_cached_task.cache_clear()
    return factory


def resolve_task(task: TaskLike, start: Any = None) -> Task:
    """Convert a spec, a scikit-learn regressor or a function to a task. `start` is a function's first input."""
    if isinstance(task, Task):
        return task
    if isinstance(task, str):
        return _build_named_task(task)
    if isinstance(task, type):
        raise InputError(f"task is the class {task.__name__}. Give an instance of it: {task.__name__}(...).")
    if isinstance(task, Regressor):
        return RegressorTask(task)
    if callable(task):
        if task in TASKS.values():
            return task()
        return ReproductionTask(task, start)
    raise InputError(f"task must be a Task, the name of one, a scikit-learn regressor or a function, not {task!r:.60}.")


@lru_cache(maxsize=16)  # the runs of a sweep share a task and its tables
def _build_cached_task(spec: str) -> Task:
    return build_from_spec("task", spec, TASKS)


def _build_named_task(spec: str) -> Task:
    """Build the task of `spec`. A user's factory is called every time, because what it uses may have been edited."""
    factory = TASKS.get(normalize_choice(spec.partition("(")[0]))
    if factory is not None and factory.__module__ == __name__:
        return _build_cached_task(spec)
    return build_from_spec("task", spec, TASKS)


@catalogued
def two_languages(prior: float = 0.6, ambiguity: float = 0.3, error: float = 0.05) -> FiniteTask:
    """Create a task of two languages, "first" and "second".

    An utterance is 0 or 1, which indicates a language, or 2, which is ambiguous.

    Args:
        prior: The prior probability of the first language.
        ambiguity: The probability that an utterance is ambiguous.
        error: The probability that an unambiguous utterance indicates the other language.

    Returns:
        The task.

    Raises:
        InputError: A parameter is outside [0, 1].

    References:
        Griffiths and Kalish (2007), "Language evolution by iterated learning with Bayesian agents".
    """
    prior = check_number("prior", prior, 0, 1)
    ambiguity = check_number("ambiguity", ambiguity, 0, 1)
    emissions = np.column_stack([(1 - ambiguity) * _compute_noisy_emissions(np.arange(2), 2, error), [ambiguity] * 2])
    return FiniteTask([prior, 1 - prior], emissions, ["first", "second"], name="two-languages")


@catalogued
def telephone(words: Mapping[str, float] | Sequence[str] | None = None, confusion: float = 0.1) -> FiniteTask:
    """Create the telephone game: a hypothesis is a word, which may be heard as a similar one.

    Args:
        words: A mapping from word to frequency, which is the prior, or a list of words. The default has 12 words.
        confusion: A word is heard as another with probability proportional to confusion^(edit distance).

    Returns:
        The task.

    Raises:
        InputError: There are fewer than 2 or more than 5,000 words, or a frequency is not positive.
    """
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    if not isinstance(words, Mapping | list | tuple | None):
        raise InputError(f"words must be a list of words, or map each word to its frequency, not {words!r:.60}.")
    if words is None:
        words = _DEFAULT_WORD_FREQUENCIES
    if not all(isinstance(word, str | int) for word in words):
        raise InputError(f"words must contain only text, not {words!r:.60}.", parameter="words")
    counts = words if isinstance(words, Mapping) else Counter(words)
    check_integer("The number of words", len(counts), 2, MAX_WORD_COUNT)
    frequencies = np.array(
        [
            check_number(f'words: the frequency of "{word}"', count, 0, MAX_SCALE, strict=True)
            for word, count in counts.items()
        ]
    )
    names = [str(word) for word in counts]
    similarity = check_number("confusion", confusion, 0, 1) ** cdist(names, names, scorer=Levenshtein.distance)
    return FiniteTask(frequencies / frequencies.sum(), similarity / similarity.sum(1)[:, None], names, name="telephone")


@catalogued
def concepts(size: int = 10, labelled: bool = False, error: float = 0.05) -> ConceptTask:
    """Create a concept-learning task, whose hypotheses are the intervals within 1 … `size`.

    Args:
        size: The number of objects, at most 200.
        labelled: Whether a teacher labels random objects. Otherwise it gives examples from its interval.
        error: The probability that a label is wrong.

    Returns:
        The task.

    Raises:
        InputError: A parameter is out of range.
    """
    if not isinstance(labelled, bool):
        raise InputError(f"labelled must be True or False, not {labelled!r}.")
    return ConceptTask(check_integer("size", size, 1, 200), labelled, check_number("error", error, 0, 1))


@catalogued
def compositionality(alpha: float = 0.5, error: float = 0.05) -> FiniteTask:
    """Create a task whose hypotheses are languages from two-bit meanings to two-bit signals.

    The 4 compositional languages keep or flip each bit. The 256 holistic languages are all possible mappings.

    Args:
        alpha: The total prior probability of the compositional languages.
        error: The probability that a teacher produces another signal than its language's.

    Returns:
        The task.

    Raises:
        InputError: A parameter is outside [0, 1].

    References:
        Griffiths and Kalish (2007), "Language evolution by iterated learning with Bayesian agents".
    """
    alpha = check_number("alpha", alpha, 0, 1)
    mappings = np.vstack([np.bitwise_xor.outer(range(4), range(4)), _enumerate_mappings()])
    groups = ["compositional"] * 4 + ["holistic"] * 256
    return FiniteTask(
        prior=[alpha / 4] * 4 + [(1 - alpha) / 256] * 256,
        emissions=_compute_noisy_emissions(mappings, 4, error),
        hypotheses=[
            " ".join([group, *(f"{signal:02b}" for signal in row)]) for group, row in zip(groups, mappings, strict=True)
        ],
        groups=groups,
        bottleneck=3,
        name="compositionality",
    )


@catalogued
def regularity(alpha: float = 1.0, error: float = 0.05) -> FiniteTask:
    """Create a task whose hypotheses assign four meanings to the classes w, x, y and z.

    Args:
        alpha: The prior is ∝ ∏ⱼ Γ(nⱼ + alpha), where class j has nⱼ meanings. A small value favors a single class.
        error: The probability that a teacher produces another class than its language's.

    Returns:
        The task, whose groups are the patterns of class sizes, from "aaaa" to "abcd".

    Raises:
        InputError: `alpha` is not positive, or `error` is outside [0, 1].

    References:
        Kirby, Dowman and Griffiths (2007), "Innateness and culture in the evolution of language".
    """
    mappings = _enumerate_mappings()
    class_sizes = (mappings[:, :, None] == np.arange(4)).sum(axis=1)
    rising_factorials = np.cumprod(
        [1, *(check_number("alpha", alpha, 0, 10**9, strict=True) + np.arange(4))]
    )  # Γ(n + α) / Γ(α)
    weights = rising_factorials[class_sizes].prod(axis=1)
    return FiniteTask(
        prior=weights / weights.sum(),
        emissions=_compute_noisy_emissions(mappings, 4, error),
        hypotheses=["".join("wxyz"[signal] for signal in row) for row in mappings],
        groups=[
            "".join(letter * count for letter, count in zip("abcd", sorted(row, reverse=True), strict=True))
            for row in class_sizes
        ],
        bottleneck=3,
        name="regularity",
    )


@catalogued
def proportions(a: float = 1.0, b: float | None = None, variants: int = 2) -> ProportionTask:
    """Create a task of learning how often each variant is used, with the prior Dirichlet(a, b, b, …).

    Args:
        a: The prior's parameter for the first variant.
        b: The prior's parameter for each other variant. By default it equals `a`.
        variants: The number of variants. With two, the prior is Beta(a, b).

    Returns:
        The task.

    Raises:
        InputError: `a` or `b` is not positive, or `variants` is outside [2, 1000].

    References:
        Reali and Griffiths (2009), "The evolution of frequency distributions".
    """
    a = check_number("a", a, MIN_CONCENTRATION, MAX_SCALE)
    b = a if b is None else check_number("b", b, MIN_CONCENTRATION, MAX_SCALE)
    return ProportionTask([a] + [b] * (check_integer("variants", variants, 2, 1000) - 1))


@catalogued
def magnitudes(mean: float = 0.0, spread: float = 1.0, noise: float = 0.5) -> GaussianTask:
    """Create a task of reproducing a number from noisy observations.

    Args:
        mean: The mean of the Gaussian prior.
        spread: The standard deviation of the prior.
        noise: The standard deviation of an observation.

    Returns:
        The task.

    Raises:
        InputError: `spread` or `noise` is not positive.
    """
    spread = _check_spread(spread)
    max_mean = MAX_MEAN_IN_SPREADS * spread
    mean = check_number(f"With a spread of {spread:g}, mean", mean, -max_mean, max_mean)
    return GaussianTask(mean, spread**2, noise, features=["value"], name="magnitudes")


@catalogued
def lines(x: Sequence[float] = (0, 0.5, 1), spread: float = 1.0, noise: float = 0.5) -> LineTask:
    """Create a task of learning a straight line from noisy values.

    Args:
        x: The points at which each utterance gives a value.
        spread: The prior standard deviation of the intercept and of the slope. Their prior means are 0.
        noise: The standard deviation of each value.

    Returns:
        The task.

    Raises:
        InputError: `spread` or `noise` is not positive.
    """
    points = list(x) if isinstance(x, list | tuple | range | np.ndarray) else [x]
    check_integer("The length of x", len(points), 1, MAX_POINT_COUNT)
    return LineTask(
        [check_number("Each x", point, -MAX_SCALE, MAX_SCALE) for point in points], _check_spread(spread), noise
    )


@catalogued
def functions(prior: Sequence[float] = (0.8, 0.1, 0.05, 0.05), memory: int = 3, noise: float = 0.3) -> Task:
    """Create a task of learning a function from (x, y) pairs.

    Args:
        prior: The prior probabilities of the families positive linear, negative linear, quadratic and wiggly.
        memory: The number of pairs that a learner remembers.
        noise: The standard deviation of y, whose range is 0 to 1.

    Returns:
        The task.

    Raises:
        InputError: `prior` is not a distribution over the four families, or another parameter is out of range.

    References:
        Kalish, Griffiths and Lewandowsky (2007), "Iterated learning: intergenerational knowledge transmission reveals
        inductive biases".
    """
    return FunctionLearningTask(prior, noise, memory)


@catalogued
def letter_spacing(word: str = "Hamlet", proportional: float = 0.0, spread: float = 0.15, noise: float = 0.1) -> Task:
    """Create Suchow's task of reproducing the positions of a word's letters.

    Args:
        word: A word of 2 to 100 letters.
        proportional: From 0, where the prior expects equal spacing, to 1, where it expects spacing by letter width.
        spread: The prior standard deviation of a position, as a fraction of the mean spacing.
        noise: The standard deviation of an observed position, in the same unit.

    Returns:
        The task.

    Raises:
        InputError: A parameter is out of range.
    """
    if not isinstance(word, str | int):
        raise InputError(f"word must be text, not {word!r:.60}.", parameter="word")
    check_integer("The length of word", len(str(word)), 2, 100)
    return LetterTask(str(word), check_number("proportional", proportional, 0, 1), _check_spread(spread), noise)


def _check_spread(spread: float) -> float:
    return check_number("spread", spread, MIN_SCALE, MAX_SCALE)


def _enumerate_mappings() -> NDArray:
    return np.array(list(itertools.product(range(4), repeat=4)))


def _compute_noisy_emissions(intended_signals: NDArray, signal_count: int, error: float) -> NDArray:
    """Return P(signal | intended signal), where an error is uniform over the other signals."""
    error = check_number("error", error, 0, 1)
    return np.where(intended_signals[..., None] == np.arange(signal_count), 1 - error, error / (signal_count - 1))
