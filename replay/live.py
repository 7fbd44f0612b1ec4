"""A box's input, a line at a time: JSON messages, NMEA sentences and gpsd's reports, in any mix."""

import logging
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any

import msgspec

from ..stream.edge.host import Message
from ..telemetry.messages import Gps, millis
from .nmea import NmeaConverter

log = logging.getLogger(__name__)

_MADE_UP = (5, 7)  # gpsd's statuses for dead reckoning alone, and for a surveyed position
_BOM = b"\xef\xbb\xbf"


class _Envelope(msgspec.Struct):
    """As much of a line as routing needs. Judging the rest is the engine's job."""

    report: str | None = msgspec.field(default=None, name="class")
    vehicle_id: str | None = None
    driver_id: Any = None
    ts_ms: Any = None
    kind: Any = None
    channels: msgspec.Raw = msgspec.Raw()


class _Tpv(msgspec.Struct):
    """gpsd's report of a fix. One without a fix lacks the required fields."""

    mode: Annotated[int, msgspec.Meta(ge=2)]
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    lat: float
    lon: float
    status: int = 1
    speed: float | None = None
    track: float | None = None
    eph: float | None = None


_decode_envelope, _decode_tpv = msgspec.json.Decoder(_Envelope).decode, msgspec.json.Decoder(_Tpv).decode


class LiveInput:
    """What does not name its vehicle or its driver gets these."""

    def __init__(self, vehicle_id: str, driver_id: str | None) -> None:
        self._vehicle_id, self._driver_id = vehicle_id, driver_id
        self._nmea, self._reported_ms, self._complained = NmeaConverter(vehicle_id), 0, False

    def messages(self, lines: Iterable[bytes]) -> list[Message]:
        return [message for line in lines if (message := self._convert(line.removeprefix(_BOM).strip()))]

    def _convert(self, line: bytes) -> Message | None:
        if line.startswith(b"{"):
            return self._from_json(line)
        if b"$" in line:
            return self._from_fix(self._nmea.convert(line.decode("latin-1")))
        if line and not self._complained:
            self._complained = True
            log.warning("skipping lines that are neither JSON nor NMEA, such as %r", line[:60])

    def _from_json(self, line: bytes) -> Message | None:
        try:
            seen = _decode_envelope(line)
        except (ValueError, RecursionError):
            return Message("gps", self._vehicle_id, 0, line)  # for the engine to reject by name
        if seen.report and seen.ts_ms is None:
            return self._from_fix(self._reported(line)) if seen.report == "TPV" else None
        lacking = {} if seen.vehicle_id else {"vehicle_id": self._vehicle_id}
        lacking |= {"driver_id": self._driver_id} if self._driver_id and not seen.driver_id else {}
        if lacking and line[1:-1].strip():
            line = line[:-1] + b"," + msgspec.json.encode(lacking)[1:]
        is_feedback = seen.kind in ("drowsiness", "rating", "weather")
        topic = "sensors" if seen.channels else "feedback" if is_feedback else "gps"
        return Message(topic, seen.vehicle_id or self._vehicle_id, millis(seen.ts_ms) or 0, line)

    def _reported(self, line: bytes) -> Gps | None:
        """gpsd may report an instant again for each sentence about it. Its `eph` is about two deviations."""
        try:
            tpv = _decode_tpv(line)
        except ValueError:
            return None
        ts_ms = round(tpv.time.timestamp() * 1000)
        if tpv.status in _MADE_UP or ts_ms == self._reported_ms:
            return None
        self._reported_ms = ts_ms
        accuracy_m = tpv.eph and tpv.eph / 2
        return Gps(self._vehicle_id, ts_ms, tpv.lat, tpv.lon, None, None, tpv.speed, tpv.track, accuracy_m)

    def _from_fix(self, fix: Gps | None) -> Message | None:
        if fix:
            fix.driver_id = self._driver_id
            return Message("gps", fix.vehicle_id, fix.ts_ms, msgspec.json.encode(fix))
