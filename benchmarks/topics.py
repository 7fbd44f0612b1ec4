"""One run's own topics: made, fed, read, and deleted again."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from roadpulse.stream.kafka.client import connected, connection, new_consumer
from roadpulse.stream.kafka.reading import group_of, read_range
from roadpulse.stream.kafka.topics import ensure_topics
from roadpulse.telemetry.settings import Settings

from .feed import PARTITIONS, Batch


@dataclass
class Topics:
    settings: Settings
    producer: AIOKafkaProducer
    consumer: AIOKafkaConsumer
    admin: AIOKafkaAdminClient

    async def send(self, batches: Iterable[Batch]) -> None:
        acks = [
            await self.producer.send_batch(records, self.settings.prefix + topic, partition=partition)
            for topic, partition, records in batches
        ]
        await asyncio.gather(*acks)

    async def receive(self, timeout_ms: int) -> list[ConsumerRecord]:
        fetched = await self.consumer.getmany(timeout_ms=timeout_ms)
        return [record for records in fetched.values() for record in records]

    async def receive_rest(self) -> list[ConsumerRecord]:
        records = []
        for partition, end in (await self.consumer.end_offsets(list(self.consumer.assignment()))).items():
            while await self.consumer.position(partition) < end:
                records += await self.receive(100)
        return records

    async def count(self, topic: str) -> int:
        return sum((await self.consumer.end_offsets(self.partitions(topic))).values())

    async def last(self, topic: str, most: int) -> list[bytes]:
        """The values at the end of a topic's first partition."""
        partition = self.partitions(topic)[0]
        async with connected(new_consumer(self.settings, committed=False), self.settings) as consumer:
            end = (await consumer.end_offsets([partition]))[partition]
            return [r.value async for r in read_range(consumer, partition, max(end - most, 0)) if r.value]

    async def is_learned(self) -> bool:
        """Whether the learner has committed all the examples and feedback that there are."""
        inputs = [TopicPartition(self.settings.prefix + topic, 0) for topic in ("examples", "feedback")]
        done = await self.admin.list_consumer_group_offsets(group_of(self.settings), partitions=inputs)
        ends = await self.consumer.end_offsets(inputs)
        return all(max(done[tp].offset, 0) >= end for tp, end in ends.items())

    def partitions(self, topic: str) -> list[TopicPartition]:
        return [TopicPartition(self.settings.prefix + topic, partition) for partition in range(PARTITIONS)]


@asynccontextmanager
async def own_topics(broker: str, results: str) -> AsyncIterator[Topics]:
    """Results are read as they are written, without waiting for their transaction."""
    name = f"bench-{secrets.token_hex(4)}"
    settings = Settings(broker=broker, prefix=f"{name}.", partitions=PARTITIONS)
    await ensure_topics(settings)
    async with (
        connected(AIOKafkaProducer(**connection(settings)), settings) as producer,
        connected(new_consumer(settings, committed=False), settings) as consumer,
        connected(AIOKafkaAdminClient(**connection(settings)), settings) as admin,
    ):
        topics = Topics(settings, producer, consumer, admin)
        consumer.assign(topics.partitions(results))
        try:
            yield topics
        finally:
            consumer.unsubscribe()
            await admin.delete_topics([topic for topic in await admin.list_topics() if name in topic])
