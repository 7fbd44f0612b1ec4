"""One contender on one input: a round to warm up, and a round that is measured."""

import asyncio
import time
from dataclasses import dataclass

import orjson
from aiokafka import ConsumerRecord

from .checks import Outputs, outputs_of
from .contenders import CHECKPOINT_S, EVERYTHING, FLOOR, Bench, Running, Share, started
from .feed import Batch, Feed
from .processes import Failure, machine_cpu_s, paused, profiled
from .topics import Topics, own_topics

_CHECKPOINTS = "roadpulse_checkpoint_seconds_count"


@dataclass
class Run:
    """`wall_s` ends with the last result. `cpu_s` goes on until any learner has caught up."""

    contender: str
    input: str
    vehicles: int
    workers: int = 1
    fleet_s: int = 0
    samples: int = 0
    cpu_s: float = 0.0
    wall_s: float = 0.0
    samples_per_cpu_s: float | None = None
    samples_per_wall_s: float | None = None
    cores_busy: float | None = None
    peak_mb: float | None = None
    spans_checkpoint: bool | None = None
    checkpoints: int | None = None
    output: str = "not checked"
    in_play: str | None = None
    failure: str | None = None


async def measure(
    bench: Bench, name: str, feed: Feed, share: Share, workers: int = 1
) -> tuple[Run, Outputs | None]:
    run = Run(name, feed.kind, feed.vehicles, workers, share.measured_s)
    warm, measured = range(share.warm_s), range(share.warm_s, share.warm_s + share.measured_s)
    learns, run.samples = name == EVERYTHING, feed.samples(feed.batches(measured))
    labelled = learns and feed.kind != "gps"
    try:
        async with (
            own_topics(bench.broker, feed.results) as topics,
            started(bench, name, topics, feed, workers) as running,
        ):
            records = await warm_up(
                topics, running, feed, feed.batches(warm) + feed.feedback(warm) * labelled
            )
            markers, last = feed.markers(1)
            batches = feed.batches(measured) + feed.feedback(measured) * labelled
            checkpoints = running.metric(_CHECKPOINTS)
            with paused(running.processes):
                await topics.send(batches + last)
                cpu_s, busy_s, began_s = running.cpu_s(), machine_cpu_s(), time.monotonic()
            with profiled(bench.profiler, running.processes[0]):
                records += await _results_until(topics, running, markers)
                run.wall_s = time.monotonic() - began_s
                run.cores_busy = (machine_cpu_s() - busy_s) / run.wall_s
                if labelled:
                    await _until_learned(topics, running)
                run.cpu_s = running.cpu_s() - cpu_s
            run.checkpoints = round(running.metric(_CHECKPOINTS) - checkpoints) if running.ports else None
            run.peak_mb = sum(process.peak_mb() for process in running.processes)
            await asyncio.sleep(0.3)  # a marker's result may overtake one on another partition
            records += await topics.receive_rest()
            run.in_play = await _in_play(topics, feed) if learns else None
            if rejects := running.metric("roadpulse_rejects_total"):
                raise Failure(f"it rejected {rejects:.0f} messages")
    except Failure as failure:
        run.failure = str(failure)
        return run, None
    run.samples_per_cpu_s = run.samples / max(run.cpu_s, 0.01)
    run.samples_per_wall_s = run.samples / run.wall_s
    if name == FLOOR:
        return run, None
    run.spans_checkpoint = run.wall_s >= CHECKPOINT_S
    return run, outputs_of(records, feed, measured.stop)


async def warm_up(topics: Topics, running: Running, feed: Feed, batches: list[Batch]) -> list[ConsumerRecord]:
    markers, last = feed.markers(0)
    await topics.send(batches + last)
    records = await _results_until(topics, running, markers)
    if any(batch.topic == "feedback" for batch in batches):
        await _until_learned(topics, running)
    return records


async def _results_until(topics: Topics, running: Running, markers: set[bytes]) -> list[ConsumerRecord]:
    records = []
    while markers:
        running.check()
        records += (received := await topics.receive(100))
        markers = markers.difference(record.key for record in received)
    return records


async def _in_play(topics: Topics, feed: Feed) -> str:
    """Evidence that the signatures, or the learner, did their work."""
    if feed.kind == "gps":
        scores = [orjson.loads(value) for value in await topics.last("scores", 200)]
        signed = sum(score["p_driver"] is not None for score in scores)
        return f"p_driver in {signed} of {len(scores)} last scores"
    return f"{len(await topics.last('models', 1000))} records of learned models"


async def _until_learned(topics: Topics, running: Running) -> None:
    while not await topics.is_learned():
        running.check()
        await asyncio.sleep(0.1)
