"""Tracks for the jobs that must answer for every trip file, empty ones too."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...features.track import NamedTrack, Track
from ...replay.sources import axa_trips


def filed_tracks(paths: list[Path]) -> Iterator[NamedTrack]:
    for driver, trip, x, y in axa_trips(paths):
        fixed = np.flatnonzero(np.isfinite(x + y))
        yield NamedTrack(driver, f"{driver}_{trip}", Track(fixed.astype(float), x[fixed], y[fixed]))
