"""AXA's driver telematics: `<driver>/<trip>.csv`, with `x,y` in metres and a row a second."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ...telemetry.errors import RoadpulseError
from ...telemetry.units import SECOND_MS
from ..files import File, folder_name, naming, plain_name
from ..finding import has_columns, plain, unique_names, walk
from ..options import START_MS, ReadOptions
from ..tables import read_batches
from ..timeline import Frames
from ..wire import ending_trips, gathered, gps_messages

_TRIP_FILE = re.compile(r"\d+\.csv(\.gz)?", re.IGNORECASE)
_BUNDLE_FIXES = 50_000


class AxaTrip(NamedTuple):
    driver: str
    trip: str  # the file's number: its `trip_id` is f"{driver}_{trip}"
    x: np.ndarray
    y: np.ndarray


def axa_trips(paths: Sequence[Path]) -> Iterator[AxaTrip]:
    """The trips under `paths`, by driver and trip in numeric order. A missing fix is NaN."""
    files: list[File] = []
    for path in paths:
        if not (found := find(walk(path))):
            raise RoadpulseError(f"{path}: holds no AXA trips (<driver>/<number>.csv with columns x,y)")
        files += found
    return _trips(files)


def find(files: Sequence[File]) -> list[File]:
    trips = [file for file in files if len(files) == 1 or _TRIP_FILE.fullmatch(file.name)]
    return trips if any(has_columns(file, lambda names: names == {"x", "y"}) for file in trips[:3]) else []


def read(files: Sequence[File], options: ReadOptions) -> Frames:
    bundle, fixes = [], 0
    for trip in _trips(files):
        bundle.append(trip)
        fixes += len(trip.x)
        if fixes >= _BUNDLE_FIXES:
            yield _messages(bundle)
            bundle, fixes = [], 0
    if bundle:
        yield _messages(bundle)


def _trips(files: Iterable[File]) -> Iterator[AxaTrip]:
    named = unique_names(files, lambda file: (folder_name(file), plain_name(file).stem))
    for (driver, trip), file in named.items():
        yield AxaTrip(driver, trip, *_positions(file))


def _positions(file: File) -> tuple[np.ndarray, np.ndarray]:
    with naming(file):
        data = file.read_bytes()
    if data.startswith((b"x,y\n", b"x,y\r\n")):  # as published; anything else takes the longer way
        try:
            x, y = pl.read_csv(data, schema={"x": pl.Float64, "y": pl.Float64}).to_numpy().T
            if np.isfinite(x + y).all():
                return x, y
        except pl.exceptions.PolarsError:
            pass
    parts = []
    for batch in read_batches(file):
        names = {plain(name): name for name in batch.cells.columns}
        if not {"x", "y"} <= names.keys():
            raise RoadpulseError(f"{file}: an AXA trip has columns x and y, not {', '.join(names.values())}")
        parts.append([batch.numbers(names[axis]).to_numpy() for axis in "xy"])
    x, y = np.hstack(parts)
    return x, y


def _messages(trips: list[AxaTrip]) -> pl.DataFrame:
    which = np.repeat(np.arange(len(trips)), [len(trip.x) for trip in trips])
    ids = pl.Series([f"{trip.driver}_{trip.trip}" for trip in trips]).gather(which)
    fixes = pl.DataFrame(
        {
            "vehicle_id": ids,
            "ts_ms": START_MS + SECOND_MS * np.concatenate([np.arange(len(trip.x)) for trip in trips]),
            "x_m": np.concatenate([trip.x for trip in trips]),
            "y_m": np.concatenate([trip.y for trip in trips]),
            "driver_id": pl.Series([trip.driver for trip in trips]).gather(which),
            "trip_id": ids,
        }
    )
    return gathered([gps_messages(ending_trips(fixes.drop_nans(["x_m", "y_m"])))], len(trips))
