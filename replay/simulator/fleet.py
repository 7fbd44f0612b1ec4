"""The simulated fleet as a recording: a window of time at once, across all vehicles."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from ...telemetry.units import SECOND_MS
from ..options import ReadOptions
from ..recording import Recording
from ..timeline import Frames
from ..wire import (
    IDS,
    PLACES_PER_MS,
    drowsiness_messages,
    feedback_messages,
    gathered,
    gps_messages,
    sensor_messages,
)
from .cabin import channel_names, sense
from .chance import stream
from .motion import RATE_HZ, received
from .trips import PERIOD_MS, Scenario, Trip, vehicle_trips
from .truth import Truth, outcome, tabulate, weather

_CENTRE_LAT, _CENTRE_LON = 40.0, -3.0
_DEGREE_M = 111_195.0
_WINDOW_MESSAGES = 40_000
_FIX_FIELDS = ("lat", "lon", "accuracy_m", "speed_mps", "heading_deg")


class _Readings(NamedTuple):
    """What one instrument reads on one trip, a row a period."""

    ids: tuple[str, str, str]
    start_ms: int
    values: np.ndarray


class Fleet(Scenario, Recording):
    """`Fleet(vehicles, minutes, seed, ...)`: the settings are those of `Scenario`."""

    def trips(self) -> Iterator[Trip]:
        for vehicle in range(1, self.vehicles + 1):
            yield from vehicle_trips(self, vehicle)

    def truth(self) -> Truth:
        return tabulate(self.trips())

    def _messages(self) -> Frames:
        options = ReadOptions(feedback_delay_s=self.feedback_delay_s, packed=self.packed)
        per_second = self.vehicles * (1 + RATE_HZ * bool(self.channels))
        window_ms = SECOND_MS * min(max(_WINDOW_MESSAGES // per_second, 2), 600)
        windows = range(self.start_ms // SECOND_MS * SECOND_MS, self.end_ms + 1, window_ms)
        schedules = [vehicle_trips(self, vehicle) for vehicle in range(1, self.vehicles + 1)]
        coming = [next(schedule, None) for schedule in schedules]
        fixes: list[_Readings] = []
        samples: list[_Readings] = []
        later: list[pl.DataFrame] = []
        for from_ms in windows:
            to_ms, started = from_ms + window_ms, []
            for at, schedule in enumerate(schedules):
                while (trip := coming[at]) and trip.start_ms < to_ms:
                    started.append(trip)
                    coming[at] = next(schedule, None)
            fixes += [self._fixes(trip) for trip in started]
            samples += [self._samples(trip) for trip in started if self.channels]
            if started and self.feedback:
                later += self._feedback(started, options)
            fields = _FIX_FIELDS[: None if self.gps_speed else 3]
            gps = gps_messages(_take(fixes, list(fields), SECOND_MS, from_ms, to_ms))
            sensors = _take(samples, channel_names(self.channels), PERIOD_MS, from_ms, to_ms)
            messages = pl.concat([gps, sensor_messages(sensors, options), *later])
            due = pl.col("place") < to_ms * PLACES_PER_MS if from_ms != windows[-1] else pl.lit(True)
            later = [messages.filter(~due)]
            yield gathered([messages.filter(due).sort("place", "key", maintain_order=True)], 1 / len(windows))

    def _fixes(self, trip: Trip) -> _Readings:
        rng = stream("gps", *trip.keys)
        x_m, y_m = received(trip.motion, rng, self.gps_noise_m)
        speed = trip.motion.speed_mps[::RATE_HZ]
        course = 90 - np.degrees(trip.motion.heading_rad[::RATE_HZ]) + rng.normal(0, 6 / (1 + speed))
        columns = [
            (_CENTRE_LAT + (trip.origin_m[1] + y_m) / _DEGREE_M).round(7),
            (_CENTRE_LON + (trip.origin_m[0] + x_m) / _DEGREE_M / math.cos(math.radians(_CENTRE_LAT))).round(
                7
            ),
            np.full(len(speed), 2 * self.gps_noise_m),
            np.abs(speed + rng.normal(0, 0.1, len(speed))).round(2),
            (course % 360).round(1),
        ]
        return _Readings(_ids(trip), trip.start_ms, np.column_stack(columns))

    def _samples(self, trip: Trip) -> _Readings:
        values = sense(trip.motion, trip.driver, trip.drowsy, self.channels, stream("cabin", *trip.keys))
        return _Readings(_ids(trip), trip.start_ms, values)

    def _feedback(self, trips: list[Trip], options: ReadOptions) -> Frames:
        delay_ms = round(self.feedback_delay_s * SECOND_MS)
        skies = [{"vehicle_id": t.vehicle_id, "ts_ms": t.start_ms, **weather(t)._asdict()} for t in trips]
        yield feedback_messages(pl.DataFrame(skies).with_columns(sent_ms="ts_ms"), "weather")
        ratings = [
            (t.vehicle_id, t.trip_id, o.negative, t.end_ms + delay_ms)
            for t in trips
            if (o := outcome(t)).rated
        ]
        if ratings:
            columns = ["vehicle_id", "trip_id", "negative", "sent_ms"]
            yield feedback_messages(pl.DataFrame(ratings, columns, orient="row"), "rating")
        if self.channels:
            labels = [
                pl.DataFrame({"vehicle_id": t.vehicle_id, "ts_ms": t.ts_ms, "drowsy": t.drowsy})
                for t in trips
            ]
            yield drowsiness_messages(pl.concat(labels), options)


def _ids(trip: Trip) -> tuple[str, str, str]:
    return trip.vehicle_id, trip.driver_id, trip.trip_id


def _take(
    readings: list[_Readings], names: list[str], period_ms: int, from_ms: int, to_ms: int
) -> pl.DataFrame:
    """The rows from `from_ms` to before `to_ms`. Trips that end there leave `readings`."""
    starts = np.array([trip.start_ms for trip in readings], np.int64)
    lengths = np.array([len(trip.values) for trip in readings], np.int64)
    first, stop = ((-((starts - edge_ms) // period_ms)).clip(0, lengths) for edge_ms in (from_ms, to_ms))
    which = np.repeat(np.arange(len(readings)), stop - first)
    row = np.arange(len(which)) + (stop - (stop - first).cumsum())[which]
    parts = [trip.values[a:b, : len(names)] for trip, a, b in zip(readings, first, stop, strict=True)]
    ids = pl.DataFrame([trip.ids for trip in readings], dict.fromkeys(IDS, pl.String), orient="row")[which]
    readings[:] = [trip for trip, going in zip(readings, stop < lengths, strict=True) if going]
    values = np.concatenate(parts) if parts else np.empty((0, len(names)))
    timed = ids.with_columns(ts_ms=starts[which] + row * period_ms, trip_end=row == lengths[which] - 1)
    return timed.hstack(pl.DataFrame(values, names, orient="row"))
