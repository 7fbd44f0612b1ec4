"""`python -m benchmarks.recovery`: how soon a killed worker's vehicles are served, and a worker's memory."""

import asyncio
import logging
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import orjson
import uvloop

from tools.broker import Broker, free_port

from .contenders import get
from .feed import Feed
from .fleet import new_fleet
from .processes import ROADPULSE, Process
from .topics import Topics, own_topics

VEHICLES, PAST_S = 5000, 70
ROUNDS, VISITORS, VISIT_S = 40, 2000, 12
PATIENCE_S = 300


async def start_worker(topics: Topics, folder: Path, stack: ExitStack, **variables: str) -> Process:
    port, settings = free_port(), topics.settings
    command = [*ROADPULSE, "worker", "--broker", settings.broker, "--metrics-port", port]
    worker = Process(command, {"ROADPULSE_PREFIX": settings.prefix, **variables}, folder / f"{port}.log")
    stack.enter_context(closing(worker))
    while not get(port, "/ready"):
        worker.check()
        await asyncio.sleep(0.1)
    return worker


async def drive(topics: Topics, feeds: list[Feed], seconds: range) -> None:
    """Send these seconds of GPS and sensors, and wait until every vehicle has a result from the last."""
    for second in seconds:
        await topics.send(batch for feed in feeds for batch in feed.batches(range(second, second + 1)))
    waiting, last_ms = set(feeds[0].fleet.ids), feeds[0].fleet.start_ms + 1000 * seconds[-1]
    async with asyncio.timeout(PATIENCE_S):
        while waiting:
            results = (orjson.loads(record.value or b"") for record in await topics.receive(50))
            waiting -= {result["vehicle_id"] for result in results if result["ts_ms"] > last_ms}


async def takeover_s(broker: str, folder: Path) -> float:
    """From kill -9 of one of two workers until every vehicle has a result again, under default settings."""
    fleet = new_fleet(VEHICLES, 0, time.time_ns() // 10**6)
    feeds = [Feed(fleet, "gps"), Feed(fleet, "frames")]
    async with own_topics(broker, "alertness") as topics:
        with ExitStack() as stack:
            victim, _ = [await start_worker(topics, folder, stack) for _ in range(2)]
            await drive(topics, feeds, range(PAST_S))
            await asyncio.sleep(2 * topics.settings.checkpoint_s)
            await drive(topics, feeds, range(PAST_S, PAST_S + 3))  # work that it will not have committed
            victim.close()
            killed_s = time.monotonic()
            await drive(topics, feeds, range(PAST_S + 3, PAST_S + 5))
            return time.monotonic() - killed_s


async def resident_mb(broker: str, folder: Path, learn: str) -> list[int]:
    """A worker's memory after each round of new vehicles, which drive a little and fall silent."""
    fleet, sizes = new_fleet(VISITORS, 0, time.time_ns() // 10**6), []
    async with own_topics(broker, "alertness") as topics:
        with ExitStack() as stack:
            worker = await start_worker(topics, folder, stack, ROADPULSE_SILENCE_S="2", ROADPULSE_LEARN=learn)
            for visit in range(ROUNDS):
                visitors = replace(fleet, ids=tuple(f"{visit}-{name}" for name in fleet.ids))
                await drive(topics, [Feed(visitors, "gps"), Feed(visitors, "frames")], range(VISIT_S))
                await asyncio.sleep(2)
                status = Path(f"/proc/{worker.pid}/status").read_text()
                sizes.append(int(status.partition("VmRSS:")[2].split()[0]) // 1024)
    return sizes


def main() -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        seconds = uvloop.run(takeover_s(broker.address, Path(scratch)))
        print(f"{VEHICLES:,} simulated vehicles all served {seconds:.1f} s after a kill -9", flush=True)
        for learn in ("false", "true"):
            sizes = uvloop.run(resident_mb(broker.address, Path(scratch), learn))
            print(
                f"MB resident after each {VISITORS:,} vehicles came and went, with learn = {learn}:", *sizes
            )


if __name__ == "__main__":
    main()
