"""One partition of `gps` and `sensors`, through an engine of its own."""

import asyncio
import time
from itertools import filterfalse

from aiokafka import TopicPartition

from ...telemetry.messages import MAX_MESSAGE_BYTES
from ...telemetry.results import StoredTrack
from ...telemetry.units import DAY_MS
from .. import reviser
from ..archive import decode_track
from ..batch import Batch
from ..engine import Engine
from . import metrics
from .checkpoints import Checkpoints
from .client import connected, new_consumer, partition_of
from .inbox import Message, as_batch
from .reading import read_range
from .task import Context, Taken, Task

MAX_KEY_BYTES = 1024  # no vehicle's id is longer
TICK_S = 1.0
MAX_TICK_MS = 5000  # a longer pause was the worker's or the broker's, and no vehicle's silence


class EngineTask(Task):
    def __init__(self, context: Context, partition: int) -> None:
        self.settings, self._partition, self.turn = context.settings, partition, partition + 1
        self.subject = self.engine = Engine(context.settings, context.models)
        self.checkpoints = Checkpoints(self.topic("state", partition), self.topic("journal", partition))
        self._tick_s, self._read_ms, self._backlog_ms = time.monotonic(), 0, 0
        self._own_keys: set[bytes] = set()
        self._due: dict[reviser.Due, int] = {}
        self._search: asyncio.Future[list[StoredTrack]] | None = None
        super().__init__(
            context, f"engine-{partition}", [self.topic("gps", partition), self.topic("sensors", partition)]
        )

    def work(self, taken: Taken, now_s: float) -> None:
        now_ms = time.time_ns() // 10**6
        if filled := [records for records in taken.values() if records]:
            gps, sensors = (self._own(tp, taken[tp]) for tp in self.inputs)
            self.emit(self.engine.process(gps, sensors, now_ms), self._partition)
            metrics.LATENCY_SECONDS.observe(
                time.time() - min(records[0].timestamp for records in filled) / 1000
            )
            read_ms = max(self._read_ms, *(records[-1].timestamp for records in filled))
            self._backlog_ms += min(read_ms - self._read_ms, MAX_TICK_MS) if self._read_ms else 0
            self._read_ms = read_ms
        if now_s - self._tick_s >= TICK_S:
            self._tick(now_s, now_ms)

    def _own(self, tp: TopicPartition, records: list[Message]) -> Batch:
        """Pass on the records that another partitioner put here, so that a vehicle's streams meet."""
        name, count = tp.topic.removeprefix(self.settings.prefix), self.context.partitions["gps"]
        batch = as_batch(name, tp, records)
        if len(self._own_keys) > 2 * self.settings.max_vehicles:
            self._own_keys.clear()
        new = set(filterfalse(self._own_keys.__contains__, batch.keys or ()))
        strays = {
            key
            for key in new
            if key and len(key) <= MAX_KEY_BYTES and partition_of(key, count) != tp.partition
        }
        self._own_keys |= {key for key in new - strays if key and len(key) <= MAX_KEY_BYTES}
        if strays:
            for r in records:
                if _passes_on(r, strays):
                    metrics.FORWARDED.inc()
                    self.send_at_once(
                        name, key=r.key, value=r.value, timestamp_ms=r.timestamp, headers=r.headers
                    )
            batch = as_batch(name, tp, [record for record in records if not _passes_on(record, strays)])
        metrics.MESSAGES.labels(name).inc(len(batch.values))
        return batch

    def _tick(self, now_s: float, now_ms: int) -> None:
        """Silence is measured on the wall clock while caught up, and in a backlog on the log's own."""
        assert self.inbox
        wall_ms = min(round((now_s - self._tick_s) * 1000), MAX_TICK_MS)
        listened_ms = wall_ms if self.inbox.is_caught_up else self._backlog_ms
        self._tick_s, self._backlog_ms, vehicles = now_s, 0, len(self.engine.fleet.slots)
        self.emit(
            self.engine.elapse(listened_ms, round(self.settings.silence_s * 1000), now_ms), self._partition
        )
        self.changed |= len(self.engine.fleet.slots) != vehicles
        if self._search is None:
            self.changed |= bool(reviser.due(self.engine))
        elif self._search.done():
            self._revise(self._search.result())

    async def before_commit(self) -> None:
        if self._search is None:
            self._due = {job: self._trips_ended(job.vehicle_id) for job in reviser.due(self.engine)}

    def after_commit(self) -> None:
        """The tracks that the late fixes need are on their topic now."""
        if self._due and self._search is None:
            self._search = asyncio.ensure_future(self._stored_tracks())

    async def _stored_tracks(self) -> list[StoredTrack]:
        tp, keys = self.topic("tracks", self._partition), {job.vehicle_id.encode() for job in self._due}
        async with connected(new_consumer(self.settings), self.settings) as consumer:
            from_ms = min(job.from_ms for job in self._due) - DAY_MS  # a clock may be that far ahead
            first = (await consumer.offsets_for_times({tp: max(from_ms, 0)}))[tp]
            if first is None:
                return []
            return [
                decode_track(r.value or b"")
                async for r in read_range(consumer, tp, first.offset)
                if r.key in keys
            ]

    def _revise(self, stored: list[StoredTrack]) -> None:
        by_vehicle: dict[str, list[StoredTrack]] = {}
        for part in stored:
            by_vehicle.setdefault(part.vehicle_id, []).append(part)
        for job, ended in self._due.items():
            if self._trips_ended(job.vehicle_id) == ended:  # or a track is missing, and the job comes again
                self.emit(
                    reviser.revise(self.engine, job, by_vehicle.get(job.vehicle_id, [])), self._partition
                )
        self._due, self._search, self.changed = {}, None, True

    def _trips_ended(self, vehicle_id: str) -> int:
        return int(self.engine.fleet["gps"]["trips"][self.engine.fleet.slots[vehicle_id]])

    async def close(self) -> None:
        if self._search:
            self._search.cancel()
        await super().close()


def _passes_on(record: Message, strays: set[bytes]) -> bool:
    """An oversized record stays, to be rejected: the producer might refuse it."""
    return record.key in strays and len(record.value or b"") <= MAX_MESSAGE_BYTES
