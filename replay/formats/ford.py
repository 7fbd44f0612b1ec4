"""Ford's Stay Alert: `TrialID,ObsNum,IsAlert` and the channels, a row every 100 ms."""

from collections.abc import Iterator, Sequence

import polars as pl

from ..cells import Batch
from ..files import File
from ..finding import has_columns, plain, vehicle_names
from ..options import START_MS, ReadOptions
from ..tables import read_batches
from ..timeline import Frames
from ..wire import drowsiness_messages, ending_trips, gathered, sensor_messages

PERIOD_MS = 100
CHANNELS = tuple(
    f"{kind}{n}" for kind, count in (("P", 8), ("E", 11), ("V", 11)) for n in range(1, count + 1)
)


def find(files: Sequence[File]) -> list[File]:
    def is_ford(names: set[str]) -> bool:
        return {"trialid", "obsnum"} <= names and not names.isdisjoint(["isalert", *map(plain, CHANNELS)])

    return [file for file in files if has_columns(file, is_ford)]


def read(files: Sequence[File], options: ReadOptions) -> Frames:
    for file, name in vehicle_names(files).items():
        for samples, share in _whole_trials(file, name):
            samples = samples.sort(pl.col("trip_id").rle_id(), "ts_ms", maintain_order=True)
            sensors = sensor_messages(ending_trips(samples.drop("drowsy")), options)
            yield gathered([sensors, drowsiness_messages(samples, options)], share)


def _whole_trials(file: File, name: str) -> Iterator[tuple[pl.DataFrame, float]]:
    held: list[pl.DataFrame] = []  # the last trial so far, which the next batch may continue
    seen: set[str] = set()
    last, share = None, 0.0
    for batch in read_batches(file):
        samples = _samples(batch, name)
        trials, share = samples["trip_id"], share + batch.share
        starts = trials.ne_missing(trials.shift(fill_value=last)).arg_true().to_list()
        for start in starts:
            if (last := trials[start]) in seen:
                column = next(name for name in batch.cells.columns if plain(name) == "trialid")
                cause = "returns after another trial; sort the rows by TrialID"
                batch.refuse(column, batch.rows == batch.rows[start], cause)
            seen.add(last)
        if starts:
            yield pl.concat([*held, samples[: starts[-1]]]), share
            held, share, samples = [], 0.0, samples[starts[-1] :]
        held.append(samples)
    yield pl.concat(held), share


def _samples(batch: Batch, name: str) -> pl.DataFrame:
    names = {plain(column): column for column in batch.cells.columns}
    trial, observation = (counter(batch, names.pop(column)) for column in ("trialid", "obsnum"))
    label = names.pop("isalert", None)
    known = {plain(channel): channel for channel in CHANNELS}
    channels = {channel: names.pop(key) for key, channel in known.items() if key in names}
    return pl.DataFrame(
        {
            "vehicle_id": f"{name}_" + trial.cast(pl.String),
            "ts_ms": START_MS + PERIOD_MS * observation,
            "trip_id": trial.cast(pl.String),
            **{channel: batch.numbers(column) for channel, column in channels.items()},
        }
    ).with_columns(drowsy=~batch.flags(label) if label else pl.lit(None, pl.Boolean))


def counter(batch: Batch, column: str) -> pl.Series:
    numbers = batch.numbers(column)
    wrong = (numbers % 1 != 0) | ~numbers.is_between(0, 1e12)
    batch.refuse(column, wrong.fill_null(True), "is not a whole number from 0")
    return numbers.cast(pl.Int64)
