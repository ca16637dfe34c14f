import warnings

import pytest

from learnscape.runs import Upload, read_table
from learnscape.runs.readers.notes import ReaderWarning, collect_reader_notes


@pytest.fixture(scope="session")
def read_with_notes():
    """Return a function that reads text or bytes as a table, and returns it with its notes as one string."""

    def read_content(content, name="t.csv", **options):
        upload = Upload(name, content.encode() if isinstance(content, str) else content)
        with collect_reader_notes() as notes, warnings.catch_warnings(action="ignore", category=ReaderWarning):
            return read_table(upload, **options), "\n".join(notes)

    return read_content


@pytest.fixture(scope="session")
def parse_cells(read_with_notes):
    """Return a function that infers the values of a column from its cells."""

    def parse_column(*cells, **options):
        content = "\n".join(f"k\t{cell}" for cell in ["x", *cells]).replace("k", "key", 1)
        return read_with_notes(content, columns=["x"], separator="tab", **options)[0]["x"].tolist()

    return parse_column
