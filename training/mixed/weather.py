"""Finds the weather at each trip's start in a table of readings."""

from pathlib import Path

import polars as pl

from ...models.weather import GOOD_FOR_MS, READINGS
from ...replay.options import ReadOptions
from ...telemetry.errors import RoadpulseError
from ...telemetry.units import HOUR_MS
from .tables import millis
from .terms import numeric

COLUMNS = ("vehicle_id", "ts_ms", "time", "date", *READINGS, *(f"weather_{name}" for name in READINGS))


def readings_in(path: Path, table: pl.DataFrame, reading: ReadOptions) -> pl.DataFrame:
    """The readings in order of `at`, their time, and with `vehicle_id` if the table has it."""
    table = table.rename(lambda name: name.removeprefix("weather_"))
    if not (names := [name for name in READINGS if name in table]):
        raise RoadpulseError(f"{path} has none of the columns {', '.join(READINGS)}")
    readings = table.select(
        pl.col("^vehicle_id$").cast(pl.String),
        *(pl.Series(name, numeric(table, name), nan_to_null=True) for name in names),
        at=millis(path, table, "ts_ms" if "ts_ms" in table else "time", reading),
    )
    return readings.drop_nulls("at").sort("at", maintain_order=True)


def weather_at(starts: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """For each `at` of `starts`, the last of each reading; of its own vehicle if both tables name one."""
    by = "vehicle_id" if "vehicle_id" in starts and "vehicle_id" in readings else None
    if "rain_mm" in readings and "rain_4h_mm" not in readings:
        hourly = pl.col("rain_mm").rolling_mean_by("at", f"{4 * HOUR_MS}i")
        readings = readings.with_columns(rain_4h_mm=4 * (hourly.over(by) if by else hourly))
    found = starts.with_row_index().sort("at")
    for name in (name for name in READINGS if name in readings):
        known = readings.select(*filter(None, [by]), "at", name).drop_nulls()
        found = found.join_asof(known, on="at", by=by, tolerance=GOOD_FOR_MS, check_sortedness=False)
    return found.sort("index").drop("index", *starts.columns)
