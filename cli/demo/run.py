"""The demo's order of work. Signatures train in a second process while this one compiles and drives."""

import multiprocessing
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from multiprocessing.pool import AsyncResult
from pathlib import Path

import polars as pl
from rich.console import Console

from ...dashboard import ui_library
from ...dashboard.sources import LocalSource
from ...models.folder import ModelFolder
from ...models.service import Models
from ...replay.pacing import paced
from ...replay.simulator import Fleet
from ...telemetry.errors import RoadpulseError
from ...telemetry.settings import Settings
from ...telemetry.units import MINUTE_MS
from ..dashboard import treat_sigterm_as_ctrl_c, wait_for_ctrl_c
from . import fleets
from .story import Story

PUBLISH_FROM_MS = 4 * MINUTE_MS  # so that some trips are seen without a signature
LAST_TRIPS_MS = 6 * MINUTE_MS  # the fleet waits for the signatures rather than drive these without


def run(speed: float | None, minutes: int, port: int | None, stay: bool) -> None:
    console, page = Console(highlight=False, markup=False, soft_wrap=True), LocalSource("Simulated fleet")
    pace = f"{speed:g} times real time" if speed else "full speed"
    console.print(
        f"A simulated fleet: {fleets.VEHICLES} cars for {minutes} minutes, at {pace}.", style="bold"
    )
    treat_sigterm_as_ctrl_c()
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="roadpulse-demo-"))
        pool = stack.enter_context(multiprocessing.get_context("spawn").Pool(1, fleets.settle_in, [scratch]))
        training = pool.apply_async(fleets.signatures)
        served = port is not None and _serve(page, port, stack, console)
        console.print("Training a signature for each driver, on another day's simulated trips.")
        console.print("Starting the engine. The first run compiles its kernels, in about 20 s.\n")
        fleet, folder = fleets.today(minutes), ModelFolder(Path(scratch, "models"))
        with console.status("Simulating"):
            _drive(fleet, speed, folder, training, Story(console, fleet), page)
        if served and stay:
            console.print("\nThe page stays up until Ctrl-C.")
            wait_for_ctrl_c()
        elif served:
            console.print("\nTo look around the page afterwards: roadpulse demo --stay")


def _serve(page: LocalSource, port: int, stack: ExitStack, console: Console) -> bool:
    try:
        ui_library()
    except RoadpulseError as error:
        console.print(f"No live page, because {error}")
        return False
    from ...dashboard.server import serving

    console.print(f"Watch it live at {stack.enter_context(serving(page, port=port))}", style="bold")
    return True


def _drive(
    fleet: Fleet,
    speed: float | None,
    folder: ModelFolder,
    training: AsyncResult,
    story: Story,
    page: LocalSource,
) -> None:
    from ...stream.local import LocalHost

    host, exam = LocalHost(Settings(), Models(folder)), fleets.Exam()
    exam.auc(host.models)  # compiles the kernels before the fleet's clock starts
    page.state, published, examined = "Live", False, None
    for frame in paced(_by_ten_seconds(fleet), speed):
        results = host.feed(_with_feedback(frame, page.feedback()))
        story.tell(results)
        page.put(results, host.messages)
        now_ms = story.now_ms
        due = training.ready() or now_ms >= fleet.end_ms - LAST_TRIPS_MS
        if due and not published and now_ms >= fleet.start_ms + PUBLISH_FROM_MS:
            for artifact in training.get():
                folder.publish(artifact)
            host.models.refresh()
            story.published(training.get())
            published = True
        model = host.models.get("drowsiness")
        if model and model.version != examined:
            story.examined(examined := model.version, exam.auc(host.models))
    story.tell(results := host.finish())
    page.put(results, host.messages)
    page.state = "Ended"
    story.end(host.messages)


def _by_ten_seconds(fleet: Fleet) -> Iterator[pl.DataFrame]:
    """Small frames even at full speed, so that models can change in mid-trip."""
    for frame in fleet:
        yield from (part for _, part in frame.group_by(pl.col("due_ms") // 10_000, maintain_order=True))


def _with_feedback(frame: pl.DataFrame, verdicts: list[bytes]) -> pl.DataFrame:
    if not verdicts:
        return frame
    extra = pl.DataFrame({"due_ms": frame["due_ms"][-1], "topic": "feedback", "value": verdicts})
    return pl.concat(
        [frame, extra.cast({name: frame.schema[name] for name in extra.columns})], how="diagonal"
    )
