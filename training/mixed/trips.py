"""The engine's trips as a training table, with ratings, weather and claims joined on."""

from pathlib import Path

import numpy as np
import polars as pl

from ...replay.options import ReadOptions
from ...telemetry.errors import RoadpulseError
from . import weather
from .formula import require_columns
from .tables import millis, read_rows
from .terms import numeric

KEYS = ("trip_id", "vehicle_id")
AMOUNTS = ("amount", "claim_amount", "loss")
OUTPUTS = ("p_negative_rating", "loss_cost", "claim_amount", "negative")  # never among a formula's `.`
MIN_DRIVE_M = 200
MIN_MEAN_SPEED_MPS = 2.5
MIN_TOP_SPEED_MPS = 7.0


class Trips:
    """Any table. If it has the engine's `revision`s, only each trip's last counts."""

    def __init__(self, path: Path) -> None:
        self.path, self.table, self.notes = path, read_rows(path), list[str]()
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
        local = self._starts().cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone).dt
        hour = local.hour() + local.minute() / 60 + local.second() / 3600
        if (
            self.from_engine
            and ((self.table.get_column("local_hour", default=hour) - hour).abs() > 0.1).any()
        ):
            self.notes.append(f"the engine's local_hour is not {zone}'s: set its time_zone before serving")
        self.table = self.table.with_columns(local_hour=hour, local_weekday=local.weekday() - 1)

    def add_feedback(self, path: Path) -> None:
        """Add `negative` from rating messages, the last for each trip, and weather from weather messages."""
        messages = read_rows(path, [*KEYS, "kind", "negative", *weather.COLUMNS])
        kind = messages.get_column("kind", default=pl.repeat("rating", messages.height, eager=True))
        ratings, reports = messages.filter(kind == "rating"), messages.filter(kind == "weather")
        if ratings.height:
            require_columns(["trip_id", "negative"], ratings.columns, path)
            rows = self._rows_of(ratings, "ratings")
            found = ratings.select(row=rows, value="negative").drop_nulls().unique("row", keep="last")
            self.table = self.table.with_columns(negative=self._by_row(found))
        elif not reports.height:
            raise RoadpulseError(f"{path} holds no rating or weather messages")
        if reports.height:
            self._join_weather(weather.readings_in(path, reports, ReadOptions()))

    def add_weather(self, path: Path, reading: ReadOptions | None = None) -> None:
        table = read_rows(path, weather.COLUMNS)
        lacking = ~self._join_weather(weather.readings_in(path, table, reading or ReadOptions()))
        if lacking.all():
            raise RoadpulseError(f"{path} has no reading from the three hours before any trip's start")
        if lacking.any():
            self.notes.append(f"{path} has no reading for {lacking.sum()} of {len(lacking)} trips")
        if unknown := [name for name in table.columns if name not in weather.COLUMNS]:
            self.notes.append(f"{path}: ignored the columns {', '.join(unknown)}")

    def add_claims(self, path: Path, exposure: str | None) -> None:
        """Set `claim_amount`, the sum of a trip's claims, and `loss_cost`, the same per unit of exposure."""
        claims = read_rows(path, [*KEYS, *AMOUNTS])
        column = next((name for name in AMOUNTS if name in claims), "amount")
        require_columns(["trip_id", column], claims.columns, path)
        require_columns(filter(None, [exposure]), self.table.columns)
        if (empty := ~np.isfinite(amounts := numeric(claims, column))).any():
            raise RoadpulseError(f"{path}: the claim in data row {empty.argmax() + 1} has no {column}")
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
        require_columns(["trip_id"], self.table.columns, self.path)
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
            example = other["trip_id"][rows.index(None)]
            note = f"{lost} of {len(rows)} {what} name no trip in the table, such as {example!r}"
            if lost == len(rows):
                raise RoadpulseError(note)
            self.notes.append(note)
        return pl.Series(rows, dtype=pl.UInt32)

    def _by_row(self, found: pl.DataFrame) -> pl.Series:
        rows = self.table.select(row=pl.int_range(pl.len(), dtype=pl.UInt32))
        return rows.join(found, on="row", how="left", maintain_order="left")["value"]

    def _starts(self) -> pl.Series:
        return millis(self.path, self.table, "start_ms", ReadOptions())

    def _join_weather(self, readings: pl.DataFrame) -> pl.Series:
        """Fill the gaps in `weather_*`, and return which trips had a reading."""
        starts = self.table.select(pl.col("^vehicle_id$").cast(pl.String), at=self._starts())
        found = weather.weather_at(starts, readings)
        for values in found:
            name = f"weather_{values.name}"
            own = [pl.Series(numeric(self.table, name), nan_to_null=True)] if name in self.table else []
            self.table = self.table.with_columns(pl.coalesce(*own, values).alias(name))
        return found.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
