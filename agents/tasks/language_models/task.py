"""A task whose learners are calls of a language model."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from typing_extensions import override

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, check_number, match_choice
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.base import Task, UpdateKernel
from learnscape.agents.tasks.language_models import defaults
from learnscape.agents.tasks.language_models.calls import Backend, Request
from learnscape.agents.tasks.language_models.choices import check_choices, measure_transitions
from learnscape.agents.tasks.language_models.local import LocalBackend
from learnscape.agents.tasks.language_models.pool import CallPool
from learnscape.agents.tasks.language_models.replies import (
    FailedReply,
    ReplyParser,
    get_transmitted_text,
    warn_of_failures,
)
from learnscape.agents.tasks.language_models.server import ServerBackend
from learnscape.agents.tasks.language_models.updates import INPUT_FIELD, CallKernel, ModelLearner, sample_seeds

__all__ = ["LanguageModelTask"]

MAX_CONCURRENCY = 1000
FAILURE_FEATURE = "failed_reply"


class LanguageModelTask(Task):
    """A task in which each learner is one call of a language model, whose prompt contains its teacher's text.

    A learner's hypothesis is its reply. If that is refused, empty or truncated, the hypothesis is a `FailedReply`, and
    the next learner receives the text that the failed one did. Each reply is cached as it arrives, so a run that is
    repeated with the same seed repeats no call.

    Args:
        model: With `base_url`, the server's name for a model. Otherwise a name on the Hugging Face hub, or a directory.
        prompt: The message to the model, in which "{input}" stands for the teacher's text. Other braces are text.
        choices: The possible replies. A local model's probabilities of them define a finite task, which `exact` can
            solve, and which a world runs with no further calls. A server's reply must be one of them.
        system_prompt: A system message.
        temperature: The divisor of the logits. With 1, replies follow the model's own probabilities.
        max_tokens: The length at which a reply is truncated, and so fails.
        refusal_pattern: A regular expression that is found in a refusal, or "" for none.
        features: A mapping from name to a function of a text, for the collector. The default is its `length` in
            characters or, with `choices`, whether it is each of them.
        cache_path: The SQLite file of replies. By default, calls.sqlite in the user's cache directory for learnscape.
        base_url: The address of a server that speaks OpenAI's chat-completions protocol, which usually ends in /v1.
        api_key_variable: The environment variable that holds the server's key. By default, no key is sent, except
            that OpenAI's own address gets the one in OPENAI_API_KEY.
        concurrency: For a server, the greatest number of calls in progress. The default is 8.
        timeout: For a server, the seconds to wait for each attempt. The default is 120.
        max_retries: For a server, the retries after a rate limit, a timeout or a server error. The default is 6.
        request_options: For a server, further fields of each request, such as `top_p`. A value of None omits a field.
        batch_size: For a local model, the greatest number of replies that are computed together. The default is 32.
        device: For a local model, torch's name for a device. The default is "cpu".

    Attributes:
        has_exact_probabilities: Whether the model is local and has `choices`.
        feature_functions: The function of each feature. A last feature, `failed_reply`, is 1 for a failed reply.

    Raises:
        InputError: An argument is invalid, or it applies only to the other kind of model.

    Examples:
        >>> LanguageModelTask("llama3", "Retell this story: {input}", base_url="http://127.0.0.1:11434/v1")
        <LanguageModelTask llama3>
    """

    makes_calls = True
    _has_object_hypotheses = True

    def __init__(
        self,
        model: str | os.PathLike[str],
        prompt: str,
        *,
        choices: Sequence[str] | None = None,
        system_prompt: str = "",
        temperature: float = defaults.TEMPERATURE,
        max_tokens: int = defaults.MAX_TOKENS,
        refusal_pattern: str = defaults.REFUSAL_PATTERN,
        features: Mapping[str, Callable[[str], float]] | None = None,
        cache_path: str | os.PathLike[str] | None = None,
        base_url: str | None = None,
        api_key_variable: str | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
        max_retries: int | None = None,
        request_options: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        device: str | None = None,
    ) -> None:
        self.name = _check_text("model", os.fspath(model) if isinstance(model, os.PathLike) else model)
        if INPUT_FIELD not in _check_text("prompt", prompt):
            raise InputError(
                f"prompt must contain {INPUT_FIELD}, which stands for the teacher's text.", parameter="prompt"
            )
        server_options = _omit_none(
            api_key_variable=api_key_variable,
            concurrency=concurrency,
            timeout=timeout,
            max_retries=max_retries,
            request_options=request_options,
        )
        local_options = _omit_none(batch_size=batch_size, device=device)
        backend: Backend
        if base_url is None:
            _reject_options(server_options, "applies only to a server.", "Set {base_url}, or omit it.")
            backend = _create_local_backend(self.name, **local_options)
        else:
            _reject_options(local_options, "applies only to a local model.", "Omit it, or omit {base_url}.")
            backend = _create_server_backend(self.name, base_url, **server_options)
        self.choices = () if choices is None else check_choices(choices)
        self.has_exact_probabilities = bool(self.choices) and base_url is None
        if self.has_exact_probabilities:
            _reject_options(_omit_none(features=features), "does not apply to a local model's choices.", "Omit it.")
        temperature = check_number("temperature", temperature, 0, strict=self.has_exact_probabilities)
        self.learner = ModelLearner(
            backend,
            Request(prompt, str(system_prompt), temperature, check_integer("max_tokens", max_tokens)),
            ReplyParser(self.choices, refusal_pattern),
            None if cache_path is None else Path(cache_path).expanduser().absolute(),
        )
        default_features: Mapping[str, Callable[[str], float]] = {choice: choice.__eq__ for choice in self.choices}
        self.feature_functions = dict(features or default_features or {"length": len})
        self.features = (*self.feature_functions, FAILURE_FEATURE)
        if not features:
            self.bounds = (0, 1 if self.choices else np.inf)

    def get_identity(self) -> tuple:
        """Return the JSON values that determine the replies. Limits, the cache and the key are not among them."""
        learner = self.learner
        return learner.backend.get_identity(), learner.template, self.choices, learner.parser.refusal_pattern

    @override
    def prepare_task(self) -> Task:
        """Return this task or, for a local model's choices, the finite task of their probabilities."""
        return self._finite_task if self.has_exact_probabilities else self

    @cached_property
    def _finite_task(self) -> Task:
        return measure_transitions(self.name, self.learner, self.choices)

    @override
    def draw(self, n: int, rng: Generator) -> NDArray:
        """Sample `n` of the choices uniformly with `rng`. A task without choices needs a start instead."""
        if not self.choices:
            raise InputError(
                "A language model's first learners need a text.",
                parameter="start",
                remedy="Set {start} to one text, or to a list with one for each node.",
            )
        return rng.choice(np.array(self.choices, object), n)

    @override
    def create_initial_hypotheses(self, start: Any, node_count: int, rng: Generator) -> NDArray:
        texts = [start] * node_count if isinstance(start, str | FailedReply) or not np.iterable(start) else list(start)
        if len(texts) != node_count:
            raise InputError(
                f"start has {len(texts)} texts for {node_count} nodes. Give one for all, or one for each.",
                parameter="start",
            )
        if isinstance(start, str) and not self.choices and re.fullmatch(r"rarest|\S+\.(txt|md|csv|xlsx)", start):
            raise InputError(
                f'start must be the text that the first learners receive, not "{start}".', parameter="start"
            )
        return np.fromiter((self.validate_hypothesis(text, rng) for text in texts), object, node_count)

    @override
    def validate_hypothesis(self, hypothesis: Any, rng: Generator) -> str | FailedReply:
        if isinstance(hypothesis, FailedReply):
            return hypothesis
        if self.choices:
            return match_choice("choice", hypothesis, self.choices)
        return _check_text("The start or the hypothesis of a language model", hypothesis)

    @override
    def speak(self, hypothesis: str | FailedReply, n: int, rng: Generator) -> list[str]:
        """Return `n` copies of the text that `hypothesis` passes on. `rng` is not used."""
        return [get_transmitted_text(hypothesis)] * n

    @override
    def learn(self, utterances: Sequence[str], rule: Rule, rng: Generator) -> str | FailedReply:
        """Call the model on the texts `utterances`, with a seed from `rng`. `rule` must be "sample"."""
        _check_rule(rule)
        texts = list(map(str, utterances))
        with CallPool() as pool:
            self.learner.submit_texts(pool, 0, texts, sample_seeds(1, rng)[0])
            [(_, reply)] = pool.iterate_replies()
        hypothesis = self.learner.parser.parse_reply(reply, texts[0])
        warn_of_failures([hypothesis])
        return hypothesis

    @classmethod
    @override
    def build_update_kernel(cls, tasks: Sequence[Self], rule: Rule, bottleneck: int) -> UpdateKernel:
        _check_rule(rule)
        return CallKernel([task.learner for task in tasks], bottleneck)

    @override
    def describe(self, hypotheses: NDArray) -> NDArray:
        """Return the features of the text that each of `hypotheses` passes on, and whether its reply failed."""
        rows = [
            [
                *(measure(get_transmitted_text(hypothesis)) for measure in self.feature_functions.values()),
                isinstance(hypothesis, FailedReply),
            ]
            for hypothesis in hypotheses
        ]
        return np.array(rows, float)

    @override
    def build_history_columns(self, hypotheses: NDArray) -> dict[str, ArrayLike]:
        """Return each text as `state`, with its features. A failed reply has neither, and a reason in `failure`."""
        values = self.describe(hypotheses)
        is_failed = values[:, -1] > 0
        values[is_failed] = np.nan
        columns = {} if self.choices else dict(zip(self.feature_functions, values.T, strict=False))
        reasons = [hypothesis.reason if isinstance(hypothesis, FailedReply) else "" for hypothesis in hypotheses]
        return {"state": np.where(is_failed, np.array(None), hypotheses), **columns, "failure": reasons}


