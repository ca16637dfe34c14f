"""Saved models: JSON documents with a `format` version. pydantic validates every field, and loading runs no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from learnscape.agents._base.atomic_write import write_atomically
from learnscape.agents._base.errors import InputError

__all__ = ["Document", "open_document"]

#: An error names at most this many levels of a nested field.
MAX_FIELD_PATH_LENGTH = 4


class Document(BaseModel):
    """The schema of a file, or of a part of one. Unknown fields and non-finite numbers are invalid."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def write_json(self, path: Path) -> None:
        """Write the document to `path` atomically, omitting the fields that have their default values."""
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(self.model_dump_json(exclude_defaults=True) + "\n", encoding="utf-8")


DocumentT = TypeVar("DocumentT", bound=Document)


@contextmanager
def open_document(
    path: Path, document_class: type[DocumentT], *, description: str, max_bytes: int
) -> Iterator[DocumentT]:
    """Read and validate a JSON file, and yield the document to a block that builds a model from it.

    Args:
        path: The file to read.
        document_class: The schema of the file.
        description: What the file should contain, such as "hidden Markov model", for errors.
        max_bytes: The largest accepted file size.

    Raises:
        InputError: The file is too large or violates the schema, or the block raised an `InputError`. The message
            names the file.
        OSError: The file cannot be read.
    """
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path.name} is larger than {max_bytes // 10**6} MB, the limit for a {description}.")
    try:
        yield _parse_document(path.read_bytes(), document_class)
    except InputError as error:
        reason = error.message.rstrip(".")
        raise InputError(f"{path.name} is not a {description} that learnscape can read: {reason}.") from None


def _parse_document(content: bytes, document_class: type[DocumentT]) -> DocumentT:
    try:
        return document_class.model_validate_json(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        raise InputError(str(error)) from None
    except ValidationError as error:
        newest_version = max(get_args(document_class.model_fields["format"].annotation))
        raise InputError(_format_primary_violation(error, newest_version)) from None


def _format_primary_violation(error: ValidationError, newest_version: int) -> str:
    """Describe one schema violation. A wrong `kind`, and then a wrong `format`, comes first: it causes the others."""
    violation = min(error.errors(), key=lambda details: (details["loc"] != ("kind",), details["loc"] != ("format",)))
    value = violation["input"]
    if violation["loc"] == ("format",) and isinstance(value, int) and value > newest_version:
        return f"its format is {value}, so it needs a newer release"
    field_path = ".".join(map(str, violation["loc"][:MAX_FIELD_PATH_LENGTH]))
    return f"{field_path or 'its text'}: {violation['msg']}"
