"""`roadpulse simulate`."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from ..telemetry.errors import RoadpulseError
from .options import Broker, Config, parse_speed


def simulate(
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the data and its truth here.")] = None,
    broker: Broker = None,
    layout: Annotated[Literal["jsonl", "axa", "ford"], Option(help="The form of the files.")] = "jsonl",
    vehicles: Annotated[int, Option("--vehicles", "--drivers", help="Each has one enrolled driver.")] = 20,
    minutes: Annotated[float, Option(help="How long the fleet drives.")] = 30,
    trips: Annotated[
        int | None, Option(help="Trips a driver (axa: 200), or training trials (ford: 500).")
    ] = None,
    channels: Annotated[int, Option(help="Sensor channels: 0 for GPS alone, up to 30.")] = 8,
    seed: Annotated[int, Option(help="The same seed gives the same drivers.")] = 0,
    day: Annotated[int, Option(help="Another day gives the same drivers other trips.")] = 0,
    packed: Annotated[bool, Option("--packed", help="To Kafka, send sensors as packed frames.")] = False,
    speed: Annotated[str, Option(metavar="N|max", help="To Kafka, times real time.")] = "1",
    config: Config = None,
) -> None:
    """Make a simulated fleet whose truth is known, as files or live into Kafka."""
    from ..replay.simulator import Fleet, write_axa, write_ford, write_jsonl
    from ..telemetry.settings import load_settings
    from .playing import play_to_kafka

    if bool(out) == bool(broker) or (broker and layout != "jsonl"):
        raise RoadpulseError("give either --out DIR or, with no --layout, --broker HOST:PORT")
    fleet = {"--minutes": minutes != 30, "--channels": channels != 8, "--day": day, "--packed": packed}
    unused = {"jsonl": {"--trips": trips}, "axa": fleet, "ford": fleet | {"--vehicles": vehicles != 20}}
    if given := [name for name, changed in unused[layout].items() if changed]:
        raise RoadpulseError(f"{given[0]} does not go with --layout {layout}")
    scenario: dict[str, Any] = {"seed": seed, "day": day, "channels": channels, "packed": packed}
    if out is None:
        pace = parse_speed(speed)
        scenario |= {"start_ms": int(time.time()) * 1000} if pace == 1 else {}
        play_to_kafka(Fleet(vehicles, minutes, **scenario), pace, load_settings(config, broker=broker))
        return
    if layout == "axa":
        write_axa(out, vehicles, 200 if trips is None else trips, seed)
    elif layout == "ford":
        trials = {} if trips is None else {"train_trials": trips, "test_trials": max(trips // 5, 1)}
        write_ford(out, seed=seed, **trials)
    else:
        write_jsonl(out=out, fleet=Fleet(vehicles, minutes, **scenario))
    print(f"Wrote simulated data to {out}.")
