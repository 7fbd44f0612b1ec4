"""UAH-DriveSet (Romera, Bergasa and Arroyo, ITSC 2016): a folder a trip, with the label in its name."""

import contextlib
import datetime as dt
import re
import zoneinfo
from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl

from ...telemetry.units import KMH, SECOND_MS, G
from ..cells import Batch
from ..files import File, bad_row, folder_name, open_text
from ..finding import unique_names
from ..options import START_MS, ReadOptions
from ..timeline import Frames
from ..wire import drowsiness_messages, ending_trips, gathered, gps_messages, sensor_messages

_PERIOD_MS = 100
_GPS = "RAW_GPS.txt", ("t", "kmh", "lat", "lon", "altitude", "vertical", "horizontal", "course")
_INERTIAL = (
    "RAW_ACCELEROMETERS.txt",
    ("t", "flag", "x", "y", "z", "x_kf", "y_kf", "z_kf", "roll", "pitch", "yaw"),
)
_LANE = "PROC_LANE_DETECTION.txt", ("t", "offset", "angle", "width", "state")
_TRACKING = 2
_LABELS = {"DROWSY": True, "NORMAL": False, "AGGRESSIVE": False}


def find(files: Sequence[File]) -> list[File]:
    return [file for file in files if file.name == _GPS[0]]


def read(files: Sequence[File], options: ReadOptions) -> Frames:
    for (name,), file in unique_names(files, lambda file: (folder_name(file),)).items():
        words = re.findall(r"D\d+|[A-Z]+", name.upper())
        driver = next((word for word in words if re.fullmatch(r"D\d+", word)), None)
        label = next((_LABELS[word] for word in words if word in _LABELS), None)
        ids = {"vehicle_id": pl.lit(name), "driver_id": pl.lit(driver, pl.String), "trip_id": pl.lit(name)}
        header = ids | {"ts_ms": pl.col("ts_ms") + _start_ms(name)}
        fixes = _fixes(file)
        samples = _samples(file, fixes).with_columns(**header)
        frames = [
            gps_messages(ending_trips(fixes.with_columns(**header))),
            sensor_messages(ending_trips(samples), options),
            drowsiness_messages(samples.with_columns(drowsy=pl.lit(label, pl.Boolean)), options),
        ]
        yield gathered(frames, 1)


def _start_ms(name: str) -> int:
    with contextlib.suppress(ValueError):
        start = dt.datetime.strptime(name.partition("-")[0].ljust(14), "%Y%m%d%H%M%S")
        return int(start.replace(tzinfo=zoneinfo.ZoneInfo("Europe/Madrid")).timestamp()) * SECOND_MS
    return START_MS


def _fixes(file: File) -> pl.DataFrame:
    def known(name: str) -> pl.Expr:
        return pl.when(pl.col(name) >= 0).then(name)

    speed_mps = (known("kmh") * KMH).round(3)
    fields = {"speed_mps": speed_mps, "heading_deg": known("course"), "accuracy_m": known("horizontal")}
    return _table(file, *_GPS).select("ts_ms", "lat", "lon", **fields)


def _samples(file: File, fixes: pl.DataFrame) -> pl.DataFrame:
    """Every 100 ms, the latest reading of each instrument, unless it is stale. Nothing looks ahead."""
    turn = (pl.col("yaw").diff() + np.pi) % (2 * np.pi) - np.pi
    step_s = pl.col("ts_ms").diff() / SECOND_MS
    inertial = _table(file, *_INERTIAL).select(
        "ts_ms",
        accel_x_mps2=(pl.col("z") * G).round(3),
        accel_y_mps2=(pl.col("y") * -G).round(3),  # the phone's Y points right
        accel_z_mps2=(pl.col("x") * G).round(3),
        yaw_rate_dps=pl.when(step_s > 0).then(turn.degrees() / step_s).round(3),
    )
    tracked = pl.when(pl.col("state") == _TRACKING)
    lane = _table(file, *_LANE).select(
        "ts_ms",
        lane_offset_m=tracked.then("offset"),
        lane_angle_rad=tracked.then("angle"),
        road_width_m=tracked.then("width"),
    )
    ticks = -(-pl.concat([inertial["ts_ms"], lane["ts_ms"]]) // _PERIOD_MS) * _PERIOD_MS
    samples = pl.concat([ticks, ticks + _PERIOD_MS]).unique().sort().head(-1).to_frame()
    for readings, stale_ms in ((fixes.select("ts_ms", "speed_mps"), 3000), (inertial, 300), (lane, 300)):
        if readings.height:
            samples = samples.join_asof(readings, on="ts_ms", tolerance=stale_ms)
    return samples


def _table(beside: File, name: str, columns: Sequence[str]) -> pl.DataFrame:
    """Space-separated numbers without a header, in order of time. An absent file has no rows."""
    path, lines = cast(File, beside.parent) / name, []
    if path.exists():
        with open_text(path) as file:
            lines = file.lines.read().split("\n")
    fields = pl.Series(lines, dtype=pl.String).str.extract_all(r"\S+")
    rows = (fields.list.len() > 0).arg_true()
    if (short := fields[rows].list.len() < len(columns)).any():
        raise bad_row(path, rows.filter(short)[0] + 1, f"fewer than the {len(columns)} fields of {name}")
    cells = pl.DataFrame({column: fields[rows].list.get(at) for at, column in enumerate(columns)})
    batch = Batch(path, cells, rows + 1, 0)
    numbers = pl.DataFrame([batch.numbers(column) for column in columns])
    batch.refuse("t", ~numbers["t"].is_between(0, 1e9).fill_null(False), "is not seconds from the start")
    timed = numbers.with_columns(ts_ms=(pl.col("t") * SECOND_MS).round().cast(pl.Int64))
    return timed.sort("ts_ms", maintain_order=True)
