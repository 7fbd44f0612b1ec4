"""`roadpulse tail`."""

import sys
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import typer
from typer import Option

from .options import Broker, Config

# The fields that the table shows, and their widths.
COLUMNS = {
    "alerts": {"kind": 20, "phase": 8, "severity": 8, "value": 8, "threshold": 9, "stale": 5},
    "alertness": {"state": 12, "p_drowsy": 8},
    "scores": {"distance_m": 10, "safety_score": 12, "p_driver": 8, "final": 5},
    "trips": {"distance_m": 10, "duration_s": 10, "safety_score": 12, "p_driver": 8, "revision": 8},
    "rejects": {"reason": 18, "detail": 0},
}


def tail(
    topic: Annotated[
        Literal["alerts", "alertness", "scores", "trips", "rejects"],
        typer.Argument(metavar="TOPIC", help=", ".join(COLUMNS)),
    ],
    broker: Broker = None,
    json: Annotated[bool, Option("--json", help="Print JSON lines instead of a table.")] = False,
    from_start: Annotated[bool, Option("--from-start", help="Begin with the oldest record.")] = False,
    follow: Annotated[bool, Option(help="Wait for more at the end of the topic.")] = True,
    uncommitted: Annotated[
        bool, Option("--uncommitted", help="Show results before their checkpoint; a crash may repeat them.")
    ] = False,
    config: Config = None,
) -> None:
    """Print a result topic."""
    import asyncio
    from contextlib import aclosing

    import orjson

    from ..stream.kafka.reading import subscribe
    from ..telemetry.settings import load_settings

    settings = load_settings(config, broker=broker)
    widths = {"ts_ms": 19, "vehicle_id": 14, "driver_id": 10} | COLUMNS[topic]

    async def show() -> None:
        header = not json
        async with aclosing(
            subscribe(settings, [topic], from_start=from_start or not follow, committed=not uncommitted)
        ) as stream:
            async for records, lag in stream:
                if header:
                    header = print(
                        _row({name: name.replace("ts_ms", "time (UTC)") for name in widths}, widths)
                    )
                for value in records.get(topic, ()):
                    print(value.decode() if json else _row(orjson.loads(value), widths))
                sys.stdout.flush()
                if not follow and not lag:
                    return

    asyncio.run(show())


def _row(record: dict[str, Any], widths: dict[str, int]) -> str:
    return "  ".join(_cell(name, record.get(name)).ljust(width) for name, width in widths.items()).rstrip()


def _cell(name: str, value: Any) -> str:
    if name == "ts_ms" and isinstance(value, int) and value < 10**14:
        return f"{datetime.fromtimestamp(value / 1000, UTC):%Y-%m-%d %H:%M:%S}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else ascii(text)  # an id must not steer the terminal
