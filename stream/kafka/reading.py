"""Reading topics outside any consumer group."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from ...telemetry.results import StoredTrack
from ...telemetry.settings import Settings
from .client import connected, connection, new_consumer
from .topics import ensure_topics

LOST_AFTER_S = 10


class Fetched(NamedTuple):
    """Values by topic, named without the prefix, and how many records are still to come."""

    records: dict[str, list[bytes]]
    lag: int


class Progress(NamedTuple):
    """Input messages that the workers have checkpointed, and those that they have not."""

    consumed: int
    lag: int


def group_of(settings: Settings) -> str:
    return f"{settings.prefix}workers"


async def subscribe(
    settings: Settings, topics: Sequence[str], *, from_start: bool = False, committed: bool = False
) -> AsyncGenerator[Fetched, None]:
    """Follow topics, yielding several times a second even when nothing comes."""
    partitions = await _partitions(settings, topics)
    async with connected(new_consumer(settings, committed), settings) as consumer:
        consumer.assign(partitions)
        ends = await consumer.end_offsets(partitions)
        for partition, offset in (
            await consumer.beginning_offsets(partitions) if from_start else ends
        ).items():
            consumer.seek(partition, offset)
        clock = asyncio.get_running_loop().time
        checked_s = clock()
        while True:
            records: dict[str, list[bytes]] = {}
            for partition, fetched in (await consumer.getmany(timeout_ms=250)).items():
                values = records.setdefault(partition.topic.removeprefix(settings.prefix), [])
                values += [record.value for record in fetched if record.value]
            if clock() - checked_s > 2:  # which also notices a broker that has gone
                ends = await asyncio.wait_for(consumer.end_offsets(partitions), LOST_AFTER_S)
                checked_s = clock()
            lags = [ends[partition] - await consumer.position(partition) for partition in partitions]
            yield Fetched(records, sum(max(lag, 0) for lag in lags))


async def group_offsets(
    settings: Settings, partitions: list[TopicPartition]
) -> dict[TopicPartition, int | None]:
    async with connected(AIOKafkaAdminClient(**connection(settings)), settings) as admin:
        found = await admin.list_consumer_group_offsets(group_of(settings), partitions=partitions)
    return {tp: found[tp].offset if tp in found and found[tp].offset >= 0 else None for tp in partitions}


async def worker_progress(settings: Settings) -> Progress:
    partitions = await _partitions(settings, ("gps", "sensors"))
    offsets = await group_offsets(settings, partitions)
    async with connected(new_consumer(settings), settings) as consumer:
        firsts, ends = await consumer.beginning_offsets(partitions), await consumer.end_offsets(partitions)
    done = {tp: max(offsets[tp] or 0, firsts[tp]) for tp in partitions}
    return Progress(sum(done.values()), sum(max(ends[tp] - done[tp], 0) for tp in partitions))


async def read_range(
    consumer: AIOKafkaConsumer, partition: TopicPartition, start: int, stop: int | None = None
) -> AsyncIterator[ConsumerRecord]:
    """The records from `start` to before `stop`, by default the present end. The consumer is left there."""
    consumer.assign([partition])
    consumer.seek(partition, start)
    stop = int((await consumer.end_offsets([partition]))[partition]) if stop is None else stop
    while await consumer.position(partition) < stop:
        async with asyncio.timeout(3 * LOST_AFTER_S):
            before, fetched = await consumer.position(partition), []
            while await consumer.position(partition) == before:  # transaction markers move it too
                fetched = (await consumer.getmany(timeout_ms=20)).get(partition, [])
        for record in fetched:
            if record.offset < stop:
                yield record
    consumer.seek(partition, stop)


def stored_tracks(settings: Settings) -> Iterator[StoredTrack]:
    """All that the `tracks` topic holds now."""
    from ..archive import decode_track

    async def read() -> AsyncGenerator[bytes, None]:
        partitions = await _partitions(settings, ["tracks"])
        async with connected(new_consumer(settings), settings) as consumer:
            for partition, first in (await consumer.beginning_offsets(partitions)).items():
                async for record in read_range(consumer, partition, first):
                    yield record.value or b""

    async def take() -> bytes | None:
        return await anext(values, None)

    with asyncio.Runner() as runner:
        values = read()
        while (value := runner.run(take())) is not None:
            yield decode_track(value)


async def _partitions(settings: Settings, topics: Sequence[str]) -> list[TopicPartition]:
    counts = await ensure_topics(settings)
    return [TopicPartition(settings.prefix + topic, i) for topic in topics for i in range(counts[topic])]
