"""`roadpulse replay`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from ..replay.options import ReadOptions
from ..telemetry.errors import RoadpulseError
from .options import Broker, Config, Learn, ModelsIn, models_in, parse_speed
from .reading import reads_files


@reads_files
def replay(
    reading: ReadOptions,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or zips.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Run the engine here; write DIR/<topic>.jsonl.")
    ] = None,
    format_: Annotated[
        Literal["jsonl", "parquet"], Option("--format", help="Of the files in --out.")
    ] = "jsonl",
    broker: Broker = None,
    speed: Annotated[
        str | None, Option(metavar="N|max", help="Times real time. [default: max to files, 1 to Kafka]")
    ] = None,
    models: ModelsIn = None,
    learn: Learn = None,
    concurrency: Annotated[
        int, Option(help="Trips of a data set under way at once.")
    ] = ReadOptions.concurrency,
    feedback: Annotated[bool, Option(help="Send a data set's labels as feedback.")] = True,
    feedback_delay: Annotated[
        float, Option(metavar="S", help="Seconds from a label to its feedback.")
    ] = ReadOptions.feedback_delay_s,
    packed: Annotated[bool, Option("--packed", help="Send sensors as packed one-second frames.")] = False,
    config: Config = None,
) -> None:
    """Play recorded data through the engine to files, or into Kafka."""
    from ..replay.sources import open_recording
    from ..telemetry.settings import load_settings
    from .playing import play_to_files, play_to_kafka

    settings = load_settings(config, broker=broker, learn=learn)
    if bool(out) == bool(broker) and (
        out or not (config or {"ROADPULSE_BROKER", "ROADPULSE_CONFIG"} & set(os.environ))
    ):
        raise RoadpulseError("give either --out DIR or --broker HOST:PORT")
    options = replace(
        reading, concurrency=concurrency, feedback=feedback, feedback_delay_s=feedback_delay, packed=packed
    ).in_zone(settings.time_zone)
    pace, in_service = parse_speed(speed or ("max" if out else "1")), models_in(models)
    recording = open_recording(paths, options)
    if out:
        play_to_files(recording, pace, settings, in_service, out, format_)
        return
    if models:
        from ..stream.kafka.model_topic import publish_folder

        publish_folder(settings, models)
    play_to_kafka(recording, pace, settings)
