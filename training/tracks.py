"""Trips for training, as the engine finds and cleans them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from ..features.track import NamedTrack
from ..replay.options import ReadOptions
from ..replay.sources import open_recording
from ..stream.archive import assemble
from ..stream.local import LocalHost
from ..telemetry.results import StoredTrack
from ..telemetry.settings import Settings


def read_tracks(
    paths: list[Path], settings: Settings, options: ReadOptions | None = None
) -> Iterator[NamedTrack]:
    """The trips with a named driver in anything that `replay` reads."""
    host = LocalHost(replace(settings, learn=False))
    played = host.play(open_recording(paths, options or ReadOptions(feedback=False)))
    return _named(part for results in played for part in results.tracks)


def topic_tracks(settings: Settings) -> Iterator[NamedTrack]:
    """The trips with a named driver on the `tracks` topic, as it is now."""
    from ..stream.kafka.reading import stored_tracks

    return _named(stored_tracks(settings))


def _named(parts: Iterable[StoredTrack]) -> Iterator[NamedTrack]:
    for whole in assemble(part for part in parts if part.trip.driver_id):
        yield NamedTrack(whole.trip.driver_id or "", whole.trip.trip_id or "", whole.track())
