"""Who runs, how each is started, and how much of each input it gets."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import msgspec

from tools.broker import free_port

from . import served
from .feed import PARTITIONS, Feed
from .install import java_peer, python_peer
from .peers.plan import Plan
from .processes import ROADPULSE, Failure, Process
from .topics import Topics

CORE, EVERYTHING, FLOOR = "roadpulse", "roadpulse-all", "floor"
KINDS = ("gps", "sensors", "frames")
CHECKPOINT_S = 5
PATIENCE_S = 300


class Share(NamedTuple):
    """Seconds of the fleet's time to warm up on and to be measured on; `vehicles`, if not the whole fleet."""

    warm_s: int
    measured_s: int
    vehicles: int | None = None


_OURS = Share(20, 220), Share(2, 20), Share(12, 80)
# By kind of input. Each is meant to keep its contender busy for somewhat more than a checkpoint interval.
SHARES = {
    CORE: _OURS,
    EVERYTHING: _OURS,
    FLOOR: _OURS,
    "kafka-streams": (Share(120, 220), Share(8, 14), Share(46, 46)),
    "bytewax": (Share(12, 70), Share(1, 7), Share(2, 25)),
    "quix": (Share(10, 30), Share(1, 3), Share(2, 11)),
    "faust": (Share(10, 60, 250), Share(2, 14, 100), Share(2, 14, 500)),
}
PEERS: dict[str, Callable[[], list[object]]] = {
    FLOOR: partial(python_peer, "floor", "aiokafka"),
    "kafka-streams": java_peer,
    "bytewax": partial(python_peer, "on_bytewax", "bytewax[kafka]"),
    "quix": partial(python_peer, "on_quix", "quixstreams"),
    "faust": partial(python_peer, "on_faust", "faust-streaming"),
}


@dataclass
class Bench:
    """What the runs of one benchmark share."""

    broker: str
    folder: Path
    seed: int
    profiler: str | None = None

    def models(self, name: str, feed: Feed) -> Path:
        signed = name == EVERYTHING and feed.kind == "gps"
        if not (folder := self.folder / ("signed" if signed else "models")).exists():
            served.publish_drowsiness(folder, self.seed)
            if signed:
                markers = map(bytes.decode, feed.markers(0)[0])  # so that the warm-up consults signatures too
                served.publish_signatures(folder, (*feed.fleet.ids, *markers), self.seed)
        return folder


@dataclass
class Running:
    processes: list[Process]
    ports: list[int]

    def __post_init__(self) -> None:
        self._deadline_s = time.monotonic() + PATIENCE_S

    def cpu_s(self) -> float:
        return sum(process.cpu_s() for process in self.processes)

    def check(self) -> None:
        for process in self.processes:
            process.check()
        if time.monotonic() > self._deadline_s:
            raise Failure(f"not done after {PATIENCE_S} s: {self.processes[0].said()}")

    async def until(self, done: Callable[[], object]) -> None:
        while not done():
            self.check()
            await asyncio.sleep(0.05)

    def metric(self, name: str | tuple[str, ...]) -> float:
        """The sum of the workers' metrics that start with `name`."""
        lines = (line for port in self.ports for line in (get(port, "/metrics") or "").splitlines())
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@asynccontextmanager
async def started(
    bench: Bench, name: str, topics: Topics, feed: Feed, copies: int = 1
) -> AsyncIterator[Running]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=bench.folder)))
        if name in PEERS:
            ports, launches = [], [(PEERS[name](), {"BENCH_PLAN": _plan(bench, topics, feed, str(folder))})]
        else:
            ports = [free_port() for _ in range(copies)]
            launches = [_worker(bench, name, topics, feed, port) for port in ports]
        processes = [
            stack.enter_context(closing(Process(*launch, folder / f"{i}.log")))
            for i, launch in enumerate(launches)
        ]
        running = Running(processes, ports)
        await running.until(lambda: all(get(port, "/ready") for port in running.ports))
        yield running


def _worker(bench: Bench, name: str, topics: Topics, feed: Feed, port: int) -> tuple[list, dict[str, str]]:
    command = [*ROADPULSE, "worker", "--broker", bench.broker, "--metrics-port", port]
    variables = {
        "ROADPULSE_PREFIX": topics.settings.prefix,
        "ROADPULSE_CHECKPOINT_S": str(CHECKPOINT_S),
        "ROADPULSE_SESSION_TIMEOUT_S": "45",  # it is paused while its input is loaded
    }
    core = {"ROADPULSE_WINDOWS_S": "5", "ROADPULSE_LEARN": "false"} if name == CORE else {}
    return [*command, "--models", bench.models(name, feed)], variables | core


def _plan(bench: Bench, topics: Topics, feed: Feed, folder: str) -> str:
    prefix = topics.settings.prefix
    plan = Plan(
        broker=bench.broker,
        name=prefix.rstrip("."),
        kind=feed.kind,
        source=prefix + feed.topic,
        sink=prefix + feed.results,
        partitions=PARTITIONS,
        checkpoint_s=CHECKPOINT_S,
        folder=folder,
        weights=served.weights(bench.seed).tolist(),
        intercept=served.INTERCEPT,
    )
    return msgspec.json.encode(plan).decode()


def get(port: int, path: str) -> str | None:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
    except OSError:
        return None
