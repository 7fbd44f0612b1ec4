"""Results in the words and units that a dispatcher uses."""

from datetime import UTC, datetime, timedelta

from ..telemetry.results import Alert
from ..telemetry.units import KMH, G

UNKNOWN = "\N{EN DASH}"
_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_MS = 253_402_300_799_000  # the end of the year 9999

# For each kind of alert: what one of its value's units is in SI, and how to show so many.
_VALUES = {
    "harsh_acceleration": (G, "{:.2f} g"),
    "harsh_brake": (G, "{:.2f} g"),
    "harsh_corner": (G, "{:.2f} g"),
    "speeding": (KMH, "{:.0f} km/h"),
    "idling": (60, "{:.0f} min"),
    "long_driving": (3600, "{:.1f} h"),
    "drowsiness": (1, "{:.0%} likely"),
    "unrecognized_driver": (1, "{:.0%} match"),
}


def title(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def measure(alert: Alert) -> str:
    if alert.value is None or alert.kind not in _VALUES:
        return ""
    unit, form = _VALUES[alert.kind]
    return form.format(alert.value / unit)


def number(value: float | None, form: str = "{:,.0f}") -> str:
    return UNKNOWN if value is None or value != value else form.format(value)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def clock(ts_ms: int, form: str = "%H:%M:%S") -> str:
    """In UTC."""
    return (_EPOCH + timedelta(milliseconds=min(max(ts_ms, 0), _LAST_MS))).strftime(form)


def kilometres(distance_m: float | None) -> str:
    return number(distance_m and distance_m / 1000, "{:,.1f} km")
