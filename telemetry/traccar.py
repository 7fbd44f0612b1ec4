"""Traccar's forwarded positions. Of the device, only its `uniqueId` is read."""

from datetime import datetime
from typing import Annotated

import msgspec

from .messages import Gps, Id
from .units import KNOT

NEVER_MS = 315_964_800_000  # 1980-01-06, the time of a device that has had no fix


class _Attributes(msgspec.Struct, rename="camel"):
    ignition: bool | None = None
    driver_unique_id: Annotated[str, msgspec.Meta(max_length=256)] | None = None


class _Position(msgspec.Struct, rename="camel"):
    fix_time: Annotated[datetime, msgspec.Meta(tz=True)]
    latitude: float
    longitude: float
    valid: bool = True
    speed: float | None = None
    course: float | None = None
    accuracy: float | None = None
    attributes: _Attributes = msgspec.field(default_factory=_Attributes)


class _Device(msgspec.Struct, rename="camel"):
    unique_id: Id


class _Forwarded(msgspec.Struct):
    position: _Position
    device: _Device


_decode = msgspec.json.Decoder(_Forwarded).decode


def decode_position(value: bytes) -> Gps | None:
    """None for a message without a fix. Traccar sends 0 for a number that it does not know."""
    forwarded = _decode(value)
    position, ts_ms = forwarded.position, round(forwarded.position.fix_time.timestamp() * 1000)
    if not position.valid or ts_ms <= NEVER_MS:
        return None
    return Gps(
        forwarded.device.unique_id,
        ts_ms,
        position.latitude,
        position.longitude,
        speed_mps=position.speed * KNOT if position.speed else None,
        heading_deg=position.course or None,
        accuracy_m=position.accuracy or None,
        ignition=position.attributes.ignition,
        driver_id=position.attributes.driver_unique_id or None,
    )
