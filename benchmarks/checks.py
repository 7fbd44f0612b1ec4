"""Whether a contender's results are those of our worker on the core job."""

from typing import NamedTuple

import polars as pl
from aiokafka import ConsumerRecord

from .feed import Feed
from .peers.gps import KINDS

SCORE_TOLERANCE = 1e-3
VALUE_TOLERANCE_MPS2 = 0.1  # positions are rounded to a centimetre, which the two smooth differently
_FIELDS = dict.fromkeys(("id", "vehicle_id", "driver_id", "trip_id", "kind"), pl.String) | {
    "ts_ms": pl.Int64,
    "value": pl.Float64,
    "p_drowsy": pl.Float64,
}


class Outputs(NamedTuple):
    """The results for `vehicle_ids`, complete before `until_ms`."""

    results: pl.DataFrame
    vehicle_ids: tuple[str, ...]
    until_ms: int


def outputs_of(records: list[ConsumerRecord], feed: Feed, seconds: int) -> Outputs:
    texts = pl.Series([record.value for record in records], dtype=pl.Binary).cast(pl.String)
    results = texts.str.json_decode(pl.Struct(_FIELDS)).struct.unnest()
    results = results.filter(pl.col("kind").is_null() | pl.col("kind").is_in(KINDS))
    return Outputs(results, feed.fleet.ids[: feed.vehicles], feed.fleet.start_ms + 1000 * seconds)


def compared(ours: Outputs, theirs: Outputs, by_score: bool) -> str:
    """Over the input that both had: the same results, once each, with the same ids, times and numbers."""
    shared = pl.col("vehicle_id").is_in(theirs.vehicle_ids) & (
        pl.col("ts_ms") < min(ours.until_ms, theirs.until_ms)
    )
    number = pl.coalesce(
        pl.col("value") / VALUE_TOLERANCE_MPS2, pl.col("p_drowsy") / SCORE_TOLERANCE * by_score
    )
    a, b = (one.results.filter(shared).with_columns(number=number) for one in (ours, theirs))
    pairs = a.join(b, ["id", "driver_id", "trip_id", "ts_ms"])
    equal = pairs.filter((pl.col("number") - pl.col("number_right")).abs() <= 1)["id"].n_unique()
    if 0 < equal == len(a) == len(b):
        return f"{equal:,} equal"
    return f"DIFFERS: {equal:,} equal of {len(b):,}; ours has {len(a):,}"
