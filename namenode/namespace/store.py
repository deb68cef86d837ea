"""The namespace's file: making it, checking it, backing it up and restoring it."""

import errno
import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from minidoop.host import disk
from namenode.namespace.database import now_ms

FORMAT_VERSION = 1
_MAGIC = b"SQLite format 3\0"
_VERSION_BYTES = slice(60, 64)
_SUFFIXES = ("", "-wal", "-shm")  # of the files that make up a database
_CHECKED_AT_START_BYTES = 64 << 20  # reading more would delay the first answer


def path_in(directory: str) -> str:
    return f"{directory}/namespace.db"


def _damaged(path: str, cause: object) -> OSError:
    return OSError(
        errno.EIO,
        f"The namespace {path} is damaged: {cause}. Nothing was deleted. "
        "Restore a backup with `hdfs namenode -restore FILE`.",
    )


def _failure(path: str, error: sqlite3.Error) -> OSError:
    """Tell a damaged file from a disk that is full, or a file that another program has open."""
    cause = error.sqlite_errorcode & 0xFF
    if cause == sqlite3.SQLITE_FULL:
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), os.path.dirname(path))
    if cause in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
        return OSError(errno.EIO, f"Cannot use the namespace {path}: {error}")
    return _damaged(path, error)


@contextmanager
def _reporting_on(path: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _failure(path, error) from None


def _connect(path: str, *, create: bool = False) -> sqlite3.Connection:
    """Connect in a way that is sound on NFS too, where a log's index cannot be shared memory.

    `unix-excl` keeps other processes out, and the index on the heap, for all our connections.
    None of them is read-only: such a one takes locks of its own, and drops the process's with them.
    """
    uri = f"{Path(path).absolute().as_uri()}?vfs=unix-excl&mode={'rwc' if create else 'rw'}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, cached_statements=256)


def format_namespace(path: str, owner: str, group: str) -> None:
    with (
        _replacing(path) as draft,
        _reporting_on(path),
        closing(_connect(draft, create=True)) as db,
    ):
        # `_replacing` syncs it, once.
        db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            f"PRAGMA user_version = {FORMAT_VERSION};"
            + files(__package__).joinpath("schema.sql").read_text()
        )
        db.execute("INSERT INTO facts VALUES ('cluster_id', ?)", [f"CID-{uuid.uuid4()}"])
        db.executemany(
            "INSERT INTO inodes VALUES (? + 1, ?1, ?, 0, 1, 0, 0, 0, ?, 0, ?, ?, ?, ?1 < 2)",
            [
                (parent, name, now_ms(), 0o755, owner, group)
                for parent, name in enumerate(["", "user", owner])
            ],
        )


def open_namespace(path: str) -> sqlite3.Connection:
    _check_header(path)
    with _reporting_on(path):
        connection = _connect(path)
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        disk.check_version(path, version, FORMAT_VERSION)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA cache_size = -32000; PRAGMA temp_store = MEMORY;"
        )
    if not is_large(path):
        check_pages(path)
    return connection


def is_large(path: str) -> bool:
    return os.path.getsize(path) > _CHECKED_AT_START_BYTES


def open_snapshot(path: str) -> closing[sqlite3.Connection]:
    """Open a connection for a long read in another thread, beside that of `open_namespace`."""
    return closing(_connect(path))


def check_pages(path: str) -> None:
    with _reporting_on(path), open_snapshot(path) as connection:
        _check_pages(connection, path)


def _check_pages(connection: sqlite3.Connection, path: str) -> None:
    if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise _damaged(path, verdict.splitlines()[-1])


def back_up(path: str, target: str) -> None:
    with _reporting_on(path), open_snapshot(path) as connection:
        connection.execute("VACUUM INTO ?", [target])


def restore(backup: str, path: str) -> None:
    _check_header(backup)
    with _replacing(path) as draft:
        shutil.copyfile(backup, draft)
        with suppress(FileNotFoundError):  # a killed namenode's latest changes are only there
            shutil.copyfile(f"{backup}-wal", f"{draft}-wal")
        with _reporting_on(backup), closing(_connect(draft)) as connection:
            _check_pages(connection, backup)
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


@contextmanager
def _replacing(path: str) -> Iterator[str]:
    """Yield a draft to replace the namespace. The old one and its log stay, under another name."""
    draft = f"{path}.new"
    _remove(draft)
    try:
        yield draft
        disk.sync_path(draft)
        kept = f"{path}.replaced-{now_ms()}"
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                os.rename(path + suffix, kept + suffix)
        os.rename(draft, path)
        disk.sync_path(os.path.dirname(path))
    finally:
        _remove(draft)


def _remove(path: str) -> None:
    for suffix in _SUFFIXES:
        Path(path + suffix).unlink(missing_ok=True)


def _check_header(path: str) -> None:
    """Look before SQLite does, as merely opening a database can write to it."""
    with open(path, "rb") as file:
        header = file.read(100)
    if len(header) < 100 or not header.startswith(_MAGIC):
        raise _damaged(path, "it does not start as a database does")
    disk.check_version(path, int.from_bytes(header[_VERSION_BYTES], "big"), FORMAT_VERSION)
