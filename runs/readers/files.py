"""Locating, loading, decompressing and decoding a user's file."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Container
from pathlib import Path
from typing import IO, Any, NamedTuple

import chardet

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list, normalize_choice
from learnscape.runs.readers.notes import add_reader_note

__all__ = ["Source", "Upload", "decode_text", "get_file_name", "is_file_path", "is_workbook", "load_file"]

WESTERN_ENCODING = "Windows-1252"
#: Unrestricted detection confuses these with rarely used encodings.
DETECTED_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("gb18030", "big5", "cp932", "cp949"),
)
#: A few accented letters suit several encodings. They are Western unless this many distinct words have them,
#: or that reading is garbled. Even then, another encoding must beat Windows-1252 by a factor in confidence.
MIN_ACCENTED_WORD_COUNT = 20
MIN_CONFIDENCE_RATIO = 1.5
#: Other scripts in Windows-1252: a word of accented letters alone, three in a row, or a symbol between letters.
_GARBLED_PATTERN = re.compile(
    r"(?<![A-Za-z])[À-ÿ]{2}(?![A-Za-z])|[^\0-\x7f]{3}|[A-Za-zÀ-ÿ][£¥³¹¿¼¾¯][A-Za-zÀ-ÿ]|Ÿ|\ufffd"
)

#: Maps the pattern of a file's first bytes to the function that opens it.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_COMPRESSION_SUFFIX_PATTERN = re.compile(r"\.(gz|gzip|bz2|xz)\Z", re.IGNORECASE)
_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
#: Every .xlsx, .xlsm, .xlsb or .ods archive has one of these members.
_WORKBOOK_MEMBERS = frozenset({"[Content_Types].xml", "content.xml"})
_UNSUPPORTED_FORMATS = {
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"7z\xbc\xaf": "7-Zip",
    b"Rar!\x1a": "RAR",
    b"PAR1\x15": "Parquet",
    b"ARROW1\0": "Feather",
    b"$FL2@": "SPSS",
    b"<stata_dta>": "Stata",
    b"SQLite format 3\0": "SQLite",
    b"\x89HDF": "HDF5",
}
_NON_ASCII_WORD_PATTERN = re.compile(r"(?<![A-Za-z])[A-Za-z]*+[^\0-\x7f][^\0-@\[-`{-\x7f]{0,40}")


class Upload(NamedTuple):
    """A file that is already in memory.

    Attributes:
        name: The file name. Its extension selects the format, and errors quote it.
        content: The bytes of the file.
    """

    name: str
    content: bytes


Source = str | Path | Upload


def is_file_path(text: str, registry: Container[str], base_directory: Path = Path()) -> bool:
    """Return whether `text` is a path relative to `base_directory`, as opposed to a spec for `registry`."""
    name, parenthesis, arguments = text.partition("(")
    if parenthesis and re.search(r"\)[^()]*\.\w+\Z", arguments):  # a spec ends at its parenthesis
        return True
    if normalize_choice(name) in registry:
        return False
    return any(character in name for character in "/\\.") or (base_directory / text).is_file()


def get_file_name(source: Source) -> str:
    """Return the name of `source`, without a directory."""
    return Path(source.name if isinstance(source, Upload) else source).name


def load_file(source: Source, max_bytes: int) -> Upload:
    """Load `source` into memory, decompressed and named without a suffix such as ".gz".

    Raises:
        InputError: The file is damaged, is in an unsupported format, or holds more than `max_bytes`.
    """
    if not isinstance(source, Upload):
        with Path(source).open("rb") as file:
            source = Upload(get_file_name(source), file.read(max_bytes + 1))
    _check_size(source, max_bytes)
    try:
        source = _decompress_upload(source, max_bytes + 1)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{source.name} cannot be decompressed: {error}.") from None
    _check_size(source, max_bytes)
    for signature, format_name in _UNSUPPORTED_FORMATS.items():
        if source.content.startswith(signature):
            raise InputError(f"{source.name} is in the format {format_name}, which is not supported. Save it as CSV.")
    return source


def is_workbook(content: bytes) -> bool:
    """Return whether `content`, from `load_file`, is a workbook. That function unpacks any other zip archive."""
    return content.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def _check_size(upload: Upload, max_bytes: int) -> None:
    if len(upload.content) > max_bytes:
        raise InputError(f"{upload.name} is larger than {max_bytes // 10**6} MB, the limit for this file type.")


def _decompress_upload(upload: Upload, byte_count: int) -> Upload:
    """Return at most `byte_count` bytes of the file that `upload` holds, or `upload` if it is not compressed."""
    name = _COMPRESSION_SUFFIX_PATTERN.sub("", upload.name)
    for signature_pattern, open_compressed in _DECOMPRESSORS.items():
        if re.match(signature_pattern, upload.content):
            with open_compressed(io.BytesIO(upload.content)) as file:
                return Upload(name, file.read(byte_count))
    if not upload.content.startswith(_ZIP_SIGNATURE):
        return upload
    with zipfile.ZipFile(io.BytesIO(upload.content)) as archive:
        if not _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
            return upload
        # macOS adds hidden files to an archive.
        members = [path for path in archive.namelist() if not path.endswith("/") and not re.search(r"(^|/)\.", path)]
        if len(members) != 1:
            raise InputError(f"{upload.name} holds {len(members)} files: {format_list(members)}. Extract one of them.")
        with archive.open(members[0]) as member:
            return Upload(Path(members[0]).name, member.read(byte_count))


def decode_text(name: str, content: bytes, encoding: str | None = None) -> str:
    """Decode `content`, the file called `name`, without its byte order mark. By default `encoding` is detected."""
    selected_encoding = encoding or _detect_encoding(name, content)
    try:
        text = content.decode(selected_encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(
            f'Unknown encoding "{encoding}". Common ones are utf-8, utf-16 and cp1252.', parameter="encoding"
        ) from None
    except ValueError:
        raise InputError(
            f"{name} is not in the encoding {selected_encoding}.",
            parameter="encoding",
            remedy="Name the right one with {encoding}.",
        ) from None
    is_assumed = not encoding and not selected_encoding.lower().startswith("utf")
    if is_assumed and (example := _NON_ASCII_WORD_PATTERN.search(text)):
        add_reader_note(
            f'{name} was read in the encoding {selected_encoding}, which gives "{example[0]}".',
            remedy="If that is garbled, set {encoding}.",
        )
    return text


def _detect_encoding(name: str, content: bytes) -> str:
    candidates = chardet.detect_all(
        content, ignore_threshold=True, max_bytes=len(content) + 1, include_encodings=DETECTED_ENCODINGS
    )
    best_encoding = candidates[0]["encoding"]
    if best_encoding is None:
        raise InputError(
            f"{name} is not a text file or a workbook.", remedy="Save it as CSV in UTF-8, or set {encoding}."
        )
    if best_encoding.lower().startswith("utf"):
        return best_encoding
    western_words = set(_NON_ASCII_WORD_PATTERN.findall(content.decode(WESTERN_ENCODING, "replace")))
    if len(western_words) < MIN_ACCENTED_WORD_COUNT and not any(map(_GARBLED_PATTERN.search, western_words)):
        return WESTERN_ENCODING
    confidences = {candidate["encoding"]: candidate["confidence"] for candidate in candidates}
    if confidences[best_encoding] < MIN_CONFIDENCE_RATIO * confidences.get(WESTERN_ENCODING, 0):
        return WESTERN_ENCODING
    return best_encoding
