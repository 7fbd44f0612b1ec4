"""An input as ready-made Kafka batches, encoded once and sent to each contender's own topics."""

import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import polars as pl
from aiokafka.producer.message_accumulator import BatchBuilder

from roadpulse.stream.kafka.client import partition_of

from .fleet import CYCLE_S, JOIN_S, SAMPLES_A_MESSAGE, Fleet
from .peers.plan import MARKER

PARTITIONS = 4
BATCH_BYTES = 256 * 1024


class Batch(NamedTuple):
    topic: str
    partition: int
    records: BatchBuilder


class Feed:
    """One kind of input from a fleet, or from its first `vehicles`."""

    def __init__(self, fleet: Fleet, kind: str, vehicles: int | None = None) -> None:
        self.fleet, self.kind, self.vehicles = fleet, kind, min(vehicles or len(fleet.ids), len(fleet.ids))
        self.topic, self.results = ("gps", "alerts") if kind == "gps" else ("sensors", "alertness")
        self._coming = (table.filter(pl.col("vehicle") < self.vehicles) for table in fleet.seconds(kind))
        self._made: list[list[Batch]] = []

    def batches(self, seconds: range) -> list[Batch]:
        while len(self._made) < seconds.stop:
            self._made.append(batched(self.topic, next(self._coming)))
        return [batch for second in seconds for batch in self._made[second]]

    def feedback(self, seconds: range) -> list[Batch]:
        return batched("feedback", pl.concat(map(self.fleet.feedback, seconds)))

    def markers(self, label: int) -> tuple[set[bytes], list[Batch]]:
        """A new vehicle for each partition, whose first result shows that a round is done."""
        names = (f"{MARKER}{label}-{number}" for number in count())
        ids = tuple(
            next(n for n in names if partition_of(n.encode(), PARTITIONS) == p) for p in range(PARTITIONS)
        )
        seconds = 2 * JOIN_S + CYCLE_S + 5 if self.kind == "gps" else 2
        messages = pl.concat(islice(replace(self.fleet, ids=ids).seconds(self.kind), seconds))
        return {name.encode() for name in ids}, batched(self.topic, messages)

    def samples(self, batches: Iterable[Batch]) -> int:
        return SAMPLES_A_MESSAGE[self.kind] * sum(batch.records.record_count() for batch in batches)


def placed(topic: str, messages: pl.DataFrame) -> pl.DataFrame:
    partitions = 1 if topic == "feedback" else PARTITIONS
    places = pl.Series([partition_of(key, partitions) for key in messages["key"].to_list()], dtype=pl.Int32)
    return messages.select("ts_ms", "key", "value", partition=places)


def batched(topic: str, messages: pl.DataFrame) -> list[Batch]:
    batches = []
    for (partition,), own in placed(topic, messages).partition_by("partition", as_dict=True).items():
        records, now_ms = None, time.time_ns() // 10**6
        for key, value in zip(own["key"].to_list(), own["value"].to_list(), strict=True):
            while records is None or records.append(timestamp=now_ms, key=key, value=value) is None:
                records = BatchBuilder(BATCH_BYTES, 0, is_transactional=False)
                batches.append(Batch(topic, partition, records))
    return batches
