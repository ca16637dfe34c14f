"""The replies of language models, stored in SQLite as they arrive.

The table `calls` has a row for each call: `request` and `reply` are JSON objects, and `key` is the SHA-256 digest of
`request`. So the text of `format_request` is part of the format: if it changes, stored replies are no longer found.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

import platformdirs

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.language_models.calls import Reply, Request

__all__ = ["ReplyCache", "format_request", "resolve_cache_path"]

CACHE_FORMAT_VERSION = 1
#: Marks a database as such a cache. It spells "LSLM".
APPLICATION_ID = 0x4C534C4D
#: The workers of a sweep share one file.
LOCK_TIMEOUT_SECONDS = 60


def resolve_cache_path(cache_path: Path | None) -> Path:
    """Return `cache_path` or, for None, the file in the user's cache directory."""
    return cache_path or platformdirs.user_cache_path("learnscape") / "calls.sqlite"


def format_request(model_identity: Mapping[str, Any], request: Request) -> str:
    """Return the canonical text of `request` to the model with `model_identity`."""
    document = {
        **model_identity,
        "messages": request.messages,
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
        "seed": request.seed,
        "choices": request.choices,
    }
    return json.dumps(document, sort_keys=True)


class ReplyCache:
    """The cache at `path`, which is created if it does not exist. Threads may share it, and processes its file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._access_database():
            self._connection = sqlite3.connect(
                path, LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._initialize_database()
            except BaseException:
                self._connection.close()
                raise

    def find_reply(self, request_text: str) -> Reply | None:
        """Return the stored reply to the result of `format_request`, or None."""
        with self._access_database():
            rows = self._connection.execute("SELECT reply FROM calls WHERE key = ?", [_hash_text(request_text)])
            documents = [json.loads(reply_text) for (reply_text,) in rows]
        return Reply(documents[0]["text"], documents[0]["finish_reason"]) if documents else None

    def store_reply(self, request_text: str, reply: Reply) -> None:
        """Commit `reply` to the result of `format_request`, unless another process has stored one."""
        row = (
            _hash_text(request_text),
            request_text,
            json.dumps({"text": reply.text, "finish_reason": reply.finish_reason}),
        )
        with self._access_database():
            self._connection.execute("INSERT OR IGNORE INTO calls VALUES (?, ?, ?)", row)

    def close(self) -> None:
        """Close the database."""
        with self._access_database():
            self._connection.close()

    def _initialize_database(self) -> None:
        connection = self._connection
        connection.execute("BEGIN IMMEDIATE")  # fails before any call is made, if the file is read-only
        application_id, version, table_count = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not table_count:
            connection.execute("CREATE TABLE calls (key TEXT PRIMARY KEY, request TEXT, reply TEXT)")
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {CACHE_FORMAT_VERSION}")
        elif application_id != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        elif version > CACHE_FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"it has format {version}, which needs a later release of learnscape")
        connection.execute("COMMIT")
        # With a write-ahead log a commit survives a killed process, and does not wait for the disk. SQLite declines
        # the change at once if another process is writing, and a later connection then makes it.
        with suppress(sqlite3.OperationalError):
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")

    @contextmanager
    def _access_database(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self._path} cannot be used as a cache of calls: {error}.",
                parameter="cache_path",
                remedy="Name another file with {cache_path}.",
            ) from None


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
