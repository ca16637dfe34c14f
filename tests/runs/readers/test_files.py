import bz2
import gzip
import io
import lzma
import zipfile

import pytest

from learnscape.agents import InputError
from learnscape.runs import Upload
from learnscape.runs.readers.files import is_file_path, load_file

CONTENT = b"x,y\n1,2\n"


def build_zip(*member_names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in member_names:
            archive.writestr(name, CONTENT)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(CONTENT)),
        ("t.csv", gzip.compress(CONTENT)),
        ("t.csv.BZ2", bz2.compress(CONTENT)),
        ("t.csv.xz", lzma.compress(CONTENT)),
        ("data.zip", build_zip("data/t.csv", "__MACOSX/data/._t.csv")),
    ],
    ids=["gzip", "gzip without its suffix", "bzip2", "xz", "zip"],
)
def test_compressed_file_is_loaded_under_its_own_name(name, content):
    assert load_file(Upload(name, content), 1000) == ("t.csv", CONTENT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(CONTENT)[:-6], "cannot be decompressed"),
        (gzip.compress(CONTENT * 1000), "is larger than"),
        (build_zip("a.csv", "b.csv"), "holds 2 files: a.csv, b.csv"),
        (b"PAR1\x15\x04", "format Parquet"),
    ],
    ids=["truncated", "large", "two members", "Parquet"],
)
def test_unreadable_container_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        load_file(Upload("t", content), 1000)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Málaga", "Zürich"]),
        ("cp1252", ["café", "°C", "£5"]),
        ("cp1250", ["Łódź", "żółć", "ręka"]),
        ("cp1253", ["γάτα", "σκύλος"]),
        ("cp932", ["猫", "犬", "ねこ"]),
        ("cp949", ["고양이", "개"]),
    ],
)
def test_legacy_encoding_is_detected_and_named(read_with_notes, encoding, words):
    content = "word,frequency\n" + "".join(f"{word},1\n" for word in words)
    table, notes = read_with_notes(content.encode(encoding))
    assert table["word"].tolist() == words
    assert "was read in the encoding" in notes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("village (1).csv", True),
        ("ring (1).csv", True),
        ("data (2)/edges.csv.gz", True),
        ("ring(degree=2)", False),
        ("rnig(rewire=0.5)", False),
    ],
)
def test_a_name_with_parentheses_and_an_extension_is_a_path(text, expected):
    assert is_file_path(text, ["ring"]) is expected


def test_an_existing_file_with_parentheses_is_a_path(tmp_path):
    (tmp_path / "village (1)").touch()
    assert is_file_path("village (1)", ["ring"], tmp_path)
