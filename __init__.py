"""Live alerts and scores from vehicle telemetry. Each name is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.client import Client as Client
    from .api.frames import Tables as Tables
    from .api.frames import run as run
    from .replay.options import ReadOptions as ReadOptions
    from .telemetry.errors import RoadpulseError as RoadpulseError
    from .telemetry.frames import pack_frame as pack_frame
    from .telemetry.messages import DrowsinessFeedback as DrowsinessFeedback
    from .telemetry.messages import Gps as Gps
    from .telemetry.messages import RatingFeedback as RatingFeedback
    from .telemetry.messages import Sensors as Sensors
    from .telemetry.messages import WeatherFeedback as WeatherFeedback
    from .telemetry.results import Alert as Alert
    from .telemetry.results import Alertness as Alertness
    from .telemetry.results import Reject as Reject
    from .telemetry.results import Score as Score
    from .telemetry.results import Trip as Trip
    from .telemetry.schemas import json_schema as json_schema
    from .telemetry.settings import Limits as Limits
    from .telemetry.settings import Settings as Settings
    from .telemetry.settings import load_settings as load_settings

_EXPORTS = {
    "api.client": ("Client",),
    "api.frames": ("Tables", "run"),
    "replay.options": ("ReadOptions",),
    "telemetry.errors": ("RoadpulseError",),
    "telemetry.frames": ("pack_frame",),
    "telemetry.messages": ("DrowsinessFeedback", "Gps", "RatingFeedback", "Sensors", "WeatherFeedback"),
    "telemetry.results": ("Alert", "Alertness", "Reject", "Score", "Trip"),
    "telemetry.schemas": ("json_schema",),
    "telemetry.settings": ("Limits", "Settings", "load_settings"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
