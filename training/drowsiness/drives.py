"""Recordings as the engine sees them: a row of features for every second of driving, and its label."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ...models.drowsiness import Names, places
from ...replay.options import ReadOptions
from ...replay.sources import open_recording
from ...stream.learning.labels import LAST_MS
from ...stream.learning.recent import all_names, table
from ...stream.local import LocalHost
from ...telemetry.errors import RoadpulseError
from ...telemetry.messages import DrowsinessFeedback
from ...telemetry.results import SensorExample
from ...telemetry.settings import Settings

MOST_BYTES = 4 * 2**30
_CONCURRENCY = 8


@dataclass
class Drive:
    """One trip of one driver, less the seconds in which it was parked. A label is 1, 0 or NaN."""

    examples: list[SensorExample]
    ts_ms: np.ndarray
    labels: np.ndarray

    @property
    def name(self) -> str:
        return self.examples[0].trip_id or self.examples[0].vehicle_id

    @property
    def group(self) -> str:
        """What a split keeps together: a driver where one is named, and otherwise a vehicle or trial."""
        return self.examples[0].driver_id or self.examples[0].vehicle_id


@dataclass
class Sample:
    """Labelled seconds, evenly thinned, as a table."""

    names: Names
    values: np.ndarray
    drowsy: np.ndarray
    groups: np.ndarray

    def where(self, kept: np.ndarray) -> "Sample":
        return Sample(self.names, self.values[kept], self.drowsy[kept], self.groups[kept])

    def only(self, names: Sequence[str]) -> "Sample":
        """These features, NaN where one is absent."""
        at = places(self.names, tuple(names))
        return Sample(tuple(names), np.where(at >= 0, self.values[:, at], np.nan), self.drowsy, self.groups)


def read_drives(paths: Sequence[Path], settings: Settings, options: ReadOptions | None = None) -> list[Drive]:
    """Run anything that `replay` reads through the engine."""
    options = replace(options or ReadOptions(), concurrency=_CONCURRENCY, feedback=True, packed=True)
    return drives_of(open_recording(paths, options), settings)


def drives_of(recording: Iterable[pl.DataFrame], settings: Settings) -> list[Drive]:
    host, spans = LocalHost(msgspec.structs.replace(settings, learn=False)), defaultdict(list)
    host.engine.sensing.example_every_ms = 1000

    def noting_labels(frame: pl.DataFrame) -> pl.DataFrame:
        for value in frame["value"].filter(frame["topic"] == "feedback"):
            with contextlib.suppress(ValueError):
                span = msgspec.json.decode(value, type=DrowsinessFeedback)
                spans[span.vehicle_id].append(span)
        return frame

    trips, size = defaultdict(list), 0
    for results in host.play(map(noting_labels, recording)):
        for example in results.examples:
            if isinstance(example, SensorExample):
                trips[example.vehicle_id, example.driver_id, example.trip_id].append(example)
                size += len(example.row)
        if size > MOST_BYTES:
            raise RoadpulseError(f"the features pass {MOST_BYTES >> 30} GB: give fewer trips or channels")
    if not trips:
        raise RoadpulseError("the input has no sensor samples from a moving vehicle")
    drives = [_labelled(examples, spans[vehicle_id]) for (vehicle_id, *_), examples in trips.items()]
    return sorted(drives, key=lambda drive: (drive.group, drive.ts_ms[0], drive.name))


def _labelled(examples: list[SensorExample], spans: list[DrowsinessFeedback]) -> Drive:
    examples.sort(key=lambda example: example.ts_ms)
    ts_ms, labels = np.array([example.ts_ms for example in examples]), np.full(len(examples), np.nan)
    for span in spans:
        first, stop = ts_ms.searchsorted([span.from_ms + LAST_MS, span.to_ms + LAST_MS + 1])
        labels[first:stop] = span.drowsy
    return Drive(examples, ts_ms, labels)


def thinned(items: Any, most: int) -> Any:
    return items[:: len(items) // most + 1]


def sample(drives: Sequence[Drive], most_rows: int, both_labels: bool = True) -> Sample:
    labelled = [(drive, i) for drive in drives for i in np.flatnonzero(~np.isnan(drive.labels)).tolist()]
    labelled = thinned(labelled, most_rows)
    if not labelled:
        raise RoadpulseError("the input has no drowsiness labels; a table's take --column drowsy=NAME")
    drowsy = np.array([drive.labels[i] for drive, i in labelled], bool)
    if both_labels and (drowsy.all() or not drowsy.any()):
        raise RoadpulseError(
            f"both labels are needed, and there are {drowsy.sum()} drowsy and {(~drowsy).sum()} alert rows"
        )
    examples = [drive.examples[i] for drive, i in labelled]
    names = all_names(examples)
    return Sample(names, table(examples, names), drowsy, np.array([drive.group for drive, _ in labelled]))


def folds(drives: Sequence[Drive], most: int) -> list[tuple[list[Drive], list[Drive]]]:
    """Training and test drives, by group. Groups are dealt out in order of their share of drowsy driving."""
    labels = defaultdict(list)
    for drive in drives:
        labels[drive.group] += drive.labels[~np.isnan(drive.labels)].tolist()
    groups = sorted(filter(labels.get, labels), key=lambda group: np.mean(labels[group]))
    held_out = [set(groups[fold::most]) for fold in range(min(most, len(groups)))]
    return [
        ([d for d in drives if d.group not in held], [d for d in drives if d.group in held])
        for held in held_out
    ]
