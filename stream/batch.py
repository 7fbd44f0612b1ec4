"""Input as hosts hand it over, and the rejects that point back into it."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..telemetry.results import SCHEMA, Reject

SHOWN_BYTES = 2048


class Batch(NamedTuple):
    """Messages of one topic, in order. `received_ms` and `run` are one number, or one for each message.

    `run` is 0 for live data, and otherwise names the replay. `keys`, if given, must be the vehicles' ids.
    """

    topic: str
    values: Sequence[bytes] = ()
    received_ms: int | np.ndarray = 0
    run: int | np.ndarray = 0
    keys: Sequence[bytes | None] | None = None
    source: Callable[[int], str] | None = None

    def reject(self, row: int, reason: str, detail: str, message: Any = None) -> Reject:
        """Refuse a row. `message` is what could be decoded of it; row -1 is one from an earlier batch."""
        value = self.values[row] if row >= 0 else b""
        source = self.source(row) if self.source and row >= 0 else self.topic
        vehicle_id, driver_id, trip_id, ts_ms = (
            getattr(message, name, None) for name in ("vehicle_id", "driver_id", "trip_id", "ts_ms")
        )
        digest = hashlib.sha256(f"{source} {reason} {vehicle_id} {ts_ms}".encode() + value).hexdigest()[:24]
        shown = value[:SHOWN_BYTES].decode(errors="backslashreplace")
        return Reject(
            digest, SCHEMA, vehicle_id, driver_id, trip_id, ts_ms, {}, reason, detail[:300], source, shown
        )
