"""How recordings are read. Commands import this at start-up, so it imports nothing heavy."""

import math
import zoneinfo
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ..telemetry.errors import RoadpulseError
from ..telemetry.units import KMH, KNOT, MPH

START_MS = 1_717_495_200_000  # where data without times starts: Tuesday 2024-06-04, 10:00 UTC

SPEED_UNITS = {"mps": 1.0, "kmh": KMH, "mph": MPH, "knots": KNOT}
TIME_UNITS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
STANDARD_CHANNELS = (
    *("speed_mps", "accel_x_mps2", "accel_y_mps2", "accel_z_mps2"),
    *("yaw_rate_dps", "steering_deg", "lane_offset_m", "eye_closure"),
)
ROLES = (
    *("vehicle_id", "driver_id", "trip_id", "time", "date", "lat", "lon", "x_m", "y_m"),
    *("speed", "heading_deg", "accuracy_m", "ignition", "trip_end", "drowsy", "alert"),
)


@dataclass(frozen=True)
class ReadOptions:
    concurrency: int = 200  # trips of a data set under way at once
    feedback: bool = True
    feedback_delay_s: float = 30.0  # from the end of a labelled span to its feedback
    packed: bool = False  # sensors as packed one-second frames
    columns: Mapping[str, str] = field(default_factory=dict)  # role -> the table's name for it
    leave_out: Collection[str] = ()  # channels and columns
    speed_unit: str | None = None  # of a speed column whose name gives none
    time_unit: str | None = None  # of times that are numbers
    time_format: str | None = None  # strftime codes, for times that are not ISO 8601
    time_zone: str | None = None  # of times that give no offset
    period_ms: float | None = None  # between the rows of a table without times

    def __post_init__(self) -> None:
        if self.concurrency < 1:
            raise RoadpulseError(f"concurrency must be at least 1, not {self.concurrency}")
        if not 0 <= self.feedback_delay_s <= 1e8:
            raise RoadpulseError(f"the feedback delay must be 0 to 1e8 seconds, not {self.feedback_delay_s}")
        if self.period_ms is not None and not 1 <= self.period_ms < math.inf:
            raise RoadpulseError(f"the period must be at least 1 ms, not {self.period_ms}")
        _check_choice("speed unit", self.speed_unit, SPEED_UNITS)
        _check_choice("time unit", self.time_unit, TIME_UNITS)
        for role in self.columns:
            _check_choice("column role", role, ROLES)
        if self.time_zone is not None:
            try:
                zoneinfo.ZoneInfo(self.time_zone)
            except (KeyError, ValueError, OSError):
                raise RoadpulseError(f"{self.time_zone!r} is not a time zone such as Europe/Madrid") from None

    def in_zone(self, fleet_zone: str | None) -> "ReadOptions":
        """With the fleet's time zone for times without an offset, unless one was given."""
        return replace(self, time_zone=self.time_zone or fleet_zone)


def _check_choice(what: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise RoadpulseError(f"{value!r} is not a {what}; choose from {', '.join(choices)}")
