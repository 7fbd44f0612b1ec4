"""The demo's order of work. Signatures train in a second process while this one compiles and drives."""

import multiprocessing
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import polars as pl
from rich.console import Console

from ...models.folder import ModelFolder
from ...models.service import Models
from ...replay.pacing import paced
from ...stream.local import LocalHost
from ...telemetry.settings import Settings
from ...telemetry.units import MINUTE_MS
from . import fleets
from .story import Story

EXAM_EVERY_MS = 3 * MINUTE_MS
PUBLISH_FROM_MS = 4 * MINUTE_MS  # so that some trips are seen without a signature
LAST_TRIPS_MS = 4 * MINUTE_MS  # the fleet waits for training rather than drive these without


def run(speed: float | None, minutes: int, port: int | None, stay: bool) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="roadpulse-demo-"))
        pool = stack.enter_context(multiprocessing.get_context("spawn").Pool(1, fleets.settle_in, [scratch]))
        training, folder = pool.apply_async(fleets.signatures), ModelFolder(Path(scratch, "models"))
        pace = f"{speed:g} times real time" if speed else "full speed"
        console.print(
            f"A simulated fleet: {fleets.VEHICLES} cars for {minutes} minutes, at {pace}.", style="bold"
        )
        console.print("Training a signature for each driver, on another day's simulated trips.")
        console.print("Starting the engine. The first run compiles its kernels, in about 20 s.\n")
        status = stack.enter_context(console.status("Starting the engine"))

        host, fleet, exam = LocalHost(Settings(), Models(folder)), fleets.today(minutes), fleets.Exam()
        exam.auc(host.models)  # compiles the kernels before the fleet's clock starts
        story = Story(console, set(fleet.truth().trips.filter("swapped")["trip_id"]))
        published, examined_ms = False, -EXAM_EVERY_MS
        for frame in paced(_by_ten_seconds(fleet), speed):
            story.tell(host.feed(frame))
            driven_ms, left_ms = story.now_ms - fleet.start_ms, fleet.end_ms - story.now_ms
            status.update(f"Simulated minute {max(driven_ms, 0) // MINUTE_MS} of {minutes}")
            if (
                not published
                and driven_ms >= PUBLISH_FROM_MS
                and (training.ready() or left_ms <= LAST_TRIPS_MS)
            ):
                status.update("Waiting for the signatures")
                for artifact in training.get():
                    folder.publish(artifact)
                host.models.refresh()
                story.published(training.get())
                published = True
            model = host.models.get("drowsiness")
            if model and driven_ms >= examined_ms + EXAM_EVERY_MS and (auc := exam.auc(host.models)):
                story.examined(model.version, auc)
                examined_ms = driven_ms
        story.tell(host.finish())
        status.stop()
        story.end(host.messages)


def _by_ten_seconds(fleet: fleets.Fleet) -> Iterator[pl.DataFrame]:
    """So that the story is the same at any speed."""
    for frame in fleet:
        yield from (part for _, part in frame.group_by(pl.col("due_ms") // 10_000, maintain_order=True))
