"""Arrays on disk, found by what they were computed from: the cache, and what keeps memory bounded."""

import hashlib
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ...features import trip
from ...models import signature
from ...models.artifact import Artifact
from ...telemetry.errors import ArtifactError, RoadpulseError

Arrays = dict[str, np.ndarray]


def key_of(*inputs: Any) -> bytes:
    """A digest of plain values and arrays, and of the code, so that an upgrade never reads stale results."""
    return hashlib.sha256(_code() + msgspec.msgpack.encode(inputs, enc_hook=np.ndarray.tobytes)).digest()[:16]


@cache
def _code() -> bytes:
    files = [file for module in (trip.__file__, __file__) for file in Path(str(module)).parent.glob("*.py")]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted([*files, Path(signature.__file__)])))).digest()


class Store:
    """One SQLite file, which any number of processes may use at once."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "signatures.sqlite"
        with self._database() as database:
            database.execute("CREATE TABLE IF NOT EXISTS arrays (key BLOB PRIMARY KEY, artifact BLOB)")

    def read(self, keys: Sequence[bytes]) -> list[Arrays]:
        return self.remember(keys, self._lost)

    def remember(self, keys: Sequence[bytes], compute: Callable[[int], Arrays]) -> list[Arrays]:
        """The arrays of each key, calling `compute` with the position of each that is not stored yet."""
        with self._database() as database:
            query = "SELECT artifact FROM arrays WHERE key = ?"
            rows = [database.execute(query, [key]).fetchone() for key in keys]
            found = [Artifact.from_bytes(row[0]).arrays if row else None for row in rows]
        new = {i: compute(i) for i, arrays in enumerate(found) if arrays is None}
        if new:
            rows = [(keys[i], Artifact("cache", arrays=arrays).to_bytes()) for i, arrays in new.items()]
            with self._database() as database:
                database.executemany("INSERT OR REPLACE INTO arrays VALUES (?, ?)", rows)
        return [new[i] if arrays is None else arrays for i, arrays in enumerate(found)]

    def _lost(self, _: int) -> Arrays:
        raise RoadpulseError(f"{self.path}: the cache was emptied while in use")

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=600)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                yield database
        except (sqlite3.Error, ArtifactError) as error:
            raise RoadpulseError(f"{self.path}: {error}; this is only a cache, and may be deleted") from None


@contextmanager
def open_store(folder: Path | None) -> Iterator[Store]:
    """A store in `folder`, or one that is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="roadpulse-") as scratch:
        yield Store(folder or Path(scratch))