def _check_text(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{name} must be a text that is not empty, not {value!r:.60}.")
    return str(value)


def _check_rule(rule: Rule) -> None:
    if Rule.parse(rule) != Rule():
        raise InputError(
            "A language model samples its reply, so no other rule applies.",
            parameter="rule",
            remedy="Omit {rule}, and set {temperature}.",
        )


def _omit_none(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _reject_options(options: Mapping[str, Any], problem: str, remedy: str) -> None:
    if options:
        name = next(iter(options))
        raise InputError(f"{name} {problem}", parameter=name, remedy=remedy)


def _create_local_backend(
    model: str, batch_size: int = defaults.BATCH_SIZE, device: str = defaults.DEVICE
) -> LocalBackend:
    directory = Path(model).expanduser()
    model = str(directory.absolute()) if directory.is_dir() else model
    return LocalBackend(model, check_integer("batch_size", batch_size), _check_text("device", device))


def _create_server_backend(
    model: str,
    base_url: str,
    api_key_variable: str | None = None,
    concurrency: int = defaults.CONCURRENCY,
    timeout: float = defaults.TIMEOUT_SECONDS,
    max_retries: int = defaults.MAX_RETRIES,
    request_options: Mapping[str, Any] | None = None,
) -> ServerBackend:
    try:
        options_text = json.dumps(dict(request_options or {}), sort_keys=True)
    except (TypeError, ValueError):
        raise InputError("request_options must map names to JSON values.", parameter="request_options") from None
    return ServerBackend(
        model,
        str(base_url).strip().rstrip("/"),
        api_key_variable,
        check_integer("concurrency", concurrency, 1, MAX_CONCURRENCY),
        check_number("timeout", timeout, 0, strict=True),
        check_integer("max_retries", max_retries, 0),
        options_text,
    )
