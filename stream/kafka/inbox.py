"""A task's input partitions, kept abreast by Kafka's timestamps while any of them is behind."""

import functools
import math
from bisect import bisect_left
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, Protocol

import numpy as np
from aiokafka import TopicPartition

from ..batch import Batch
from .client import Headers
from .feeding import REPLAY_HEADER

MAX_HELD = 100_000
RUSH_S = 2.0  # how long a fast replay's next messages are waited for


class Message(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class Fetch(NamedTuple):
    """A partition's records from `start` to before `stop`. `end` is the log's, if that is fresh news."""

    start: int
    stop: int
    end: int | None
    records: list[Message]


@dataclass
class Lane:
    position: int
    held: list[Message] = field(default_factory=list)
    lag: int | None = None
    newest_ms: float = -math.inf
    rushed_s: float = -math.inf

    def holds_a_rush(self) -> bool:
        return bool(self.held) and _mark(self.held[-1].headers).endswith(b"fast")

    def is_settled(self, now_s: float) -> bool:
        """Nothing is on its way that belongs before what the other lanes hold."""
        return self.lag == 0 and now_s - self.rushed_s > RUSH_S


class Inbox:
    def __init__(self, offsets: dict[TopicPartition, int]) -> None:
        self.lanes = {partition: Lane(offset) for partition, offset in offsets.items()}
        self._rushed_s = -math.inf

    def wanted(self) -> dict[TopicPartition, int]:
        """Where to fetch from next; a lane that is ahead of another waits."""
        slowest_ms = min(lane.newest_ms for lane in self.lanes.values())
        return {
            partition: lane.position
            for partition, lane in self.lanes.items()
            if len(lane.held) < MAX_HELD // 10 or lane.newest_ms <= max(slowest_ms, lane.held[0].timestamp)
        }

    def add(self, fetches: dict[TopicPartition, Fetch], now_s: float) -> None:
        for partition, lane in self.lanes.items():
            if (fetch := fetches.get(partition)) and fetch.start == lane.position:
                self._extend(lane, fetch, now_s)
            if lane.holds_a_rush():
                self._rushed_s = now_s

    def _extend(self, lane: Lane, fetch: Fetch, now_s: float) -> None:
        """When a fast replay begins, every lane is waited for; after that, only those that it fills."""
        records, lane.position = fetch.records, fetch.stop
        lane.lag = None if fetch.end is None else max(fetch.end - fetch.stop, 0)
        if records:
            lane.held += records
            lane.newest_ms = records[-1].timestamp
            if lane.holds_a_rush():
                for rushed in self.lanes.values() if now_s - self._rushed_s > RUSH_S else [lane]:
                    rushed.rushed_s = now_s

    def take(self, now_s: float) -> dict[TopicPartition, list[Message]]:
        """The records from before the time that every lane has reached."""
        lanes = self.lanes.values()
        reached_ms = min((lane.newest_ms for lane in lanes if not lane.is_settled(now_s)), default=math.inf)
        taken = {}
        for partition, lane in self.lanes.items():
            count = bisect_left(lane.held, reached_ms, key=attrgetter("timestamp"))
            count = len(lane.held) if len(lane.held) - count >= MAX_HELD else count
            taken[partition], lane.held = lane.held[:count], lane.held[count:]
        return taken

    @property
    def offsets(self) -> dict[TopicPartition, int]:
        """The first offset of each partition that has not been taken."""
        return {
            partition: lane.held[0].offset if lane.held else lane.position
            for partition, lane in self.lanes.items()
        }

    @property
    def is_caught_up(self) -> bool:
        return all(lane.lag == 0 for lane in self.lanes.values())


def as_batch(name: str, tp: TopicPartition, records: list[Message]) -> Batch:
    if not records:
        return Batch(name)
    headers = [record.headers for record in records]
    alike = headers.count(headers[0]) == len(headers)
    return Batch(
        name,
        [record.value or b"" for record in records],
        np.fromiter([record.timestamp for record in records], np.int64, len(records)),
        _run(tuple(headers[0])) if alike else np.array([_run(tuple(own)) for own in headers]),
        [record.key for record in records],
        lambda row: f"{tp.topic}:{tp.partition}:{records[row].offset}",
    )


def _mark(headers: Headers) -> bytes:
    return dict(headers).get(REPLAY_HEADER) or b""


@functools.lru_cache(maxsize=256)
def _run(headers: Headers) -> int:
    number = _mark(headers).partition(b" ")[0][:18]
    return int(number) if number.isdigit() else 0
