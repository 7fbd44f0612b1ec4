"""Trips for training, as the engine finds and cleans them."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec

from ..features.track import NamedTrack
from ..replay.options import ReadOptions
from ..replay.sources import open_recording
from ..stream.archive import assemble, decode_track
from ..stream.local import LocalHost
from ..telemetry.results import StoredTrack
from ..telemetry.settings import Settings


def read_tracks(
    paths: list[Path], settings: Settings, options: ReadOptions | None = None
) -> Iterator[NamedTrack]:
    """The trips in anything that `replay` reads. One of no named driver has the `driver_id` ""."""
    options = replace(options or ReadOptions(), feedback=False).in_zone(settings.time_zone)
    played = LocalHost(msgspec.structs.replace(settings, learn=False)).play(open_recording(paths, options))
    return _latest(part for results in played for part in results.tracks)


def topic_tracks(settings: Settings) -> Iterator[NamedTrack]:
    """The trips on the `tracks` topic, as it is now."""
    from ..stream.kafka.reading import stored_tracks

    return _latest(stored_tracks(settings))


def _latest(parts: Iterable[StoredTrack]) -> Iterator[NamedTrack]:
    """Each trip's last revision, oldest first. They wait on disk, since any may yet be revised."""
    with closing(sqlite3.connect("", check_same_thread=False)) as db:
        db.execute("CREATE TABLE parts (trip TEXT, start_ms INTEGER, part BLOB)")
        rows = (
            (part.trip.id.rpartition("/")[0], part.trip.start_ms, msgspec.msgpack.encode(part))
            for part in parts
        )
        db.executemany("INSERT INTO parts VALUES (?, ?, ?)", rows)
        db.execute("CREATE INDEX by_trip ON parts (trip)")
        trips = db.execute("SELECT trip FROM parts GROUP BY trip ORDER BY min(start_ms), trip").fetchall()
        for (trip,) in trips:
            own = db.execute("SELECT part FROM parts WHERE trip = ? ORDER BY rowid", (trip,))
            for whole in assemble(decode_track(part) for (part,) in own):
                yield NamedTrack(whole.trip.driver_id or "", whole.trip.trip_id or "", whole.track())
