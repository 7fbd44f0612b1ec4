"""Finished trips' tracks: put together from their parts, and kept on disk by hosts that have no broker."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from ..features.cleaning import POINT
from ..features.track import Track
from ..telemetry.errors import StateError
from ..telemetry.results import StoredTrack, Trip
from .tracks import FORMAT, on_plane

_decode = msgspec.msgpack.Decoder(StoredTrack).decode


class Whole(NamedTuple):
    trip: Trip
    points: np.ndarray
    geo: bool
    given: bool
    ended_by: str

    @property
    def driven(self) -> np.ndarray:
        """The points without the standstill by which the trip's end was known."""
        return self.points[: max(np.searchsorted(self.points["ts_ms"], self.trip.end_ms, "right"), 1)]

    def track(self) -> Track:
        return on_plane(self.points, self.geo, self.trip.end_ms)


def decode_track(value: bytes) -> StoredTrack:
    try:
        part = _decode(value)
    except (ValueError, RecursionError) as error:
        raise StateError(f"a stored track is damaged: {error}") from None
    if part.format != FORMAT or len(part.points) % POINT.itemsize:
        raise StateError(
            f"a stored track is damaged, or its format {part.format} is newer than this roadpulse"
        )
    return part


def assemble(parts: Iterable[StoredTrack]) -> list[Whole]:
    """The latest revision of each trip, in order of time, from parts in the order in which they were made."""
    trips: dict[str, list[StoredTrack]] = {}
    for part in parts:
        name = part.trip.id.rpartition("/")[0]
        trips[name] = [part] if part.part == 0 else [*trips.get(name, []), part]
    wholes = [
        Whole(
            first.trip,
            np.frombuffer(b"".join(part.points for part in own), POINT),
            first.geo,
            first.given,
            first.ended_by,
        )
        for own in trips.values()
        if (first := own[0]).parts == len(own) and first.points
    ]
    return sorted(wholes, key=lambda whole: whole.trip.start_ms)


class Archive:
    """Tracks in SQLite: in a file or, by default, one that is deleted when it is closed."""

    def __init__(self, path: Path | None = None) -> None:
        self._db = sqlite3.connect(path or "", check_same_thread=False)
        self._db.execute("CREATE TABLE IF NOT EXISTS tracks (vehicle_id TEXT, ts_ms INTEGER, part BLOB)")
        self._db.execute("CREATE INDEX IF NOT EXISTS by_vehicle ON tracks (vehicle_id, ts_ms)")

    def add(self, parts: list[StoredTrack]) -> None:
        rows = [(part.vehicle_id, part.trip.ts_ms, msgspec.msgpack.encode(part)) for part in parts]
        with self._db:
            self._db.executemany("INSERT INTO tracks VALUES (?, ?, ?)", rows)

    def since(self, vehicle_id: str, from_ms: int) -> Iterator[StoredTrack]:
        query = "SELECT part FROM tracks WHERE vehicle_id = ? AND ts_ms >= ? ORDER BY rowid"
        return (decode_track(value) for (value,) in self._db.execute(query, (vehicle_id, from_ms)))

    def forget(self, before_ms: int) -> None:
        with self._db:
            self._db.execute("DELETE FROM tracks WHERE ts_ms < ?", (before_ms,))

    def close(self) -> None:
        self._db.close()
