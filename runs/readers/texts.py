"""Reading the texts that the first learners of a language model receive."""

import unicodedata
from pathlib import Path
from typing import Unpack

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.file_format import FileFormat
from learnscape.runs.readers.files import decode_text, is_workbook, load_file
from learnscape.runs.readers.tables import read_table

__all__ = ["read_texts"]

MAX_FILE_BYTES = 10**7
_TABLE_SUFFIXES = (".csv", ".tsv")


def read_texts(path: Path, **file_format: Unpack[FileFormat]) -> list[str]:
    """Return the column `text` of a workbook, a .csv or a .tsv file at `path`, or else the whole file as one text."""
    upload = load_file(path, MAX_FILE_BYTES)
    if is_workbook(upload.content) or upload.name.casefold().endswith(_TABLE_SUFFIXES):
        texts = read_table(upload, text=["text"], others="dropped", allow_missing=False, **file_format)["text"].tolist()
    else:
        texts = [decode_text(upload.name, upload.content, file_format.get("encoding"))]
    texts = list(map(_normalize_text, texts))
    if not all(texts):
        raise InputError(f"{upload.name} contains no text.")
    return texts


def _normalize_text(text: str) -> str:
    """Remove the invisible differences that editors make, each of which would give a model other tokens."""
    return unicodedata.normalize("NFC", "\n".join(map(str.rstrip, text.splitlines())).strip())
