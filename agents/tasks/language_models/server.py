"""A model behind a server that speaks OpenAI's chat-completions protocol."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.language_models.calls import LanguageModelError, Reply, Request, import_dependency

__all__ = ["ServerBackend"]

OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"
MAX_ERROR_LENGTH = 400
_OPENAI_URL_PATTERN = re.compile(r"https://api\.openai\.com(:443)?(/.*)?", re.IGNORECASE)
_LOOPBACK_HOST_PATTERN = re.compile(r"localhost|::1|127(\.\d+){3}")
#: The client adds other headers from OpenAI's environment variables, which are not for other servers.
_NEUTRAL_HEADER_NAMES = ("Accept", "Content-Type", "User-Agent")


@dataclass(frozen=True)
class ServerBackend:
    """The `Backend` for a server. Its fields are arguments of `LanguageModelTask`, with `request_options` as JSON."""

    model: str
    base_url: str
    api_key_variable: str | None
    concurrency: int
    timeout: float
    max_retries: int
    request_options: str
    batch_size = 1

    def __post_init__(self) -> None:
        # Neither message repeats its value, which may be a key.
        if not re.fullmatch(r"https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#]*)?", self.base_url):
            raise InputError(
                "base_url must be an address such as http://127.0.0.1:11434/v1, with no user name, password or query.",
                parameter="base_url",
                remedy="Put a key in an environment variable, and name that with {api_key_variable}.",
            )
        variable = self.api_key_variable
        if variable is not None and variable not in os.environ and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
            raise InputError(
                "api_key_variable must be the name of an environment variable, such as MY_API_KEY, and not the key.",
                parameter="api_key_variable",
            )

    @property
    def is_openai(self) -> bool:
        """Whether `base_url` is OpenAI's own address."""
        return bool(_OPENAI_URL_PATTERN.fullmatch(self.base_url))

    @property
    def key_variable(self) -> str | None:
        """The environment variable whose key is sent, or None if no key is."""
        return self.api_key_variable or (OPENAI_KEY_VARIABLE if self.is_openai else None)

    def get_identity(self) -> dict[str, Any]:
        """Return the model's name, its address and the further fields of its requests."""
        return {"model": self.model, "base_url": self.base_url, "options": json.loads(self.request_options)}

    def prepare_calls(self) -> None:
        """Read the key, and create the client."""
        _create_client(self, self._read_key(), os.getpid())

    def generate_replies(self, requests: Sequence[Request], cancellation: Event) -> Iterator[tuple[int, Reply]]:
        """Yield the index and the reply of each of `requests`. A request that was sent ignores `cancellation`."""
        return enumerate(map(self._request_reply, requests))

    def _read_key(self) -> str:
        if self.key_variable is None:
            return ""
        key = os.environ.get(self.key_variable, "").strip()
        if not re.fullmatch(r"[!-~]+", key):
            problem = "has a space or a character that is not ASCII" if key else "is not set"
            raise InputError(
                f"The environment variable {self.key_variable}, for the key of {self.base_url}, {problem}."
            )
        return key

    def _request_reply(self, request: Request) -> Reply:
        import openai

        key = self._read_key()
        client = _create_client(self, key, os.getpid())
        headers: dict[str, Any] = {}
        if not self.is_openai:
            headers = {name: openai.Omit() for name in client.default_headers if name not in _NEUTRAL_HEADER_NAMES}
        headers["Authorization"] = f"Bearer {key}" if key else openai.Omit()
        # OpenAI's recent models refuse max_tokens, and some other servers ignore its successor.
        limit_name = "max_completion_tokens" if self.is_openai else "max_tokens"
        options = {"temperature": request.temperature, "seed": request.seed, limit_name: request.max_tokens}
        options |= json.loads(self.request_options)
        try:
            completion = client.chat.completions.create(
                model=self.model,
                messages=request.messages,
                extra_body={name: value for name, value in options.items() if value is not None},
                extra_headers=headers,
            )
            return _parse_completion(completion)
        except openai.APIError as error:
            if error.code == "content_filter":
                return Reply("", "content_filter")
            problem = f"{error} {error.__cause__ or ''}"
            if isinstance(error, openai.AuthenticationError) and not key:
                problem = f"No key was sent, because api_key_variable is not set. {problem}"
        except (AttributeError, IndexError, TypeError, ValueError):
            problem = "Its response is not a chat completion. Most base URLs end in /v1."
        # A server may repeat the key. Raising outside the handler also drops the exception that has the headers.
        problem = " ".join((problem.replace(key, "[key]") if key else problem).split())
        printable_problem = "".join(filter(str.isprintable, problem))[:MAX_ERROR_LENGTH]
        raise LanguageModelError(
            f"A call of {self.model} at {self.base_url} failed. {printable_problem}\n"
            "The replies so far are cached, so the run continues if it is repeated with the same seed."
        )


def _parse_completion(completion: Any) -> Reply:
    """Extract the reply. The client does not validate a response, so another structure raises an exception here."""
    choice = completion.choices[0]
    if choice.message.refusal:
        return Reply(str(choice.message.refusal), "content_filter")
    return Reply((choice.message.content or "").strip(), str(choice.finish_reason or "stop"))


@lru_cache(maxsize=8)
def _create_client(backend: ServerBackend, key: str, process_id: int) -> Any:
    """Create a client that retries rate limits, timeouts and server errors, and that connects only to its address.

    Each `process_id` has its own, because a forked worker must not share its parent's connections.
    """
    openai = import_dependency("openai")
    is_loopback = _LOOPBACK_HOST_PATTERN.fullmatch(urlsplit(backend.base_url).hostname or "")
    client = openai.OpenAI(
        base_url=backend.base_url,
        api_key=key or "none",  # otherwise the client reads OPENAI_API_KEY
        timeout=backend.timeout,
        max_retries=backend.max_retries,
        http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_loopback),
    )
    _ = client.chat.completions  # imports its modules before threads compete to
    return client
