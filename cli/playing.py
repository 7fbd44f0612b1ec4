"""Plays a recording to files or to Kafka, with a progress bar and a closing summary."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from rich.console import Console
from rich.progress import Progress

from ..models.service import Models
from ..replay.pacing import paced
from ..replay.recording import Recording
from ..stream.files import Format, ResultFiles
from ..telemetry.results import PUBLIC_TOPICS
from ..telemetry.settings import Settings


def play_to_files(
    recording: Recording,
    speed: float | None,
    settings: Settings,
    models: Models,
    folder: Path,
    format_: Format = "jsonl",
) -> None:
    from ..stream.local import LocalHost

    host, started = LocalHost(settings, models), time.monotonic()
    counts, reasons = Counter[str](), Counter[str]()
    with ResultFiles(folder, format_) as files:
        for results in host.play(_shown(recording, speed)):
            files.write(results)
            counts.update({topic: len(records) for topic, records in results.by_topic()})
            reasons.update(reject.reason for reject in results.rejects)
    print(f"Replayed {host.messages:,} messages in {time.monotonic() - started:.1f} s.")
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    for topic in PUBLIC_TOPICS:
        note = f"  ({why})" if why and topic == "rejects" else ""
        print(f"{counts[topic]:>12,}  {folder / topic}.{format_}{note}")


def play_to_kafka(recording: Recording, speed: float | None, settings: Settings) -> None:
    from ..stream.kafka.feeding import feed

    started = time.monotonic()
    counts = feed(settings, _shown(recording, speed), speed)
    print(f"Sent {counts.total():,} messages to {settings.broker} in {time.monotonic() - started:.1f} s.")
    for topic, count in sorted(counts.items()):
        print(f"{count:>12,}  {settings.prefix}{topic}")


def _shown(recording: Recording, speed: float | None) -> Iterator[pl.DataFrame]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Replaying", total=1)
        for frame in paced(recording, speed):
            yield frame
            progress.update(bar, completed=recording.progress)
