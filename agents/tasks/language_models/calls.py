"""A call of a language model: its request, its reply, and the interface of whatever answers it."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from learnscape.agents._base.errors import InputError

__all__ = [
    "Backend",
    "LanguageModelError",
    "Reply",
    "Request",
    "check_calls_allowed",
    "forbid_calls",
    "import_dependency",
]

_are_calls_forbidden = ContextVar("are_calls_forbidden", default=False)


class LanguageModelError(OSError):
    """A call failed, even after any retries. The replies that had arrived are in the cache."""


class Request(NamedTuple):
    """All that determines a reply, apart from the model.

    Attributes:
        prompt: The user's message.
        system_prompt: The system's message, or "" for none.
        temperature: The divisor of the logits. With 0, the most probable token is taken.
        max_tokens: The limit on the length of the reply.
        seed: The seed for sampling. It keeps learners with the same prompt from sharing one cached reply.
        choices: If there are any, the reply is a JSON list of their log probabilities.
    """

    prompt: str
    system_prompt: str
    temperature: float
    max_tokens: int = 0
    seed: int = 0
    choices: tuple[str, ...] = ()

    @property
    def messages(self) -> list[dict[str, str]]:
        """The conversation, in the form that chat templates and servers take."""
        system_messages = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        return [*system_messages, {"role": "user", "content": self.prompt}]


class Reply(NamedTuple):
    """The text of a model, and why it ended, in the protocol's terms: "stop", "length" or "content_filter"."""

    text: str
    finish_reason: str = "stop"


class Backend(Protocol):
    """A model that answers requests. It is hashable, and holds only its configuration, so it can be pickled."""

    @property
    def batch_size(self) -> int:
        """The greatest number of requests in one batch."""

    @property
    def concurrency(self) -> int:
        """The greatest number of batches in progress."""

    def get_identity(self) -> Mapping[str, Any]:
        """Return what identifies the model in the cache, as JSON values. It contains no secret."""

    def prepare_calls(self) -> None:
        """Load the model or the client, unless it is loaded."""

    def generate_replies(self, requests: Sequence[Request], cancellation: Event) -> Iterator[tuple[int, Reply]]:
        """Yield the index and the reply of each of `requests` as it ends. Once `cancellation` is set, it may stop."""


@contextmanager
def forbid_calls() -> Iterator[None]:
    """Make each request in the block raise LanguageModelError, unless its reply is cached."""
    token = _are_calls_forbidden.set(True)
    try:
        yield
    finally:
        _are_calls_forbidden.reset(token)


def check_calls_allowed() -> None:
    """Raise LanguageModelError inside a block of `forbid_calls`."""
    if _are_calls_forbidden.get():
        raise LanguageModelError("The reply is not in the cache.")


def import_dependency(name: str) -> ModuleType:
    """Import the module `name` of the extra `lm`, or raise an InputError that says how to install it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f'Language models need the package {error.name}. In a clone of learnscape, run: pip install ".[lm]"'
        ) from None
