"""`roadpulse schema`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..telemetry.errors import RoadpulseError


def schema(
    topic: Annotated[str | None, Argument(metavar="[TOPIC]", help="An input or result topic.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write DIR/<topic>.schema.json, by default for all.")
    ] = None,
) -> None:
    """Print the JSON Schema of a topic's messages."""
    import json

    from ..telemetry.schemas import TYPES, json_schema

    if not (topic or out):
        raise RoadpulseError(f"give --out DIR, or one of {', '.join(TYPES)}")
    for name in [topic] if topic else TYPES:
        text = json.dumps(json_schema(name), indent=2)
        if out:
            out.mkdir(parents=True, exist_ok=True)
            (out / f"{name}.schema.json").write_text(f"{text}\n")
        else:
            print(text)
