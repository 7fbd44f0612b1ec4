"""Users' own tables: GPS fixes, sensor samples or both, with or without a drowsiness label."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from ...telemetry.errors import RoadpulseError
from ..cells import FLAGS, Batch
from ..files import File
from ..finding import plain, vehicle_names
from ..options import STANDARD_CHANNELS, START_MS, ReadOptions
from ..tables import read_batches
from ..timeline import Frames
from ..times import TimeReader
from ..wire import IDS, drowsiness_messages, gathered, gps_messages, sensor_messages
from .columns import find_roles, speed_factor

_STATES = dict.fromkeys(["drowsy", "sleepy", "tired"], True) | dict.fromkeys(
    ["alert", "awake", "normal", "not drowsy", "aggressive"], False
)
_LABEL_NAMES = ("label", "class", "target", "state", "alert")
_COUNTERS = ("", "column1", "unnamed0", "index", "id", "row", "rownames", "obsnum")
_SENSOR_PERIOD_MS = 100


def find(files: Sequence[File]) -> list[File]:
    return list(files)


def read(files: Sequence[File], options: ReadOptions) -> Frames:
    for path, name in vehicle_names(files).items():
        batches = (batch for batch in read_batches(path) if batch.cells.height)
        if (first := next(batches, None)) is None:
            raise RoadpulseError(f"{path}: no rows below the header")
        yield from map(_Table(first, name, options).messages, itertools.chain([first], batches))


class _Table:
    """How to read one file, as settled by its first rows."""

    def __init__(self, first: Batch, name: str, options: ReadOptions) -> None:
        self._name, self._options = name, options
        self._roles = roles = find_roles(first.path, first.cells.columns, options)
        self._position = [role for role in ("lat", "lon", "x_m", "y_m") if role in roles]
        taken = {*map(plain, options.leave_out), *map(plain, roles.values()), *_COUNTERS}
        others = [column for column in first.cells.columns if plain(column) not in taken]
        self._label = self._find_label(first, others)
        self._channels = self._find_channels(
            first, [name for name in others if plain(name) not in _LABEL_NAMES]
        )
        self._speed = speed_factor(first.path, roles["speed"], options) if "speed" in roles else None
        self._times = TimeReader(options, roles["time"], roles.get("date")) if "time" in roles else None
        self._rows_seen: Counter[str] = Counter()
        listed = ", ".join(first.cells.columns)
        if not (self._position or self._channels or self._speed):
            raise RoadpulseError(f"{first.path}: no position and no sensor readings among {listed}")
        if not (self._times or options.period_ms or (self._label and not self._position)):
            raise RoadpulseError(f"{first.path}: no time among {listed}; name its column, or set the period")

    def messages(self, batch: Batch) -> pl.DataFrame:
        roles, frames = self._roles, []
        if absent := {*roles.values(), *self._channels} - {*batch.cells.columns}:
            batch.cells.hstack([pl.Series(name, [None] * len(batch.rows)) for name in absent], in_place=True)
        header = self._header(batch)
        speed = {"speed_mps": (batch.numbers(roles["speed"]) * self._speed).round(4)} if self._speed else {}
        if self._position:
            numbers = [role for role in (*self._position, "heading_deg", "accuracy_m") if role in roles]
            fields = {role: batch.numbers(roles[role]) for role in numbers} | speed
            fields |= {"ignition": batch.flags(roles["ignition"])} if "ignition" in roles else {}
            frames.append(gps_messages(header.with_columns(**fields).drop_nulls(self._position)))
        if self._channels or not self._position:
            channels = speed | {name: batch.numbers(column) for column, name in self._channels.items()}
            frames.append(sensor_messages(_by_vehicle(header.with_columns(**channels)), self._options))
        if self._label:
            labels = header.with_columns(drowsy=batch.flags(*self._label))
            frames.append(drowsiness_messages(_by_vehicle(labels), self._options))
        return gathered(frames, batch.share)

    def _header(self, batch: Batch) -> pl.DataFrame:
        roles = self._roles
        ids = {
            role: batch.text(roles[role]).str.replace(r"^(\d+)\.0$", "$1") for role in IDS if role in roles
        }
        if "vehicle_id" in ids:
            batch.refuse(roles["vehicle_id"], ids["vehicle_id"].is_null(), "names no vehicle")
        times = self._times.read(batch) if self._times else None
        # Where nothing keeps trips or drivers apart in time, each is a vehicle of its own.
        apart = "vehicle_id" in ids and self._times and not self._times.relative
        parts = [ids.get("vehicle_id", pl.repeat(self._name, len(batch.rows), eager=True))]
        parts += [] if apart else [ids[role] for role in IDS[1:] if role in ids]
        vehicles = pl.select(vehicle_id=pl.concat_str(parts, separator="_", ignore_nulls=True)).to_series()
        header = pl.DataFrame(
            {"vehicle_id": vehicles, "ts_ms": self._counted(vehicles) if times is None else times}
        )
        ends = {"trip_end": batch.flags(roles["trip_end"])} if "trip_end" in roles else {}
        return header.with_columns(**{role: ids[role] for role in IDS[1:] if role in ids}, **ends)

    def _counted(self, vehicles: pl.Series) -> pl.Series:
        counts = dict(vehicles.value_counts().iter_rows())
        before = vehicles.replace_strict({vehicle: self._rows_seen[vehicle] for vehicle in counts})
        self._rows_seen.update(counts)
        row = vehicles.to_frame().select(pl.int_range(pl.len()).over("vehicle_id")).to_series() + before
        return START_MS + (row * float(self._options.period_ms or _SENSOR_PERIOD_MS)).round().cast(pl.Int64)

    def _find_label(self, first: Batch, others: list[str]) -> tuple[str, dict[str, bool]] | None:
        """The label's column, and which of its values mean drowsy."""
        if "drowsy" in self._roles:
            return self._roles["drowsy"], FLAGS | _STATES
        if "alert" in self._roles:
            return self._roles["alert"], {word: not flag for word, flag in FLAGS.items()} | _STATES
        for column in (name for name in others if plain(name) in _LABEL_NAMES):
            values = first.text(column).str.to_lowercase()
            if values.is_in(list(_STATES)).any():
                return column, _STATES
            if not self._position:
                cause = "may be a label; name the column as drowsy or as alert, or leave it out"
                first.refuse(column, values.is_not_null(), cause)
        return None

    def _find_channels(self, first: Batch, others: list[str]) -> dict[str, str]:
        """Columns and their channels' names. Beside a position and no label, only standard ones count."""
        standard = {plain(name): name for name in STANDARD_CHANNELS}
        everything = self._label or not self._position
        columns = [
            name for name in others if plain(name) in standard or (everything and first.holds_numbers(name))
        ]
        channels = {
            name: standard.get(plain(name), re.sub(r"\W+", "_", name.lower()).strip("_")) for name in columns
        }
        for name, count in Counter(channels.values()).items():
            if count > 1 or name in (*IDS, "ts_ms", "trip_end"):
                raise RoadpulseError(f"{first.path}: two columns would be named {name!r}; leave one out")
        return channels


def _by_vehicle(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("vehicle_id", "ts_ms", maintain_order=True)
