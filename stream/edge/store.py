"""The engine's state and the spool of unsent results, in one SQLite file, so that they change together."""

import fcntl
import logging
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ...telemetry.errors import RoadpulseError, StateError
from ..state import Stateful

log = logging.getLogger(__name__)

FORMAT = 1
FILE = "edge.db"
# The first is sent first, and dropped last. A topic's place here is stored, so add new ones at the end.
TOPICS = ("alerts", "trips", "feedback", "tracks", "scores", "rejects", "examples", "alertness")
MOST_JOURNALS = 500
BATCH_RECORDS, BATCH_BYTES = 1000, 2**17

_TABLES = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS core (data BLOB);
CREATE TABLE IF NOT EXISTS journal (data BLOB);
CREATE TABLE IF NOT EXISTS spool (id INTEGER PRIMARY KEY AUTOINCREMENT, rank INTEGER, key BLOB, value BLOB);
CREATE INDEX IF NOT EXISTS in_turn ON spool (rank, id);
CREATE TABLE IF NOT EXISTS totals (rank INTEGER PRIMARY KEY, waiting, bytes, dropped);
INSERT OR IGNORE INTO totals VALUES {", ".join(f"({rank}, 0, 0, 0)" for rank in range(len(TOPICS)))};
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON spool BEGIN
    UPDATE totals SET waiting = waiting + 1, bytes = bytes + length(new.value) WHERE rank = new.rank;
END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON spool BEGIN
    UPDATE totals SET waiting = waiting - 1, bytes = bytes - length(old.value) WHERE rank = old.rank;
END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Spooled(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes
    id: int = 0


class Totals(NamedTuple):
    waiting: int
    bytes: int
    dropped: int


class Store:
    """Every change is on the disk when its call returns. Threads may share it; processes may not."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder, self._max_bytes, self._turn = folder, max_bytes, threading.Lock()
        self._journals, self._was_full = MOST_JOURNALS, False
        self._owner = (folder / "lock").open("w")
        try:
            fcntl.flock(self._owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RoadpulseError(f"{folder} is in use by another `roadpulse edge`") from None
        with naming(folder):
            self._db = _connect(folder)
            self._db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {_TABLES}")

    def restore(self, subject: Stateful) -> None:
        with self._transaction() as db:
            stored = db.execute("SELECT data FROM core").fetchall()
            stored += db.execute("SELECT data FROM journal ORDER BY rowid")
        if stored:
            subject.restore(*(data for (data,) in stored))

    def commit(self, subject: Stateful, records: Iterable[Spooled]) -> None:
        """Store the state together with the results that led to it."""
        everything = self._journals >= MOST_JOURNALS
        with self._transaction() as db:
            db.execute("DELETE FROM core")
            db.execute("INSERT INTO core VALUES (?)", [subject.core()])
            db.execute("DELETE FROM journal WHERE ?", [everything])
            db.execute("INSERT INTO journal VALUES (?)", [subject.journal(everything)])
            rows = [(TOPICS.index(record.topic), record.key, record.value) for record in records]
            db.executemany("INSERT INTO spool (rank, key, value) VALUES (?, ?, ?)", rows)
            self._make_room(db)
        self._journals = 1 if everything else self._journals + 1

    def next_to_send(self) -> list[Spooled]:
        records, size = [], 0
        query = "SELECT rank, key, value, id FROM spool ORDER BY rank, id LIMIT ?"
        with self._transaction() as db, closing(db.execute(query, [BATCH_RECORDS])) as rows:
            for rank, key, value, row_id in rows:
                records.append(Spooled(TOPICS[rank], key, value, row_id))
                if (size := size + len(value)) >= BATCH_BYTES:
                    break
        return records

    def remove(self, records: Iterable[Spooled]) -> None:
        with self._transaction() as db:
            db.executemany("DELETE FROM spool WHERE id = ?", [[record.id] for record in records])

    def close(self) -> None:
        with self._turn:
            self._db.close()
        self._owner.close()

    def _make_room(self, db: sqlite3.Connection) -> None:
        (excess,) = db.execute("SELECT sum(bytes) - ? FROM totals", [self._max_bytes]).fetchone()
        if excess > 0 and not self._was_full:
            self._was_full = True
            log.warning("the spool is full: dropping the oldest of the least important results")
        while excess > 0:
            row_id, rank, size = db.execute(
                "SELECT id, rank, length(value) FROM spool WHERE rank = (SELECT max(rank) FROM spool) "
                "ORDER BY id LIMIT 1"
            ).fetchone()
            db.execute("DELETE FROM spool WHERE id = ?", [row_id])
            db.execute("UPDATE totals SET dropped = dropped + 1 WHERE rank = ?", [rank])
            excess -= size

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._turn, naming(self.folder), self._db:
            yield self._db


def spool_totals(folder: Path) -> dict[str, Totals]:
    """By topic. It may be read while `edge` runs."""
    if not (folder / FILE).exists():
        raise RoadpulseError(f"{folder} holds no state of `roadpulse edge`")
    with naming(folder), closing(_connect(folder)) as db:
        return {TOPICS[rank]: Totals(*counts) for rank, *counts in db.execute("SELECT * FROM totals")}


@contextmanager
def naming(folder: Path) -> Iterator[None]:
    """Turn a damaged file or a full disk into a one-line error."""
    try:
        yield
    except sqlite3.Error as error:
        raise StateError(f"the state in {folder}: {error}") from None


def _connect(folder: Path) -> sqlite3.Connection:
    db = sqlite3.connect(folder / FILE, check_same_thread=False)
    if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise StateError(f"{folder / FILE} has format {found}, and this roadpulse reads {FORMAT}: upgrade it")
    return db
