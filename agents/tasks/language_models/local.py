"""A model that runs in this process, from the Hugging Face hub or a directory."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Event
from typing import Any

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.language_models.calls import Reply, Request, import_dependency
from learnscape.agents.tasks.language_models.decoder import Decoder

__all__ = ["LocalBackend"]

#: The files of a model's directory that can affect its replies.
_MODEL_FILE_SUFFIXES = (".safetensors", ".bin", ".json", ".jinja", ".model")


@dataclass(frozen=True)
class LocalBackend:
    """The `Backend` for transformers. Its fields are arguments of `LanguageModelTask`."""

    model: str
    batch_size: int
    device: str
    concurrency = 1

    def get_identity(self) -> dict[str, Any]:
        """Return the model's name and its revision, so that new weights never get the replies of old ones."""
        return {"model": self.model, "revision": _find_revision(self.model)}

    def prepare_calls(self) -> None:
        """Load the model."""
        _load_decoder(self.model, _find_revision(self.model), self.device)

    def generate_replies(self, requests: Sequence[Request], cancellation: Event) -> Iterator[tuple[int, Reply]]:
        """Yield the index and the reply of each of `requests` as it ends, until `cancellation` is set."""
        decoder = _load_decoder(self.model, _find_revision(self.model), self.device)
        if not requests[0].choices:
            yield from decoder.sample_replies(requests, cancellation)
            return
        for index, request in enumerate(requests):
            if not cancellation.is_set():
                yield index, Reply(json.dumps(decoder.score_choices(request, self.batch_size)))


def _find_revision(model: str) -> str:
    """Return the sizes and times of the files in the directory `model`, or else the commit of that name on the hub."""
    if not Path(model).is_dir():
        return _find_commit(model)
    paths = sorted(path for path in Path(model).iterdir() if path.suffix in _MODEL_FILE_SUFFIXES)
    return " ".join(f"{path.name}:{path.stat().st_size}:{path.stat().st_mtime_ns}" for path in paths)


@lru_cache
def _find_commit(model: str) -> str:
    hub = import_dependency("huggingface_hub")
    try:
        return Path(hub.hf_hub_download(model, "config.json")).parent.name
    except (OSError, ValueError) as error:
        raise InputError(
            f'"{model}" is neither a directory nor a model that the Hugging Face hub provides: {error}',
            parameter="model",
            remedy="If it is a server's model, set {base_url}.",
        ) from None


@lru_cache(maxsize=2)  # a majority and a minority
def _load_decoder(model: str, revision: str, device: str) -> Decoder:
    return Decoder(model, None if Path(model).is_dir() else revision, device)
