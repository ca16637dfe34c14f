"""Tasks with finitely many hypotheses and utterances.

After the utterances d₁ … dₘ, the posterior is P(h | d) ∝ P(h) ∏ᵢ P(dᵢ | h). If that is zero for every h, the learner
takes the limit of vanishing noise: it keeps the hypotheses under which the fewest utterances are impossible, and
weights them by the other utterances.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from typing_extensions import override

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.probabilities import build_alias_tables, check_probabilities
from learnscape.agents._base.validation import check_integer, format_list, match_choice, normalize_choice
from learnscape.agents.rules import MAP_TIE_TOLERANCE, Rule
from learnscape.agents.tasks.base import Task, UpdateKernel
from learnscape.agents.tasks.finite_kernels import (
    FiniteTables,
    infer_hypothesis,
    run_multinomial_updates,
    run_updates,
    sample_utterances,
)
from learnscape.agents.tasks.posterior_cache import PosteriorCache

__all__ = ["FiniteTask", "require_finite_task"]

#: Sampling the count of one utterance from a multinomial costs as much as sampling this many utterances.
MULTINOMIAL_COST_RATIO = 20
#: exp(-700) is close to the smallest normal float64.
MAX_LOG_RANGE = 700


class FiniteTask(Task):
    """A task with a prior over finitely many hypotheses, and a table of emission probabilities.

    Args:
        prior: The probability of each hypothesis.
        emissions: `emissions[h, d]` is P(utterance d | hypothesis h). With three axes, `emissions[h, meaning, signal]`,
            the meaning is sampled uniformly, and an utterance is the pair (meaning, signal).
        hypotheses: The name of each hypothesis. By default, its index.
        groups: The group of each hypothesis. Collectors and figures then report groups.
        utterances: The name of each utterance. Tasks that name them can share a world in any order of rows and columns.
        bottleneck: The default number of utterances that a learner receives.
        name: The name in reports and errors.
        caveat: A sentence that reports print.

    Raises:
        InputError: `prior` or a row of `emissions` is not a distribution, lengths differ, or a name is repeated.

    Examples:
        >>> task = FiniteTask(prior=[0.4, 0.6], emissions=[[0.8, 0.2], [0.2, 0.8]], hypotheses=["OV", "VO"])
        >>> task.compute_posterior([0, 0, 1]).round(3).tolist()
        [0.727, 0.273]
    """

    display = "shares"
    statistic = "share"
    bayesian = True

    def __init__(
        self,
        prior: ArrayLike,
        emissions: ArrayLike,
        hypotheses: Sequence[Hashable] | None = None,
        *,
        groups: Sequence[str] | None = None,
        utterances: Sequence[str] | None = None,
        bottleneck: int = 1,
        name: str = "task",
        caveat: str = "",
    ) -> None:
        self.prior = check_probabilities("prior", prior, description="It gives the probability of each hypothesis.")
        if self.prior.ndim != 1:
            raise InputError("prior must be a flat list, with one probability for each hypothesis.")
        self.hypotheses = tuple(range(len(self.prior)) if hypotheses is None else hypotheses)
        self.emissions = check_probabilities(
            "emissions", emissions, self.hypotheses, "Each row is P(utterance | hypothesis)."
        )
        if self.emissions.ndim not in (2, 3):
            raise InputError("emissions must have the axes [hypothesis, utterance] or [hypothesis, meaning, signal].")
        self.utterances = None if utterances is None else tuple(utterances)
        self.groups = None if groups is None else tuple(groups)
        for parameter_name, values in (
            ("emissions", self.emissions),
            ("hypotheses", self.hypotheses),
            ("groups", self.groups),
        ):
            if values is not None and len(values) != len(self.prior):
                raise InputError(
                    f"prior has {len(self.prior)} entries but {parameter_name} has {len(values)}. They must match."
                )
        self.features = tuple(str(label) for label in self.hypotheses)
        if len(set(self.features)) < len(self.features):
            duplicate = next(label for index, label in enumerate(self.features) if label in self.features[:index])
            raise InputError(f'hypotheses: "{duplicate}" appears twice. Give each hypothesis its own name.')
        self.bottleneck = check_integer("bottleneck", bottleneck)
        self.name = name
        self.caveat = caveat
        self.prior.flags.writeable = self.emissions.flags.writeable = False  # cached tables depend on them
        self._inference_tables: dict[float, tuple[NDArray, NDArray, int]] = {}  # by exponent

    @cached_property
    def likelihood(self) -> NDArray:
        """P(utterance | hypothesis) as a matrix. A pair (meaning, signal) is column meaning · signal_count + signal."""
        meanings = self.emissions.shape[1] if self.emissions.ndim == 3 else 1
        return self.emissions.reshape(len(self.prior), -1) / meanings

    @property
    def assumed_likelihood(self) -> NDArray:
        """The likelihood that a learner uses for inference. By default it is the true one."""
        return self.likelihood

    def compute_posterior(self, utterances: ArrayLike) -> NDArray:
        """Compute the posterior over hypotheses.

        Args:
            utterances: Indices of utterances, or (meaning, signal) pairs.

        Returns:
            P(hypothesis | utterances) for each hypothesis.

        Raises:
            InputError: An utterance is out of range.
        """
        weights = self._infer_hypothesis(utterances, Rule(), 0.0)[1]
        return weights / weights.sum()

    @override
    def draw(self, n: int, rng: Generator) -> NDArray:
        """Sample the indices of `n` hypotheses from the prior with `rng`."""
        return rng.choice(len(self.prior), n, p=self.prior).astype(np.int32)

    @override
    def speak(self, hypothesis: int, n: int, rng: Generator) -> NDArray:
        """Sample `n` utterances from `hypothesis` with `rng`: indices, or (meaning, signal) pairs."""
        columns = sample_utterances(*self._alias_tables, self.validate_hypothesis(hypothesis, rng), n, rng)
        return columns if self.emissions.ndim == 2 else np.stack(np.divmod(columns, self.emissions.shape[2]), axis=1)

    @override
    def learn(self, utterances: ArrayLike, rule: Rule, rng: Generator) -> int:
        """Return the index that `rule` selects from the posterior after `utterances`, using `rng`."""
        return self._infer_hypothesis(utterances, Rule.parse(rule), rng.random())[0]

    def _infer_hypothesis(self, utterances: ArrayLike, rule: Rule, uniform: float) -> tuple[int, NDArray]:
        utterance_array = np.asarray(utterances)
        shape = self.emissions.shape[1:]
        try:
            columns = (
                np.ravel_multi_index(tuple(utterance_array.reshape(len(utterance_array), len(shape)).T), shape)
                if utterance_array.size
                else utterance_array
            )
        except (TypeError, ValueError):
            expected = f"integers below {shape[0]}" if len(shape) == 1 else f"(meaning, signal) pairs below {shape}"
            raise InputError(f"The utterances of {self.name} are {expected}, not {utterances!r:.60}.") from None
        return infer_hypothesis(
            self._get_inference_tables(rule)[1], _get_tie_ratio(rule), columns.astype(np.int64).ravel(), uniform
        )

    @override
    def describe(self, hypotheses: NDArray) -> NDArray:
        """Return the one-hot encoding of the indices `hypotheses`."""
        return np.equal.outer(hypotheses, np.arange(len(self.prior))).astype(float)

    @override
    def compute_prior_moments(self) -> tuple[NDArray, NDArray]:
        return self.prior, self.prior * (1 - self.prior)

    def get_hypothesis_index(self, hypothesis: Any) -> int:
        """Return the index of `hypothesis`, given as a name or, if no name is a number, as an index."""
        name = str(hypothesis)
        indices = self._indices_by_name
        if name in indices:
            return indices[name]
        if name.isdecimal() and int(name) < len(indices) and not any(label.isdecimal() for label in indices):
            return int(name)
        return indices[match_choice("hypothesis", hypothesis, indices)]

    @override
    def create_initial_hypotheses(self, start: Any, node_count: int, rng: Generator) -> NDArray:
        if isinstance(start, str) and normalize_choice(start) == "rarest" and start not in self._indices_by_name:
            return np.full(node_count, np.where(self.prior > 0, self.prior, np.inf).argmin(), np.int32)
        is_sequence = isinstance(start, list | tuple) or np.ndim(start) > 0
        if not is_sequence or (isinstance(start, tuple) and start in self.hypotheses):
            return np.full(node_count, self.get_hypothesis_index(start), np.int32)
        if len(start) != node_count:
            raise InputError(
                f"start has {len(start)} hypotheses for {node_count} nodes. Give one for all, or one for each."
            )
        names = [str(hypothesis) for hypothesis in start]
        indices = {name: self.get_hypothesis_index(name) for name in set(names)}
        return np.array([indices[name] for name in names], np.int32)

    @override
    def validate_hypothesis(self, hypothesis: Any, rng: Generator) -> int:
        if isinstance(hypothesis, str):
            return self.get_hypothesis_index(hypothesis)
        if isinstance(hypothesis, int | np.integer) and 0 <= hypothesis < len(self.prior):
            return int(hypothesis)
        raise InputError(
            f"{hypothesis!r:.60} is not a hypothesis. Give an index below {len(self.prior)}, or one of the names: "
            f"{format_list(self.features)}."
        )

    @override
    def get_likelihood_parameters(self) -> NDArray:
        return self.emissions

    @property
    def observation_width(self) -> int:
        """One index for each hypothesis."""
        return 1

    def compute_observations(self, hypotheses: NDArray) -> NDArray:
        """Return the indices themselves, which a world counts."""
        return hypotheses

    def build_history_columns(self, hypotheses: NDArray) -> dict[str, ArrayLike]:
        """Return the column `state`, with the name of each of `hypotheses`."""
        import pandas as pd

        return {"state": pd.Index(list(self.hypotheses), tupleize_cols=False).take(hypotheses)}

    @property
    def history_states(self) -> tuple[Hashable, ...]:
        """The hypotheses, unless a world tracks their groups."""
        return () if self.groups else self.hypotheses

    @override
    def get_label(self, hypothesis: int) -> Hashable:
        return self.hypotheses[hypothesis]

    @override
    def format_node(self, node: Hashable, hypothesis: int) -> str:
        return f"{node} ({self.features[hypothesis]})"

    def is_irreducible(self) -> bool:
        """Return whether the hypotheses are connected, where two are adjacent if they share an utterance."""
        from scipy import sparse

        can_produce = self.likelihood[self.prior > 0] > 0
        if can_produce.all(axis=0).any():
            return True
        bipartite = sparse.block_array([[None, sparse.csr_array(can_produce)], [sparse.csr_array(can_produce.T), None]])
        _, component_labels = sparse.csgraph.connected_components(bipartite)
        return len(set(component_labels[: len(can_produce)])) == 1

    @override
    def get_compatibility_key(self) -> object:
        return self.features, self.emissions.shape

    @override
    def align_with(self, other: Task) -> Self:
        if type(self) is not FiniteTask or not isinstance(other, FiniteTask) or self.emissions.ndim > 2:
            return self
        if not self.utterances or not other.utterances:
            return self
        if self.features == other.features and self.utterances == other.utterances:
            return self
        if sorted(self.features) != sorted(other.features) or sorted(self.utterances) != sorted(other.utterances):
            return self
        rows = [self._indices_by_name[name] for name in other.features]
        columns = [self.utterances.index(name) for name in other.utterances]
        return type(self)(
            self.prior[rows],
            self.emissions[np.ix_(rows, columns)],
            other.hypotheses,
            groups=[self.groups[row] for row in rows] if self.groups else None,
            utterances=other.utterances,
            bottleneck=self.bottleneck,
            name=self.name,
            caveat=self.caveat,
        )

    @classmethod
    @override
    def build_update_kernel(cls, tasks: Sequence[Self], rule: Rule, bottleneck: int) -> UpdateKernel:
        for task in tasks:
            task.check_bottleneck(bottleneck)
        task_tables = [(*task._alias_tables, *task._get_inference_tables(rule)) for task in tasks]
        *array_groups, product_limits = zip(*task_tables, strict=True)
        thresholds, aliases, factors, log_factors = (
            np.concatenate(arrays) if len(arrays) > 1 else arrays[0] for arrays in array_groups
        )
        tables = FiniteTables(thresholds, aliases, factors, log_factors, min(product_limits), _get_tie_ratio(rule))
        if bottleneck < MULTINOMIAL_COST_RATIO * tasks[0].likelihood.shape[1]:
            cache_shape = len(tasks), *tasks[0].likelihood.shape, bottleneck
            cache = PosteriorCache(*cache_shape) if PosteriorCache.is_within_limit(*cache_shape) else None
            return partial(run_updates, tables, cache, bottleneck)
        likelihoods = np.array([task.likelihood for task in tasks])
        tail_sums = likelihoods[..., ::-1].cumsum(axis=2)[..., ::-1]
        return partial(run_multinomial_updates, likelihoods / np.where(tail_sums > 0, tail_sums, 1), tables, bottleneck)

    @cached_property
    def _indices_by_name(self) -> Mapping[str, int]:
        return {label: index for index, label in enumerate(self.features)}

    @cached_property
    def _alias_tables(self) -> tuple[NDArray, NDArray]:
        return build_alias_tables(self.likelihood[None])

    def _get_inference_tables(self, rule: Rule) -> tuple[NDArray, NDArray, int]:
        """Return the `factors`, `log_factors` and `max_product_length` of `FiniteTables` for this task."""
        self.check_rule(rule)
        exponent = 1.0 if math.isinf(rule.exponent) else rule.exponent
        if exponent not in self._inference_tables:
            factors = np.ascontiguousarray(np.vstack([self.assumed_likelihood.T, self.prior]))
            with np.errstate(divide="ignore"):
                log_factors = exponent * np.log(factors)
            scaled_logs = log_factors - log_factors.max(axis=1, keepdims=True, initial=-1e300)
            log_ranges = -scaled_logs.min(axis=1, where=np.isfinite(scaled_logs), initial=-1e-9)
            max_product_length = math.floor((MAX_LOG_RANGE - log_ranges[-1]) / log_ranges[:-1].max())
            self._inference_tables[exponent] = np.exp(scaled_logs)[None], log_factors[None], max_product_length
        return self._inference_tables[exponent]

    def check_bottleneck(self, bottleneck: int) -> None:
        """Raise InputError if a learner cannot receive `bottleneck` utterances. By default any number is valid."""

    def check_rule(self, rule: Rule) -> None:
        """Raise InputError if `rule` is the posterior mean, which a finite task does not have."""
        if rule.mean:
            raise InputError(
                f'rule "mean" needs a continuous task. For {self.name} use "sample", "map" or a number.',
                parameter="rule",
            )


def _get_tie_ratio(rule: Rule) -> float:
    """Return the fraction of the maximum weight that ties with it under MAP, or 0 for a rule that samples."""
    return 1 - MAP_TIE_TOLERANCE if math.isinf(rule.exponent) else 0.0


def require_finite_task(task: Task, purpose: str) -> FiniteTask:
    """Return `task` if it is finite, and otherwise raise an InputError that names `purpose`."""
    if not isinstance(task, FiniteTask):
        raise InputError(f"{purpose} needs a finite task, and {task.name} is continuous.", parameter="task")
    return task
