"""What the columns of a user's table mean, going by their usual names."""

import re
from collections.abc import Sequence

from ...telemetry.errors import RoadpulseError
from ..files import File
from ..finding import plain
from ..options import SPEED_UNITS, ReadOptions

_SPEED_SUFFIXES = {"mps": "mps|ms|ms1", "kmh": "kmh|kph|kmph|kmhr", "mph": "mph", "knots": "knots?|kn|kts?"}
_TIME_SUFFIX = "(utc|gmt|local|iso|ms|us|ns|s|secs?|seconds|millis|milliseconds)?"
# For each role, patterns of plain names. The first pattern that fits any column decides.
_NAMES = {
    "vehicle_id": [
        "vehicle(id)?",
        "(car|truck|device|unit|tracker|asset)(id)?|(vehicle|device)name",
        "imei|vin",
    ],
    "driver_id": ["driver(id)?", "drivername|(subject|participant)(id)?"],
    "trip_id": ["trip(id)?", "(journey|ride|trial|session|track)(id)?"],
    "time": [
        f"(ts|time|timestamp|datetime|(fix|gps)time(stamp)?){_TIME_SUFFIX}",
        f"(t|utc(time)?|epoch|unix(time)?(stamp)?|recordedat|devicetime|elapsed|seconds|millis){_TIME_SUFFIX}",
        f"date{_TIME_SUFFIX}",
    ],
    "date": ["date(utc)?"],
    "lat": ["(gps|position|location)?lat(itude)?(deg|degrees)?"],
    "lon": ["(gps|position|location)?(lon|lng|long|longitude)(deg|degrees)?"],
    "x_m": ["xm", "x|easting"],
    "y_m": ["ym", "y|northing"],
    "speed": ["speedmps", f"(gps|vehicle)?(speed|velocity)(in)?({'|'.join(_SPEED_SUFFIXES.values())})?"],
    "heading_deg": ["heading(deg|degrees)?", "(course|bearing)(deg|degrees)?"],
    "accuracy_m": ["(horizontal)?accuracym?"],
    "ignition": ["ignition"],
    "trip_end": ["tripend"],
    "drowsy": ["(is)?(drowsy|sleepy)|drowsiness"],
    "alert": ["isalert|(is)?awake"],
}
_OF_A_FIX = ("heading_deg", "accuracy_m", "ignition")


def find_roles(path: File, columns: Sequence[str], options: ReadOptions) -> dict[str, str]:
    """Each role that a column has, and that column's name."""
    roles = {role: _named(path, columns, name) for role, name in options.columns.items()}
    taken = {*map(plain, options.leave_out), *map(plain, roles.values())}
    for role, patterns in _NAMES.items():
        free = [name for name in columns if plain(name) not in taken]
        matches = ([name for name in free if re.fullmatch(pattern, plain(name))] for pattern in patterns)
        if role in roles or not (fits := next(filter(None, matches), None)):
            continue
        if len(fits) > 1:
            raise RoadpulseError(f"{path}: {fits[0]!r} and {fits[1]!r} could both be {role}; name its column")
        roles[role] = fits[0]
        taken.add(plain(fits[0]))
    if ("lat" in roles) != ("lon" in roles):
        missing = "lon" if "lat" in roles else "lat"
        raise RoadpulseError(f"{path}: none of {', '.join(columns)} is known as {missing}; name its column")
    axes = "z" in map(plain, columns) and "x_m" not in options.columns  # x, y, z: an accelerometer
    if "lat" in roles or axes or not {"x_m", "y_m"} <= roles.keys():
        unused = ("x_m", "y_m") if "lat" in roles else ("x_m", "y_m", *_OF_A_FIX)
        roles = {role: name for role, name in roles.items() if role not in unused}
    return roles


def has_role(column: str) -> bool:
    return any(re.fullmatch(pattern, plain(column)) for patterns in _NAMES.values() for pattern in patterns)


def speed_factor(path: File, column: str, options: ReadOptions) -> float:
    """To m/s, from the unit in the column's name or else in the options."""
    named = (unit for unit, ends in _SPEED_SUFFIXES.items() if re.search(f"({ends})$", plain(column)))
    if (unit := next(named, options.speed_unit)) is None:
        units = ", ".join(SPEED_UNITS)
        raise RoadpulseError(
            f"{path}: column {column!r} gives no unit; set the speed unit ({units}), or leave it out"
        )
    return SPEED_UNITS[unit]


def _named(path: File, columns: Sequence[str], name: str) -> str:
    for column in sorted(columns, key=lambda column: column != name):
        if plain(column) == plain(name):
            return column
    raise RoadpulseError(f"{path}: no column {name!r} among {', '.join(columns)}")
