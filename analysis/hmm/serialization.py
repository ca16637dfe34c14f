"""The JSON file format of a hidden Markov model. This module imports pydantic, so it is imported only on use."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from learnscape.agents._base.errors import InputError
from learnscape.analysis.serialization import Document, open_document

__all__ = ["HmmDocument", "open_hmm_document"]

MAX_FILE_BYTES = 500_000_000

Label = str | bool | int | float


class HmmDocument(Document, strict=True):
    """A saved model. The fields are the keys of the file, and those after `format` are the constructor's arguments."""

    kind: Literal["hidden Markov model"]
    format: Literal[1]
    states: list[Label]
    symbols: list[Label]
    initial: list[float]
    transitions: list[list[float]]
    emissions: list[list[float]]
    unseen: dict[str, list[float]] | None = None

    @classmethod
    def from_arguments(cls, **arguments: Any) -> "HmmDocument":
        """Create a document from the `arguments` of `HiddenMarkovModel`, with lists in place of arrays."""
        try:
            return cls(kind="hidden Markov model", format=1, **arguments)
        except ValidationError:
            raise InputError("A model can be saved only if its states and symbols are strings or numbers.") from None

    def get_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of `HiddenMarkovModel`."""
        return self.model_dump(exclude={"kind", "format"})


def open_hmm_document(path: Path) -> AbstractContextManager[HmmDocument]:
    """Open the model file at `path`. An `InputError` in the `with` block is reported as an error in that file."""
    return open_document(path, HmmDocument, description="hidden Markov model", max_bytes=MAX_FILE_BYTES)
