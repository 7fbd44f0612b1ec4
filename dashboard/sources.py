"""Where the page's results come from, and where its feedback goes."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import aclosing
from pathlib import Path

import msgspec

from ..telemetry.errors import RoadpulseError
from ..telemetry.messages import DrowsinessFeedback
from ..telemetry.results import PUBLIC_TOPICS, Results
from ..telemetry.settings import Settings
from .board import Board
from .folder import ResultFolder

POLL_S = 0.2
RETRY_S = 2.0
RATE_OVER_S = 30.0
BEHIND_RESULTS = 20_000
MAX_WAITING = 2000  # batches that no page has taken


class Source(ABC):
    """Keeps `board` up to date, or says in `trouble` why it cannot. `lag` is of input messages."""

    unit = "messages"

    def __init__(self, name: str) -> None:
        self.name, self.board, self.state = name, Board(), "Connecting"
        self.trouble: str | None = None
        self.lag: int | None = None
        self._counts: deque[tuple[float, int]] = deque(maxlen=round(RATE_OVER_S / POLL_S))

    async def run(self) -> None:
        while True:
            try:
                await self.follow()
            except* Exception as errors:  # whatever it is, the page must not go on looking live
                error = errors.exceptions[0]
                self.state, self.trouble, self.lag = "Disconnected", str(error) or repr(error), None
                self._counts.clear()
            await asyncio.sleep(RETRY_S)

    def throughput(self) -> float | None:
        """So many of `unit` a second."""
        if len(self._counts) < 2:
            return None
        (first_s, first), (last_s, last) = self._counts[0], self._counts[-1]
        return max(last - first, 0) / max(last_s - first_s, POLL_S)

    def _count(self, total: int) -> None:
        self._counts.append((time.monotonic(), total))
        while self._counts[0][0] < self._counts[-1][0] - RATE_OVER_S:
            self._counts.popleft()

    @abstractmethod
    async def follow(self) -> None: ...

    @abstractmethod
    async def send(self, feedback: DrowsinessFeedback) -> str:
        """Pass on a dispatcher's verdict, and say where it went."""


class KafkaSource(Source):
    def __init__(self, settings: Settings, from_start: bool) -> None:
        super().__init__(f"Kafka at {settings.broker}")
        self._settings, self._from_start = settings, from_start

    async def follow(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_results())
            tasks.create_task(self._follow_workers())

    async def _follow_results(self) -> None:
        from ..stream.kafka.reading import subscribe

        async with aclosing(subscribe(self._settings, PUBLIC_TOPICS, from_start=self._from_start)) as fetches:
            async for fetched in fetches:
                if self.trouble and self._from_start:
                    self.board.clear()
                self.board.read(fetched.records)
                self.state, self.trouble = "Catching up" if fetched.lag > BEHIND_RESULTS else "Live", None
                await asyncio.sleep(0)

    async def _follow_workers(self) -> None:
        from ..stream.kafka.reading import worker_progress

        while True:
            consumed, self.lag = await worker_progress(self._settings)
            self._count(consumed)
            await asyncio.sleep(RETRY_S)

    async def send(self, feedback: DrowsinessFeedback) -> str:
        from ..stream.kafka.feeding import send_feedback

        await send_feedback(self._settings, feedback)
        return "Sent to the learner"


class FolderSource(Source):
    unit = "results"

    def __init__(self, folder: Path) -> None:
        super().__init__(f"Replay in {folder.resolve().name}")
        self._folder = folder

    async def follow(self) -> None:
        files = ResultFolder(self._folder)
        while not files.rewritten():
            records = files.read()
            if self.state != "Following":
                self.board.clear()
            self.board.read(records)
            self.state, self.trouble = "Following", None
            self._count(self.board.results)
            await asyncio.sleep(0.01 if records else POLL_S)
        self.state = "Starting again"

    async def send(self, feedback: DrowsinessFeedback) -> str:
        with (self._folder / "feedback.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(feedback) + b"\n")
        return "Saved in feedback.jsonl"


class LocalSource(Source):
    """For a host in another thread, which calls `put` and `feedback`, and sets `state`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.state = "Starting"
        self._results: deque[tuple[Results, int]] = deque(maxlen=MAX_WAITING)
        self._feedback: deque[bytes] = deque()

    def put(self, results: Results, messages_so_far: int) -> None:
        self._results.append((results, messages_so_far))

    def feedback(self) -> list[bytes]:
        return [self._feedback.popleft() for _ in range(len(self._feedback))]

    async def follow(self) -> None:
        messages = 0
        while True:
            while self._results:
                results, messages = self._results.popleft()
                self.board.take(results)
            if messages:
                self._count(messages)
            await asyncio.sleep(POLL_S)

    async def send(self, feedback: DrowsinessFeedback) -> str:
        if self.state == "Ended":
            raise RoadpulseError("the fleet has stopped, and its learner with it")
        self._feedback.append(msgspec.json.encode(feedback))
        return "Sent to the learner"
