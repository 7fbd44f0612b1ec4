"""Columns of readings to frames of wire messages.

A frame has `topic`, `key`, `value` and `place`: its time and its topic as one number, by which frames sort.
Readings have `vehicle_id` and `ts_ms`, and may have `driver_id`, `trip_id` and `trip_end`.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ..telemetry.frames import pack_frame
from ..telemetry.units import SECOND_MS
from .finding import plain
from .options import ReadOptions

TOPICS = ("gps", "sensors", "feedback")  # in their order at equal times
PLACES_PER_MS = len(TOPICS)
SPAN_MS = 10 * SECOND_MS  # the longest span of one drowsiness message
IDS = ("vehicle_id", "driver_id", "trip_id")


def gps_messages(fixes: pl.DataFrame) -> pl.DataFrame:
    """Every column is a field of the message."""
    return _json("gps", fixes, pl.col("ts_ms"))


def sensor_messages(samples: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """Every other column is a channel. A vehicle's samples are together and in order of time."""
    header = [name for name in samples.columns if name in (*IDS, "ts_ms", "trip_end")]
    unwanted = set(map(plain, options.leave_out))
    channels = [name for name in samples.columns if name not in header and plain(name) not in unwanted]
    if not channels or samples.is_empty():
        return gps_messages(samples.select("vehicle_id", "ts_ms").clear())
    if options.packed:
        return _packed(samples, channels)
    return _json("sensors", samples.select(*header, channels=pl.struct(channels)), pl.col("ts_ms"))


def feedback_messages(feedback: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Every column but `sent_ms` is a field of the message."""
    return _json("feedback", feedback.with_columns(kind=pl.lit(kind)), pl.col("sent_ms"))


def drowsiness_messages(labels: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """Spans of the samples' `drowsy`, each sent after the delay. A null label gives none."""
    ts, vehicle = pl.col("ts_ms"), pl.col("vehicle_id")
    followed = (vehicle.shift(-1) == vehicle) & (ts.shift(-1) - ts).is_between(1, SECOND_MS)
    spans = (
        (labels if options.feedback else labels.clear())
        .select("vehicle_id", "ts_ms", "drowsy", to_ms=pl.when(followed).then(ts.shift(-1) - 1).otherwise(ts))
        .group_by(
            _changes(vehicle, pl.col("drowsy"), ts // SPAN_MS).cum_sum().alias("span"), maintain_order=True
        )
        .agg(vehicle.first(), ts.first().alias("from_ms"), pl.col("to_ms").last(), pl.col("drowsy").first())
        .drop("span")
        .drop_nulls("drowsy")
        .with_columns(sent_ms=pl.col("to_ms") + round(options.feedback_delay_s * SECOND_MS))
    )
    return feedback_messages(spans, "drowsiness")


def ending_trips(readings: pl.DataFrame) -> pl.DataFrame:
    """Mark the last reading of each vehicle; its readings are together."""
    return readings.with_columns(trip_end=pl.col("vehicle_id").ne_missing(pl.col("vehicle_id").shift(-1)))


def gathered(frames: Iterable[pl.DataFrame], share: float) -> pl.DataFrame:
    """One frame, whose messages count together for `share` of the progress."""
    messages = pl.concat(frames)
    return messages.with_columns(share=pl.lit(share / max(messages.height, 1), pl.Float64))


def _json(topic: str, readings: pl.DataFrame, at_ms: pl.Expr) -> pl.DataFrame:
    def encode(fields: pl.DataFrame) -> pl.DataFrame:
        return fields.select(
            place=at_ms * PLACES_PER_MS + TOPICS.index(topic),
            topic=pl.lit(topic),
            key="vehicle_id",
            value=pl.struct(pl.exclude("sent_ms")).struct.json_encode().cast(pl.Binary),
        )

    if "trip_end" not in readings.columns:
        return encode(readings)
    messages, ends = encode(readings.drop("trip_end")), readings["trip_end"].arg_true()
    return messages.with_columns(messages["value"].scatter(ends, encode(readings[ends])["value"]))


def _packed(samples: pl.DataFrame, channels: list[str]) -> pl.DataFrame:
    """A frame is a run of evenly spaced samples within one second."""
    samples = samples.with_columns(
        pl.lit(None).alias(name) for name in (*IDS, "trip_end") if name not in samples.columns
    )
    step = pl.col("ts_ms").diff()
    fresh = _changes(*map(pl.col, IDS), pl.col("ts_ms") // SECOND_MS) | (step <= 0)
    fresh |= pl.col("trip_end").cast(pl.Boolean).shift().fill_null(False)
    starts = samples.select(fresh | (_changes(step) & ~fresh.shift())).to_series().arg_true().to_numpy()
    stops = np.append(starts[1:], samples.height)
    ts_ms = samples["ts_ms"].to_numpy()
    periods = np.where(
        stops - starts > 1, (ts_ms[stops - 1] - ts_ms[starts]) / np.maximum(stops - starts - 1, 1), 100
    )
    rows = samples.select(pl.col(channels).cast(pl.Float32)).to_numpy(order="c")
    headers = samples.select(*IDS, "ts_ms")[starts].with_columns(
        samples["trip_end"].gather(stops - 1), period=periods, start=starts, stop=stops
    )
    frames = [
        pack_frame(vehicle, ts, period, channels, rows[start:stop], driver, trip, end or None)
        for vehicle, driver, trip, ts, end, period, start, stop in headers.iter_rows()
    ]
    return headers.select(
        place=pl.col("ts_ms") * PLACES_PER_MS + TOPICS.index("sensors"),
        topic=pl.lit("sensors"),
        key="vehicle_id",
        value=pl.Series(frames, dtype=pl.Binary),
    )


def _changes(*values: pl.Expr) -> pl.Expr:
    return pl.any_horizontal(value.ne_missing(value.shift()) for value in values)
