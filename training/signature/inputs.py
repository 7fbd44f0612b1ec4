"""Tracks for the jobs that must answer for every trip, even an empty one or one of no named driver."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...features.track import NamedTrack, Track
from ...replay.finding import walk
from ...replay.formats import axa
from ...replay.options import ReadOptions
from ...telemetry.settings import Settings


def all_tracks(
    paths: list[Path], settings: Settings, options: ReadOptions | None = None
) -> Iterator[NamedTrack]:
    """AXA's files as they are, and anything else through the engine. No driver is a `driver_id` of ""."""
    if all(axa.find(walk(path)) for path in paths):
        yield from axa_tracks(paths)
        return
    from ..tracks import read_tracks

    yield from read_tracks(paths, settings, options)


def axa_tracks(paths: list[Path]) -> Iterator[NamedTrack]:
    """A file of no bytes, which `replay` refuses, is a trip of no fixes."""
    files = [file for path in paths for file in axa.find(walk(path)) if isinstance(file, Path)]
    empty = {file for file in files if not file.stat().st_size}
    readable = [file for file in files if file not in empty] if empty else paths
    for driver, trip, x, y in axa.axa_trips(readable):
        fixed = np.flatnonzero(np.isfinite(x + y))
        yield NamedTrack(driver, f"{driver}_{trip}", Track(fixed.astype(float), x[fixed], y[fixed]))
    for file in sorted(empty):
        driver = file.absolute().parent.name
        yield NamedTrack(driver, f"{driver}_{file.stem}", Track(*np.zeros((3, 0))))
