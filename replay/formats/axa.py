"""AXA's driver telematics: `<driver>/<trip>.csv`, with `x,y` in metres and a row a second."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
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
from .columns import has_role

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
    def is_axa(names: set[str]) -> bool:
        others = names - {"x", "y"}
        only_remarks = bool(numbered) and not any(name == "z" or has_role(name) for name in others)
        return {"x", "y"} <= names and (not others or only_remarks)

    numbered = [file for file in files if _TRIP_FILE.fullmatch(file.name)]
    trips = list(files) if len(files) == 1 else numbered
    return trips if any(has_columns(file, is_axa) for file in trips[:3]) else []


def read(files: Sequence[File], options: ReadOptions) -> Frames:
    bundle, fixes = [], 0
    for trip in _trips(files):
        bundle.append(trip)
        fixes += len(trip.x)
        if fixes >= _BUNDLE_FIXES:
            yield _messages(bundle, options.period_ms or SECOND_MS)
            bundle, fixes = [], 0
    if bundle:
        yield _messages(bundle, options.period_ms or SECOND_MS)


def _trips(files: Iterable[File]) -> Iterator[AxaTrip]:
    named = unique_names(files, lambda file: (folder_name(file), plain_name(file).stem))
    for (driver, trip), file in named.items():
        yield AxaTrip(driver, trip, *_positions(file))


def _positions(file: File) -> tuple[np.ndarray, np.ndarray]:
    with naming(file):
        data = file.read_bytes()
    header, _, body = data.replace(b"\r\n", b"\n").rstrip().partition(b"\n")
    if header == b"x,y" and body.translate(None, b"0123456789.-") == b",\n" * body.count(b"\n") + b",":
        with contextlib.suppress(msgspec.DecodeError):  # as published: much faster to read as JSON
            numbers = np.array(msgspec.json.decode(b"[%b]" % body.replace(b"\n", b","), type=list[float]))
            return numbers[::2].copy(), numbers[1::2].copy()
    parts = []
    for batch in read_batches(file):
        names = {plain(name): name for name in batch.cells.columns}
        if not {"x", "y"} <= names.keys():
            raise RoadpulseError(f"{file}: an AXA trip has columns x and y, not {', '.join(names.values())}")
        parts.append([batch.numbers(names[axis]).to_numpy() for axis in "xy"])
    x, y = np.hstack(parts)
    return x, y


def _messages(trips: list[AxaTrip], period_ms: float) -> pl.DataFrame:
    which = np.repeat(np.arange(len(trips)), [len(trip.x) for trip in trips])
    row = np.concatenate([np.arange(len(trip.x)) for trip in trips])
    ids = pl.Series([f"{trip.driver}_{trip.trip}" for trip in trips]).gather(which)
    fixes = pl.DataFrame(
        {
            "vehicle_id": ids,
            "ts_ms": START_MS + np.round(period_ms * row).astype(np.int64),
            "x_m": np.concatenate([trip.x for trip in trips]),
            "y_m": np.concatenate([trip.y for trip in trips]),
            "driver_id": pl.Series([trip.driver for trip in trips]).gather(which),
            "trip_id": ids,
        }
    )
    return gathered([gps_messages(ending_trips(fixes.drop_nans(["x_m", "y_m"])))], len(trips))
