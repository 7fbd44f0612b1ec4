"""Every use of aiokafka's private hooks for reading. Its record objects cost more than decoding a fix."""

import asyncio
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher

from ...telemetry.settings import Settings
from .client import new_consumer
from .inbox import Fetch

POLL_S = 0.05
FRESH_MS = 2000  # how long the broker's word on the end of a log counts


def new_batch_consumer(settings: Settings, **options: Any) -> AIOKafkaConsumer:
    """A consumer for `fetch`."""
    fetcher.PartitionRecords = _partition_records  # type: ignore[misc]
    return new_consumer(settings, key_deserializer=_IN_BATCHES, max_partition_fetch_bytes=2**20, **options)


async def fetch(consumer: AIOKafkaConsumer, wanted: dict[TopicPartition, int]) -> dict[TopicPartition, Fetch]:
    """What comes soon from these offsets, on those of the partitions that are assigned."""
    subscriptions = consumer._subscription
    assignment = subscriptions.subscription and subscriptions.subscription.assignment
    consumer._coordinator.check_errors()  # type: ignore[union-attr]
    if (
        not assignment
        or subscriptions.reassignment_in_progress
        or not (asked := wanted.keys() & assignment.tps)
    ):
        await asyncio.sleep(POLL_S)
        return {}
    states = {tp: assignment.state_value(tp) for tp in asked}
    for tp, state in states.items():
        if not state.has_valid_position or state.position != wanted[tp]:
            consumer.seek(tp, wanted[tp])
    try:
        async with asyncio.timeout(1):  # it would wait out a rebalance
            batches: dict[Any, Any] = await consumer.getmany(*asked, timeout_ms=round(POLL_S * 1000))
    except TimeoutError:
        return {}
    fresh_ms = time.time() * 1000 - FRESH_MS
    return {
        tp: Fetch(
            wanted[tp],
            state.position,
            state.lso if (state.timestamp or 0) > fresh_ms else None,
            list(chain.from_iterable(batches.get(tp, ()))),
        )
        for tp, state in states.items()
        if assignment.active and state.has_valid_position
    }


class _Run(NamedTuple):
    offset: int  # the last record's
    records: list[Any]


class _OneRun:
    """A record batch that shows aiokafka a single record, which holds them all."""

    def __init__(self, batch: Any, first_offset: int) -> None:
        self._batch, self._first_offset = batch, first_offset

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        return next(self._batch)

    def __iter__(self) -> Iterator[_Run]:
        records = list(self._batch)
        if records and records[0].offset < self._first_offset:
            records = [record for record in records if record.offset >= self._first_offset]
        return iter([_Run(records[-1].offset, records)] if records else [])


class _Runs:
    def __init__(self, batches: Any, first_offset: int) -> None:
        self.has_next = batches.has_next
        self.next_batch = lambda: _OneRun(batches.next_batch(), first_offset)


_IN_BATCHES = object()
_PartitionRecords = fetcher.PartitionRecords


def _partition_records(
    tp: Any, batches: Any, aborted: Any, offset: int, key_deserializer: Any, *rest: Any
) -> Any:
    """aiokafka still checks checksums and skips aborted transactions."""
    if key_deserializer is not _IN_BATCHES:
        return _PartitionRecords(tp, batches, aborted, offset, key_deserializer, *rest)
    records = _PartitionRecords(tp, _Runs(batches, offset), aborted, offset, None, *rest)
    records._consumer_record = lambda _, run: run.records  # type: ignore[method-assign]
    return records
