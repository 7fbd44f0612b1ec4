"""Opening recordings: which formats there are, and how they share a timeline."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import polars as pl

from ..telemetry.errors import RoadpulseError
from .clock import at_own_pace
from .files import File
from .finding import walk
from .formats import axa, ford, gpx, messages, nmea, table, uah
from .formats.axa import AxaTrip, axa_trips
from .options import ReadOptions
from .recording import Recording
from .timeline import Frames, Run, in_order, merge, side_by_side
from .wire import PLACES_PER_MS

__all__ = ["AxaTrip", "ReadOptions", "Recording", "axa_trips", "open_recording"]


class Format(Protocol):
    def find(self, files: Sequence[File]) -> list[File]:
        """Which of the files under one path are in this format."""
        ...

    def read(self, files: Sequence[File], options: ReadOptions) -> Frames:
        """Frames of wire messages, whose `share` adds up to 1 a file."""
        ...


# A data set's frames hold whole trips, and other files in its folder are not read.
DATA_SETS: tuple[Format, ...] = (uah, axa, ford)
# Logs carry their own times, and their frames come in any order. The first format to claim a file reads it.
LOGS: tuple[Format, ...] = (gpx, nmea, table)


def open_recording(paths: Sequence[Path], options: ReadOptions = ReadOptions()) -> Recording:  # noqa: B008
    """Recognise the files under `paths`. They are read as the recording is iterated."""
    found: dict[Format, dict[str, File]] = {}
    for path in paths:
        for format_, files in _recognise(path).items():
            found.setdefault(format_, {}).update({os.path.abspath(str(file)): file for file in files})  # noqa: PTH100
    return _Files({format_: list(files.values()) for format_, files in found.items()}, options)


def _recognise(path: Path) -> dict[Format, list[File]]:
    files = walk(path)
    if not files:
        raise RoadpulseError(f"{path}: holds no CSV, Parquet, JSON lines, GPX or NMEA files")
    for data_set in DATA_SETS:
        if claimed := data_set.find(files):
            return {data_set: claimed}
    found = {}
    for format_ in (messages, *LOGS):
        found[format_] = format_.find(files)
        claimed = set(found[format_])
        files = [file for file in files if file not in claimed]
    return found


class _Files(Recording):
    def __init__(self, files: dict[Format, list[File]], options: ReadOptions) -> None:
        self._files, self._options = files, options

    def _messages(self) -> Frames:
        trips = side_by_side(self._read(DATA_SETS), self._options.concurrency)
        logs = (f.with_columns(ts_ms=pl.col("place") // PLACES_PER_MS) for f in in_order(self._read(LOGS)))
        timed = at_own_pace(merge([Run(0, logs), Run(0, self._read([messages]))]))
        count = sum(map(len, self._files.values()))
        frame = None
        for frame in merge([Run(0, trips), Run(0, timed)]):
            yield frame.with_columns(pl.col("share") / count)
        if frame is None:
            first = next(itertools.chain(*self._files.values()), "no path was given")
            raise RoadpulseError(f"{first}: nothing to replay; no row has a position or a reading")

    def _read(self, formats: Sequence[Format]) -> Frames:
        present = [format_ for format_ in formats if self._files.get(format_)]
        return itertools.chain.from_iterable(f.read(self._files[f], self._options) for f in present)
