"""The format of runs.sqlite: its schema, its lock, its migration, and the baseline that it stores."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from learnscape.agents._base.errors import InputError
from learnscape.runs.reports.manifest import read_run_file
from learnscape.runs.reports.output_directory import SWEEP_DATABASE_NAME, reject_directory
from learnscape.runs.sweeps.identity import is_content_hash
from learnscape.runs.sweeps.provenance.baseline import Baseline

__all__ = ["connect_exclusively", "load_baseline", "query_value", "upgrade_schema"]

STORE_FORMAT_VERSION = 2
LOCK_TIMEOUT_SECONDS = 0.5
#: The defaults of the releases that wrote format 1, where a later release has changed them.
FORMAT_1_DEFAULTS = {"schedule": "synchronous"}

# Format 1. `identity`, `measures`, `exact` and `names` are JSON. `every` is the series interval. `series` holds
# little-endian doubles: one complete column for each of `names`.
_FORMAT_1_STATEMENTS = (
    "CREATE TABLE study (world TEXT, steps TEXT, seed TEXT, version TEXT)",
    "CREATE TABLE conditions (id INTEGER PRIMARY KEY, identity TEXT UNIQUE)",
    """CREATE TABLE runs (
        condition INTEGER, replicate INTEGER, measures TEXT, exact TEXT, every INTEGER, names TEXT, series BLOB,
        PRIMARY KEY (condition, replicate)
    )""",
)
# What format 2 adds. `defaults` and `versions` are JSON. The runs of format 1 are those of installation 0.
_FORMAT_2_STATEMENTS = (
    "ALTER TABLE study ADD defaults TEXT",
    "ALTER TABLE study ADD first_format INTEGER DEFAULT 1",
    "ALTER TABLE runs ADD installation INTEGER DEFAULT 0",
    "CREATE TABLE installations (id INTEGER PRIMARY KEY, versions TEXT UNIQUE)",
    "CREATE TABLE inputs (key TEXT PRIMARY KEY, snapshot BLOB)",
)


@contextmanager
def connect_exclusively(output_directory: Path) -> Iterator[sqlite3.Connection]:
    """Open or create the database in `output_directory`, and lock it until the block or the process ends."""
    database_path = output_directory / SWEEP_DATABASE_NAME
    try:
        with closing(sqlite3.connect(database_path, timeout=LOCK_TIMEOUT_SECONDS)) as connection:
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
            _check_format(connection, output_directory)
            yield connection
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"{output_directory} is in use by another sweep.",
                parameter="out",
                remedy="Wait for it, or choose another directory with {out}.",
            ) from None
        raise InputError(f"{database_path} cannot be used: {error}.", parameter="out") from None


def query_value(connection: sqlite3.Connection, query: str) -> Any:
    """Return the first value that `query` selects, or None if it selects no row."""
    return (connection.execute(query).fetchone() or [None])[0]


def upgrade_schema(connection: sqlite3.Connection, output_directory: Path) -> int:
    """Create or migrate the tables, in the caller's transaction. Return the previous format, or 0 if there was none."""
    format_version = query_value(connection, "PRAGMA user_version")
    if format_version == STORE_FORMAT_VERSION:
        return format_version
    for statement in _FORMAT_2_STATEMENTS if format_version else _FORMAT_1_STATEMENTS + _FORMAT_2_STATEMENTS:
        connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {STORE_FORMAT_VERSION}")
    if release := query_value(connection, "SELECT version FROM study"):
        versions = read_run_file(output_directory).get("versions", {})
        if versions.get("learnscape") != release:  # a later release had resumed the sweep, and written its own
            versions = {"learnscape": release}
        connection.execute("INSERT INTO installations VALUES (0, ?)", [json.dumps(versions)])
    return format_version


def load_baseline(output_directory: Path) -> Baseline:
    """Return the baseline of the sweep in `output_directory`. It is empty unless a run has finished."""
    if not (output_directory / SWEEP_DATABASE_NAME).is_file():
        return Baseline()
    with connect_exclusively(output_directory) as connection:
        format_version = query_value(connection, "PRAGMA user_version")
        if not format_version or not query_value(connection, "SELECT EXISTS (SELECT * FROM runs)"):
            return Baseline()
        baseline = Baseline(query_value(connection, "SELECT world FROM study"), dict(FORMAT_1_DEFAULTS))
        baseline.series_interval = _select_series_interval(connection)
        if format_version > 1:
            baseline.default_values = json.loads(query_value(connection, "SELECT defaults FROM study"))
            baseline.snapshots = dict(connection.execute("SELECT key, snapshot FROM inputs"))
        if format_version == 1 or query_value(connection, "SELECT first_format FROM study") == 1:
            baseline.format_1_release = query_value(connection, "SELECT version FROM study")
            graphs = (json.loads(row[0]).get("graph") for row in connection.execute("SELECT identity FROM conditions"))
            baseline.graph_hashes = set(filter(is_content_hash, graphs))
        return baseline


def _select_series_interval(connection: sqlite3.Connection) -> int:
    """Return the interval of the latest stored series, or 0 unless every stored run has a series."""
    if query_value(connection, "SELECT min(every) FROM runs") == 0:
        return 0
    return query_value(connection, "SELECT every FROM runs ORDER BY rowid DESC LIMIT 1")


def _check_format(connection: sqlite3.Connection, output_directory: Path) -> None:
    format_version = query_value(connection, "PRAGMA user_version")
    if format_version > STORE_FORMAT_VERSION:
        raise InputError(
            f"{output_directory} is in format {format_version}, and this release reads up to "
            f"{STORE_FORMAT_VERSION}. Upgrade learnscape.",
            parameter="out",
        )
    if format_version == 0 and query_value(connection, "SELECT count(*) FROM sqlite_master"):
        reject_directory(f"{output_directory / SWEEP_DATABASE_NAME} was not created by a sweep.")
