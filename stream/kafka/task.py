"""Work that one worker owns at a time, whose results, state and offsets commit in one transaction."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from aiokafka import TopicPartition

from ...models.service import Models
from ...telemetry.results import PUBLIC_TOPICS, Results
from ...telemetry.settings import Settings
from ..state import Stateful
from . import metrics
from .checkpoints import Checkpoint, Checkpoints
from .client import Record, connected, new_consumer, new_producer, send_all, stop
from .inbox import Fetch, Inbox, Message
from .model_topic import Mirror
from .reading import group_of, group_offsets

log = logging.getLogger(__name__)

FLUSH_S = 0.1
MAX_UNSENT = 50_000
WRITE_TIMEOUT_S = 50
CHECKPOINT_SHARE = 0.1  # checkpoints grow rarer rather than take more of the time than this
MAX_REST_S = 25
GOLDEN_RATIO = 1.618  # its multiples spread evenly, however many there are

_to_json, _to_msgpack = msgspec.json.Encoder().encode, msgspec.msgpack.Encoder().encode
Taken = dict[TopicPartition, list[Message]]


class Context(NamedTuple):
    """What a worker's tasks share."""

    settings: Settings
    partitions: dict[str, int]
    models: Models
    mirror: Mirror


class Task:
    """`step` never waits for Kafka: one write at a time goes on behind it, and its failure is the task's."""

    subject: Stateful | None = None
    checkpoints: Checkpoints | None = None
    turn = 0

    def __init__(self, context: Context, name: str, inputs: list[TopicPartition]) -> None:
        self.context, self.settings, self.name, self.inputs = context, context.settings, name, inputs
        self.inbox: Inbox | None = None
        self._transactions = new_producer(self.settings, transactional_id=self.settings.prefix + name)
        self._at_once = new_producer(self.settings)
        self._unsent: defaultdict[tuple[str, int], list[Record]] = defaultdict(list)
        self._urgent: list[tuple[str, dict[str, Any]]] = []
        self._urgent_sends: list[asyncio.Future] = []
        self._urgent_waiting, self._urgent_order = 0, asyncio.Lock()
        self._committed: dict[TopicPartition, int] = {}
        self._in_transaction = self._closing_books = self.changed = False
        self._flush_at_s = self._commit_at_s = 0.0
        self._io = asyncio.ensure_future(self._take_over())

    def work(self, taken: Taken, now_s: float) -> None:
        raise NotImplementedError

    async def before_commit(self) -> None:
        """The last chance to change state. No input is taken meanwhile."""

    def after_commit(self) -> None:
        pass

    def topic(self, name: str, partition: int) -> TopicPartition:
        return TopicPartition(self.settings.prefix + name, partition)

    def emit(self, results: Results, partition: int) -> None:
        """Alerts leave at once, and may be repeated after a crash. All else waits for the commit to count."""
        for topic, records in results.by_topic():
            metrics.count_results(topic, records)
            encode, self.changed = _to_json if topic in PUBLIC_TOPICS else _to_msgpack, True
            encoded = [((record.vehicle_id or "").encode() or None, encode(record)) for record in records]
            if topic == "alerts":
                for key, value in encoded:
                    self.send_at_once(topic, key=key, value=value)
            elif topic != "examples" or self.settings.learn:
                self.send(topic, partition % self.context.partitions[topic], encoded)

    def send(self, topic: str, partition: int, records: Sequence[Record]) -> None:
        self._unsent[topic, partition] += records

    def send_at_once(self, topic: str, **record: Any) -> None:
        self._urgent.append((self.settings.prefix + topic, record))
        self._urgent_waiting += 1

    def commit_soon(self) -> None:
        self._commit_at_s = 0

    def wanted(self) -> dict[TopicPartition, int]:
        has_room = sum(map(len, self._unsent.values())) + self._urgent_waiting < MAX_UNSENT
        return self.inbox.wanted() if self.inbox and has_room and not self._closing_books else {}

    async def step(self, fetches: dict[TopicPartition, Fetch]) -> None:
        if self._io.done():
            self._io.result()
        if self.inbox is None:
            return
        now_s = time.monotonic()
        self.inbox.add(fetches, now_s)
        if self._closing_books:
            return
        self.work(self.inbox.take(now_s), now_s)
        if self._urgent:
            self._urgent_sends.append(asyncio.ensure_future(self._send_urgent(self._urgent)))
            self._urgent = []
        if self._io.done():
            self._io.result()
            if self._has_news() and now_s >= self._commit_at_s:
                self._begin(self._commit())
            elif self._unsent and now_s >= self._flush_at_s:
                self._begin(self._flush(self._take_unsent()))

    async def hand_over(self) -> None:
        """Commit all that has been done, so that the next owner repeats nothing."""
        if self.inbox:
            await self._io
            if self._has_news():
                await self._begin(self._commit())

    async def close(self) -> None:
        for write in (writes := [self._io, *self._urgent_sends]):
            write.cancel()
        await asyncio.gather(*writes, return_exceptions=True)
        await asyncio.gather(stop(self._transactions), stop(self._at_once))

    def _has_news(self) -> bool:
        return self.changed or bool(self.inbox and self.inbox.offsets != self._committed)

    def _plan_commit(self, now_s: float, rest_s: float = 0) -> None:
        """Each task keeps its own place in the interval, so that alerts never wait for several at once."""
        every_s = self.settings.checkpoint_s
        soonest_s = now_s + max(every_s / 2, rest_s)
        self._commit_at_s = soonest_s + (self.turn * GOLDEN_RATIO * every_s - soonest_s) % every_s

    def _begin(self, write: Coroutine) -> asyncio.Future:
        self._io = asyncio.ensure_future(asyncio.wait_for(write, WRITE_TIMEOUT_S))
        return self._io

    async def _take_over(self) -> None:
        """Starting the producer fences the last owner and ends its transaction, which settles its state."""
        started_s = time.monotonic()
        await asyncio.wait_for(
            asyncio.gather(self._transactions.start(), self._at_once.start()), WRITE_TIMEOUT_S
        )
        async with connected(new_consumer(self.settings), self.settings) as consumer:
            firsts = await consumer.beginning_offsets(self.inputs)
            if self.checkpoints and self.subject:
                stored = await self.checkpoints.restore(consumer, self.subject)
                offsets = {tp: stored.get(tp.topic.removeprefix(self.settings.prefix)) for tp in self.inputs}
            else:
                offsets = await group_offsets(self.settings, self.inputs)
        for tp, offset in offsets.items():
            if offset is not None and offset < firsts[tp]:
                log.error(
                    "%s lost offsets %d to %d to retention before they were read", tp, offset, firsts[tp] - 1
                )
        self._committed = {tp: max(offset or 0, firsts[tp]) for tp, offset in offsets.items()}
        self._plan_commit(time.monotonic())
        self.inbox = Inbox(self._committed)
        log.info("took over %s in %.2f s", self.name, time.monotonic() - started_s)

    async def _send_urgent(self, records: list[tuple[str, dict[str, Any]]]) -> None:
        async with self._urgent_order:
            acks = [await self._at_once.send(topic, **record) for topic, record in records]
        await asyncio.gather(*acks)
        self._urgent_waiting -= len(records)

    def _take_unsent(self) -> dict[tuple[str, int], list[Record]]:
        unsent, self._unsent, self._flush_at_s = self._unsent, defaultdict(list), time.monotonic() + FLUSH_S
        return unsent

    async def _flush(self, unsent: dict[tuple[str, int], list[Record]]) -> None:
        if not self._in_transaction:
            await self._transactions.begin_transaction()
            self._in_transaction = True
        await asyncio.gather(*(self._write(self.topic(*place), records) for place, records in unsent.items()))

    async def _write(self, tp: TopicPartition, records: Iterable[Record]) -> int:
        """Return the first record's offset."""
        sent = await send_all(
            self._transactions, tp.topic, tp.partition, records, timestamp_ms=time.time_ns() // 10**6
        )
        return (await asyncio.gather(*sent))[0].offset

    async def _commit(self) -> None:
        assert self.inbox
        self._closing_books = True
        await self.before_commit()
        self._closing_books = False
        # Nothing is awaited while the offsets, the state and the results are taken, so they agree.
        started_s, offsets, unsent = time.monotonic(), self.inbox.offsets, self._take_unsent()
        urgent, self._urgent_sends, self.changed = self._urgent_sends, [], False
        checkpoint = self._take_checkpoint(offsets)
        self._plan_commit(started_s, min((time.monotonic() - started_s) * 3 / CHECKPOINT_SHARE, MAX_REST_S))

        await self._flush(unsent)
        if self.checkpoints and checkpoint:
            at = await self._write(self.checkpoints.journal, self.checkpoints.journal_records(checkpoint))
            await self._write(self.checkpoints.state, self.checkpoints.state_records(checkpoint, at))
        await asyncio.gather(*urgent)
        await self._transactions.send_offsets_to_transaction(offsets, group_of(self.settings))
        await self._transactions.commit_transaction()
        self._committed, self._in_transaction = offsets, False
        metrics.CHECKPOINT_SECONDS.observe(time.monotonic() - started_s)
        self.after_commit()

    def _take_checkpoint(self, offsets: dict[TopicPartition, int]) -> Checkpoint | None:
        by_name = {tp.topic.removeprefix(self.settings.prefix): offset for tp, offset in offsets.items()}
        return self.checkpoints.take(self.subject, by_name) if self.checkpoints and self.subject else None
