"""What fleets send: the values of the `gps`, `sensors` and `feedback` topics. Unknown fields are ignored."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert, json

MAX_MESSAGE_BYTES = 256 * 1024
MAX_CHANNELS = 128
MAX_FRAME_SAMPLES = 6000
MAX_FRAME_MS = 600_000

Id = Annotated[str, Meta(min_length=1, max_length=256)]
Millis = Annotated[int, Meta(ge=0, le=2**62, description="Milliseconds since 1970-01-01 UTC")]
Metres = Annotated[float, Meta(ge=-1e8, le=1e8)]


class Gps(Struct, gc=False, omit_defaults=True):
    """One fix: `lat` and `lon`, or `x_m` and `y_m` on a plane."""

    vehicle_id: Id
    ts_ms: Millis
    lat: Annotated[float, Meta(ge=-90, le=90)] | None = None
    lon: Annotated[float, Meta(ge=-180, le=180)] | None = None
    x_m: Metres | None = None
    y_m: Metres | None = None
    speed_mps: Annotated[float, Meta(ge=0, le=1000)] | None = None
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None
    accuracy_m: Annotated[float, Meta(ge=0, le=1e8)] | None = None
    ignition: bool | None = None
    driver_id: Id | None = None
    trip_id: Id | None = None
    trip_end: bool | None = None


class Sensors(Struct, gc=False, omit_defaults=True):
    """One sample of named channels or, with `period_ms`, a frame: a list per channel, starting at `ts_ms`."""

    vehicle_id: Id
    ts_ms: Millis
    channels: dict[Id, float | bool | list[float | None] | None]
    period_ms: Annotated[float, Meta(gt=0, le=60_000)] | None = None
    driver_id: Id | None = None
    trip_id: Id | None = None
    trip_end: bool | None = None


class DrowsinessFeedback(Struct, tag_field="kind", tag="drowsiness"):
    """The driver was, or was not, drowsy from `from_ms` to `to_ms`, both included."""

    vehicle_id: Id
    from_ms: Millis
    to_ms: Millis
    drowsy: bool

    def __post_init__(self) -> None:
        if self.to_ms < self.from_ms:
            raise ValueError("`to_ms` is before `from_ms`")


class RatingFeedback(Struct, tag_field="kind", tag="rating"):
    """How the driver rated a trip."""

    vehicle_id: Id
    trip_id: Id
    negative: bool


class WeatherFeedback(Struct, tag_field="kind", tag="weather", omit_defaults=True):
    """The weather where the vehicle is."""

    vehicle_id: Id
    ts_ms: Millis
    rain_mm: float | None = None
    rain_4h_mm: float | None = None
    wind_mps: float | None = None
    gust_mps: float | None = None
    temperature_c: float | None = None


Feedback = DrowsinessFeedback | RatingFeedback | WeatherFeedback


def decoder(kind: Any) -> Callable[[bytes], Any]:
    """It takes numbers as spreadsheets and trackers write them too: `5.0`, `"5"`, and 1 for true."""
    return json.Decoder(kind, strict=False).decode


def millis(value: Any) -> int | None:
    """A time as `decoder` reads it, or None for one that it would refuse."""
    try:
        return value if type(value) is int and 0 <= value <= 2**62 else convert(value, Millis, strict=False)
    except ValidationError:
        return None
