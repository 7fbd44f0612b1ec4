"""NMEA 0183 to fixes, a line at a time. The in-vehicle box imports this, so it does not import Polars."""

import datetime as dt
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import pynmea2

from ..telemetry.messages import Gps
from ..telemetry.units import DAY_MS, KNOT, SECOND_MS

_NO_FIX = ("N", "E")  # modes: not valid, and estimated by dead reckoning


class NmeaConverter:
    """Turns a receiver's sentences into one fix for each instant.

    RMC has all that a fix needs. GGA serves until the first RMC, once a ZDA has given the date.
    """

    def __init__(self, vehicle_id: str) -> None:
        self.vehicle_id = vehicle_id
        self.damaged = 0  # sentences with a wrong checksum or an impossible field
        self._has_rmc = False
        self._dated_ms: int | None = None
        self._last_ms: int | None = None

    def convert(self, line: str) -> Gps | None:
        """The fix in `line`; None for other sentences, no fix, damage and other text."""
        start = line.find("$")
        if start < 0 or line[start + 3 : start + 6] not in ("RMC", "GGA", "ZDA"):
            return None
        try:
            fix = self._fix(pynmea2.parse(line[start:].strip(), check=True))
        except (ValueError, TypeError, AttributeError, OverflowError):
            self.damaged += 1
            return None
        if fix is None or fix.ts_ms == self._last_ms:
            return None
        self._last_ms = fix.ts_ms
        return fix

    def fixes(self, lines: Iterable[str]) -> Iterator[Gps]:
        return filter(None, map(self.convert, lines))

    def _fix(self, sentence: Any) -> Gps | None:
        kind = sentence.sentence_type
        self._has_rmc |= kind == "RMC"
        if kind == "RMC" and sentence.status == "A" and sentence.mode_indicator not in _NO_FIX:
            knots = sentence.spd_over_grnd
            speed_mps = None if knots is None else round(knots * KNOT, 3)
            ts_ms = _epoch_ms(sentence.datestamp, sentence.timestamp)
            return self._checked(sentence, ts_ms, speed_mps, sentence.true_course)
        if kind == "ZDA" and sentence.year and sentence.timestamp:
            self._dated_ms = _epoch_ms(sentence.datestamp, sentence.timestamp)
        if kind == "GGA" and sentence.gps_qual in range(1, 6) and self._dated_ms and not self._has_rmc:
            since_ms = _epoch_ms(dt.date(1970, 1, 1), sentence.timestamp) - self._dated_ms
            self._dated_ms += (since_ms + DAY_MS // 2) % DAY_MS - DAY_MS // 2  # the nearest such time
            return self._checked(sentence, self._dated_ms, None, None)
        return None

    def _checked(
        self, sentence: Any, ts_ms: int, speed_mps: float | None, course: float | None
    ) -> Gps | None:
        if not (sentence.lat and sentence.lon and sentence.lat_dir and sentence.lon_dir):
            return None
        fields = {"lat": round(sentence.latitude, 8), "lon": round(sentence.longitude, 8)}
        fields |= {
            "vehicle_id": self.vehicle_id,
            "ts_ms": ts_ms,
            "speed_mps": speed_mps,
            "heading_deg": course,
        }
        return msgspec.convert(fields, Gps)


def _epoch_ms(date: dt.date, time: dt.time) -> int:
    return round(dt.datetime.combine(date, time, dt.UTC).timestamp() * SECOND_MS)
