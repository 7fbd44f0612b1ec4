"""Alerts, whichever stage finds them."""

from typing import Any, NamedTuple

from ..telemetry.results import SCHEMA, Alert

Position = tuple[float | None, float | None, float | None, float | None]
NOWHERE: Position = (None, None, None, None)


def position(geo: bool, north: float, east: float) -> Position:
    """`lat`, `lon`, `x_m` and `y_m`."""
    return (north, east, None, None) if geo else (None, None, east, north)


class Moment(NamedTuple):
    """Whose an alert is, and when and where it was found."""

    vehicle_id: str
    driver_id: str | None
    trip_id: str | None
    ts_ms: int
    position: Position
    stale: bool

    def alert(
        self,
        kind: str,
        phase: Any,
        start_ms: int,
        value: float | None,
        threshold: float,
        severe: bool = False,
        models: dict[str, str] | None = None,
    ) -> Alert:
        """The id holds no value and no model version, so an alert that is found again keeps it."""
        return Alert(
            f"{self.vehicle_id}/{kind}/{start_ms}/{phase}",
            SCHEMA,
            self.vehicle_id,
            self.driver_id,
            self.trip_id,
            self.ts_ms,
            models or {},
            kind,
            phase,
            "critical" if severe else "warning",
            start_ms,
            None if value is None or value != value else round(value, 4),
            round(threshold, 4),
            self.stale,
            *self.position,
        )
