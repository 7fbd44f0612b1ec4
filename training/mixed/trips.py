"""The engine's trips as a training table, with ratings, weather and claims joined on."""

from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from ...replay.tables import read_table
from ...telemetry.errors import RoadpulseError
from ...telemetry.messages import WeatherFeedback
from .formula import require_columns
from .terms import numeric

READINGS = WeatherFeedback.__struct_fields__[2:]
OUTPUTS = ("p_negative_rating", "loss_cost", "claim_amount", "negative")  # never among a formula's `.`
HOUR_MS = 3_600_000
WEATHER_LASTS_MS = 3 * HOUR_MS
MIN_DRIVE_M = 200
MIN_MEAN_SPEED_MPS = 2.5
MIN_TOP_SPEED_MPS = 7.0


class Trips:
    """Any table. If it has the engine's `revision`s, only each trip's last counts."""

    def __init__(self, path: Path) -> None:
        self.table, self.notes = read_table(path), list[str]()
        if self.table.is_empty():
            raise RoadpulseError(f"{path} has no rows")
        self.from_engine = {"vehicle_id", "trip_id", "revision"} <= set(self.table.columns)
        self._merged: dict[tuple[str, ...], str] = {}
        if self.from_engine:
            last = pl.col("revision").reverse().arg_max().over("vehicle_id", "trip_id")
            behind = pl.int_range(pl.len() - 1, -1, -1).over("vehicle_id", "trip_id")
            self.table = self.table.filter(last == behind).with_columns(pl.col("^events_.*$").fill_null(0))
        if self.from_engine and "merged_into" in self.table.columns:
            gone = self.table.drop_nulls("merged_into").select("trip_id", "vehicle_id", "merged_into")
            self._merged = {(trip, vehicle): into for trip, vehicle, into in gone.cast(pl.String).rows()}
            self.table = self.table.filter(pl.col("merged_into").is_null())

    def add_local_time(self, zone: str) -> None:
        """Set `local_hour` and `local_weekday` from `start_ms`."""
        try:
            ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            raise RoadpulseError(f"unknown time zone {zone!r}: name one like Europe/Madrid") from None
        local = _millis(self.table, "start_ms").cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone).dt
        hour = local.hour() + local.minute() / 60 + local.second() / 3600
        self.table = self.table.with_columns(local_hour=hour, local_weekday=local.weekday() - 1)

    def add_feedback(self, path: Path) -> None:
        """Add `negative` from rating messages, the last for each trip, and weather from weather messages."""
        messages = read_table(path)
        kind = messages.get_column("kind", default=pl.repeat("rating", messages.height, eager=True))
        ratings, weather = messages.filter(kind == "rating"), messages.filter(kind == "weather")
        if ratings.height:
            require_columns(["negative"], ratings.columns)
            rows = self._rows_of(ratings, "ratings")
            found = ratings.select(row=rows, value="negative").drop_nulls().unique("row", keep="last")
            self.table = self.table.with_columns(negative=self._by_row(found))
        if weather.height:
            self._join_weather(weather)

    def add_weather(self, path: Path) -> None:
        self._join_weather(read_table(path))

    def add_claims(self, path: Path, exposure: str | None) -> None:
        """Set `claim_amount`, the sum of a trip's claims, and `loss_cost`, the same per unit of exposure."""
        claims = read_table(path)
        column = next((name for name in ("amount", "claim_amount", "loss") if name in claims), "amount")
        require_columns([column], claims.columns)
        if not np.isfinite(amounts := numeric(claims, column)).all():
            raise RoadpulseError(f"{path}: a claim has no {column}")
        found = pl.DataFrame({"row": self._rows_of(claims, "claims"), "value": amounts})
        amount = self._by_row(found.drop_nulls().group_by("row").sum()).fill_null(0)
        weight = pl.Series(numeric(self.table, exposure)) if exposure else 1
        self.table = self.table.with_columns(claim_amount=amount, loss_cost=amount / weight)
        if exposure:
            moved = pl.Series(numeric(self.table, exposure) > 0)
            self._keep(moved | (amount > 0), f"trips with no {exposure} and no claim")

    def keep_drives(self) -> None:
        """Leave out walks and parked vehicles, whose going unrated is no opinion of the trip."""
        if not {"distance_m", "duration_s"} <= set(self.table.columns):
            return
        distance = numeric(self.table, "distance_m")
        slow = distance < MIN_MEAN_SPEED_MPS * numeric(self.table, "duration_s")
        if "features_max_speed_mps" in self.table.columns:
            slow &= ~(numeric(self.table, "features_max_speed_mps") >= MIN_TOP_SPEED_MPS)
        self._keep(pl.Series(~(slow | (distance < MIN_DRIVE_M))), "trips too short or slow to be drives")

    def _keep(self, rows: pl.Series, others: str) -> None:
        if not rows.any():
            raise RoadpulseError(f"the table holds only {others}")
        if not rows.all():
            self.notes.append(f"left out {(~rows).sum()} {others}")
        self.table = self.table.filter(rows)

    def _rows_of(self, other: pl.DataFrame, what: str) -> pl.Series:
        """The row of the trip that each row of `other` names, or of the trip that it was merged into."""
        for table in (self.table, other):
            require_columns(["trip_id"], table.columns)
        names = ["trip_id", *{"vehicle_id"}.intersection(self.table.columns, other.columns)]
        places = {key: row for row, key in enumerate(self.table.select(names).cast(pl.String).rows())}
        if len(places) < self.table.height:
            raise RoadpulseError(f"cannot join {what}: several trips share one {' and '.join(names)}")
        merged = {key[: len(names)]: into for key, into in self._merged.items()}
        rows = []
        for key in other.select(names).cast(pl.String).rows():
            for _ in merged:
                if key in places or key not in merged:
                    break
                key = (merged[key], *key[1:])
            rows.append(places.get(key))
        if lost := rows.count(None):
            self.notes.append(f"{lost} of {len(rows)} {what} name no trip in the table")
        return pl.Series(rows, dtype=pl.UInt32)

    def _by_row(self, found: pl.DataFrame) -> pl.Series:
        rows = self.table.select(row=pl.int_range(pl.len(), dtype=pl.UInt32))
        return rows.join(found, on="row", how="left", maintain_order="left")["value"]

    def _join_weather(self, weather: pl.DataFrame) -> None:
        """Fill each `weather_*` gap with the last reading before the trip, of its vehicle if named."""
        weather = weather.rename(lambda name: name.removeprefix("weather_"))
        if not set(READINGS) & set(weather.columns):
            raise RoadpulseError(f"the weather table has none of the columns {', '.join(READINGS)}")
        by = list({"vehicle_id"}.intersection(self.table.columns, weather.columns))
        readings = weather.select(
            pl.col(by).cast(pl.String),
            *(
                pl.Series(name, numeric(weather, name), nan_to_null=True)
                for name in READINGS
                if name in weather
            ),
            at=_millis(weather, "time" if "time" in weather and "ts_ms" not in weather else "ts_ms"),
        )
        readings = readings.drop_nulls("at").sort("at", maintain_order=True)
        if "rain_mm" in readings and "rain_4h_mm" not in readings:
            hourly = pl.col("rain_mm").rolling_mean_by("at", f"{4 * HOUR_MS}i")
            readings = readings.with_columns(rain_4h_mm=4 * (hourly.over(by) if by else hourly))
        starts = self.table.select(pl.col(by).cast(pl.String), at=_millis(self.table, "start_ms"))
        starts = starts.with_row_index("row").drop_nulls("at").sort("at")
        for name in (name for name in READINGS if name in readings):
            known = readings.select(*by, "at", value=name).drop_nulls()
            found = starts.join_asof(
                known, on="at", by=by or None, tolerance=WEATHER_LASTS_MS, check_sortedness=False
            )
            own = self.table.select(f"^weather_{name}$").cast(pl.Float64)
            self.table = self.table.with_columns(
                pl.coalesce(*own, self._by_row(found)).alias(f"weather_{name}")
            )


def _millis(table: pl.DataFrame, name: str) -> pl.Series:
    """Milliseconds since 1970, from such numbers or from ISO 8601 times with an offset."""
    require_columns([name], table.columns)
    times = table[name]
    if times.dtype == pl.String:
        times = times.str.replace(" ", "T").str.replace(r"(T\d\d:\d\d)([Z+-])", "${1}:00${2}")
        times = times.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", strict=False)
        if (wrong := times.is_null() & table[name].is_not_null()).any():
            raise RoadpulseError(
                f"{name} {table[name].filter(wrong)[0]!r} is not like 2026-03-01T08:00+01:00"
            )
    if isinstance(times.dtype, pl.Datetime):
        if times.dtype.time_zone is None:
            raise RoadpulseError(f"the times in {name!r} have no time zone")
        return times.dt.epoch("ms")
    return pl.Series(numeric(table, name), nan_to_null=True).cast(pl.Int64, strict=False)
