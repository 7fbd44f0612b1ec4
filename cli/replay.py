"""`roadpulse replay`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from ..replay.options import ROLES, SPEED_UNITS, TIME_UNITS, ReadOptions
from ..telemetry.errors import RoadpulseError
from .options import Broker, Config, Learn, ModelsIn, models_in, parse_speed


def replay(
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
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=NAME", help=f"A table's name for: {', '.join(ROLES)}.")
    ] = None,
    leave_out: Annotated[
        list[str] | None, Option(metavar="NAME", help="A channel or column to leave out.")
    ] = None,
    speed_unit: Annotated[
        str | None, Option(metavar="|".join(SPEED_UNITS), help="Of a table's speed.")
    ] = None,
    time_unit: Annotated[
        str | None, Option(metavar="|".join(TIME_UNITS), help="Of times that are numbers.")
    ] = None,
    time_format: Annotated[
        str | None, Option(metavar="CODES", help="strftime codes, for times not in ISO 8601.")
    ] = None,
    time_zone: Annotated[
        str | None, Option(metavar="ZONE", help="Of times without an offset, such as UTC.")
    ] = None,
    period_ms: Annotated[float | None, Option(help="Between the rows of a table without times.")] = None,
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
    if unpaired := [pair for pair in column or () if "=" not in pair]:
        raise RoadpulseError(f"--column takes ROLE=NAME, not {unpaired[0]!r}")
    options = ReadOptions(
        concurrency=concurrency,
        feedback=feedback,
        feedback_delay_s=feedback_delay,
        packed=packed,
        columns={role: name for role, _, name in (pair.partition("=") for pair in column or ())},
        leave_out=leave_out or (),
        speed_unit=speed_unit,
        time_unit=time_unit,
        time_format=time_format,
        time_zone=time_zone or settings.time_zone,
        period_ms=period_ms,
    )
    pace, in_service = parse_speed(speed or ("max" if out else "1")), models_in(models)
    recording = open_recording(paths, options)
    if out:
        play_to_files(recording, pace, settings, in_service, out, format_)
        return
    if models:
        from ..stream.kafka.model_topic import publish_folder

        publish_folder(settings, models)
    play_to_kafka(recording, pace, settings)
