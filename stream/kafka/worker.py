"""The worker: a Faust app whose agent runs a task for each partition that the group gives it."""

import asyncio
import logging
import signal
import time
from collections import Counter
from collections.abc import AsyncIterable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from ...models.folder import ModelFolder
from ...models.service import Models
from ...telemetry.errors import RoadpulseError, StateError
from ...telemetry.settings import Settings
from ..engine import warm_up
from . import hooks, metrics
from .engine_task import EngineTask
from .learner_task import LearnerTask
from .model_topic import mirrored
from .task import Context, Task
from .topics import ensure_topics
from .traccar_task import TraccarTask

log = logging.getLogger(__name__)

HAND_OVER_S = 20
GIVE_UP_S = 300  # without being ready
WATCH_S = 0.25


class Worker:
    def __init__(self, context: Context) -> None:
        self.context, self.settings = context, context.settings
        self.app = hooks.new_app(self.settings, self)
        self.tasks: dict[TopicPartition, Task] = {}  # by its first input
        self.ready = self._assigned = self._dropped = False
        self._generation = -1
        self._lock, self._fatal = asyncio.Lock(), asyncio.get_running_loop().create_future()

        inputs = ("gps", "sensors", *(("examples", "feedback") if self.settings.learn else ()))
        names = [self.settings.prefix + name for name in inputs]
        names += [self.settings.traccar_topic] if self.settings.traccar_topic else []
        topic = self.app.topic(*names, acks=False, schema=hooks.Deliveries())
        self.app.agent(topic, name="telemetry")(self._agent)
        self.app.on_partitions_revoked.connect(self._on_revoked)
        self.app.on_partitions_assigned.connect(self._on_assigned)

    def wanted(self) -> dict[TopicPartition, int]:
        return {tp: offset for task in self.tasks.values() for tp, offset in task.wanted().items()}

    async def _agent(self, deliveries: AsyncIterable[hooks.Delivery]) -> None:
        async for fetches, done in deliveries:
            async with self._lock:
                for key, task in list(self.tasks.items()) if self._assigned else ():
                    await self._guarded(key, task.step(fetches))
            done.set()

    async def _guarded(self, key: TopicPartition, work: Any) -> None:
        """A task that Kafka fails or fences is dropped, and only a new assignment brings it back."""
        try:
            await work
        except (KafkaError, TimeoutError, RoadpulseError) as error:
            if isinstance(error, StateError):
                return self._fail(error)
            log.warning("dropped %s, to be restored from its checkpoint: %r", self.tasks[key].name, error)
            metrics.FAILURES.inc()
            await self.tasks.pop(key).close()
            if self._assigned and not self._dropped:
                hooks.rejoin(self.app)
            self._dropped = True
        except Exception as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        self._assigned = False
        if not self._fatal.done():
            self._fatal.set_result(error)

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        async with self._lock:
            self._assigned = False
            if not self._fatal.done():
                await asyncio.gather(
                    *(
                        self._guarded(key, asyncio.wait_for(task.hand_over(), HAND_OVER_S))
                        for key, task in self.tasks.items()
                    )
                )

    async def _on_assigned(self, _: Any, assigned: set[Any], *__: Any, **___: Any) -> None:
        """A task stays in memory only if no other worker can have owned it in between."""
        async with self._lock:
            makers = {
                TopicPartition(*tp): maker for tp in assigned if (maker := self._maker(TopicPartition(*tp)))
            }
            unbroken = self.app.consumer_generation_id <= self._generation + 1
            self._generation = self.app.consumer_generation_id
            await asyncio.gather(
                *[self.tasks.pop(key).close() for key in list(self.tasks) if not (unbroken and key in makers)]
            )
            self.tasks |= {key: make() for key, make in makers.items() if key not in self.tasks}
            self._assigned, self._dropped = not self._fatal.done(), False
            log.info("assigned %s", sorted(task.name for task in self.tasks.values()))

    def _maker(self, tp: TopicPartition) -> Callable[[], Task] | None:
        if tp.topic == self.settings.traccar_topic:
            return partial(TraccarTask, self.context, tp)
        if tp.partition >= self.context.partitions[tp.topic.removeprefix(self.settings.prefix)]:
            self._fail(
                RoadpulseError(f"{tp.topic} has gained partitions, which parts vehicles from their state")
            )
        elif tp.topic == f"{self.settings.prefix}gps":
            return partial(EngineTask, self.context, tp.partition)
        elif tp.topic == f"{self.settings.prefix}examples":
            return partial(LearnerTask, self.context)
        return None

    async def watch(self, beat: Callable[[], None]) -> None:
        """Keep the gauges and limits current, and raise once the worker cannot go on."""
        ready_s = time.monotonic()
        while not (error := self._fatal.result() if self._fatal.done() else hooks.crash_of(self.app)):
            beat()
            self.context.models.refresh()
            lanes = [
                (tp, lane)
                for task in self.tasks.values()
                if task.inbox
                for tp, lane in task.inbox.lanes.items()
            ]
            restored = (
                self._assigned and not self._dropped and all(task.inbox for task in self.tasks.values())
            )
            ready = restored and (not lanes or any(lane.lag is not None for _, lane in lanes))
            if ready and not self.ready:
                log.info("ready")
            self.ready, ready_s = ready, time.monotonic() if ready else ready_s
            if time.monotonic() - ready_s > GIVE_UP_S:
                raise RoadpulseError(
                    f"no working assignment from Kafka at {self.settings.broker} for {GIVE_UP_S} s"
                )
            self._measure(lanes)
            await asyncio.sleep(WATCH_S)
        raise error

    def _measure(self, lanes: list[Any]) -> None:
        engines = [task.engine for task in self.tasks.values() if isinstance(task, EngineTask)]
        vehicles = sum(len(engine.fleet.slots) for engine in engines)
        for engine in engines:
            engine.room = len(engine.fleet.slots) + -((vehicles - self.settings.max_vehicles) // len(engines))
        metrics.VEHICLES.set(vehicles)
        lags = Counter[str]()
        for tp, lane in lanes:
            lags[tp.topic.removeprefix(self.settings.prefix)] += (lane.lag or 0) + len(lane.held)
        metrics.show(lags, self.context.models, self.context.mirror.refused)

    async def leave(self) -> None:
        await self._on_revoked()
        await asyncio.gather(*[self.tasks.pop(key).close() for key in list(self.tasks)])
        with suppress(Exception):
            await asyncio.wait_for(self.app.stop(), 10)


async def run_worker(settings: Settings, models_folder: Path | None) -> None:
    """Work until SIGTERM or SIGINT, then hand over and return. Raises if it cannot go on."""
    worker, beat_s = None, time.monotonic()

    def beat() -> None:
        nonlocal beat_s
        beat_s = time.monotonic()

    if settings.metrics_port is not None:
        probes = {
            "/live": lambda: time.monotonic() - beat_s < 120,
            "/ready": lambda: bool(worker and worker.ready),
        }
        metrics.serve(settings.metrics_host, settings.metrics_port, probes)
    partitions = await ensure_topics(settings)
    warm_up(settings)
    stopping = asyncio.Event()
    for signum in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signum, stopping.set)

    async with mirrored(settings) as mirror:
        models = Models(mirror.folder, *([ModelFolder(models_folder)] if models_folder else []))
        worker = Worker(Context(settings, partitions, models, mirror))
        jobs = [
            asyncio.ensure_future(job)
            for job in (stopping.wait(), worker.watch(beat), mirror.follow(models.refresh))
        ]
        starting = asyncio.ensure_future(worker.app.start())
        try:
            done, _ = await asyncio.wait([*jobs, starting], return_when=asyncio.FIRST_COMPLETED)
            if done == {starting} and starting.result() is None:
                done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            for job in done:
                job.result()
        finally:
            for job in (*jobs, starting):
                job.cancel()
            await worker.leave()
