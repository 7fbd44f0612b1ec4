"""Options that several commands share."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..telemetry.errors import RoadpulseError

if TYPE_CHECKING:
    from ..models.service import Models

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
Broker = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The Kafka broker.")]
ModelsIn = Annotated[
    Path | None,
    typer.Option("--models", metavar="DIR", help="Serve the models in this folder, and later ones."),
]
Learn = Annotated[
    bool | None, typer.Option("--learn/--no-learn", help="Learn online, or keep the models pinned.")
]


def parse_speed(text: str) -> float | None:
    """A multiple of real time, or None for `max`."""
    if text.lower() == "max":
        return None
    try:
        if 0 < (speed := float(text.lower().removesuffix("x"))) < math.inf:
            return speed
    except ValueError:
        pass
    raise RoadpulseError(f"--speed must be a number above 0, or max, not {text!r}")


def models_in(folder: Path | None) -> "Models":
    from ..models.folder import ModelFolder
    from ..models.service import Models

    if folder and not folder.is_dir():
        raise RoadpulseError(f"--models: {folder} is not a folder")
    return Models(ModelFolder(folder)) if folder else Models()
