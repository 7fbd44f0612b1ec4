"""Messages into columns. Whatever cannot be used becomes a reject, and the batch goes on."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, compress
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..features.cleaning import FIX
from ..telemetry.errors import MessageError
from ..telemetry.messages import MAX_MESSAGE_BYTES, Gps
from ..telemetry.results import Reject
from ..telemetry.units import DAY_MS
from .batch import Batch

EARLIEST_MS = 10**11  # 1973: anything less is seconds, or time since boot
ROLLOVER_MS = 1024 * 7 * DAY_MS  # GPS counts weeks in ten bits

_decode_gps = msgspec.json.Decoder(Gps).decode
_GPS_NUMBERS = (
    "ts_ms", "lat", "lon", "x_m", "y_m", "speed_mps", "heading_deg", "accuracy_m", "ignition", "trip_end",
)  # fmt: skip

_FAULTS = (ValueError, RecursionError, MessageError)

Decode = Callable[[bytes], Any]
# Finds the slots of these vehicles, giving one to each that is new; -1 where there is no room.
SlotsOf = Callable[[list[str]], np.ndarray]


class Decoded(NamedTuple):
    """The messages that could be parsed, and their rows in the batch. A record's `row` indexes both."""

    batch: Batch
    messages: list[Any]
    rows: np.ndarray

    def reject(self, i: int, reason: str, detail: str) -> Reject:
        return self.batch.reject(int(self.rows[i]), reason, detail, self.messages[i])


def parse(batch: Batch, decode: Decode, rejects: list[Reject], quick: Decode | None = None) -> Decoded:
    """`quick`, if given, is tried first, and `decode` gets what it fails on."""
    messages, bad = [], []
    oversized = max(map(len, batch.values), default=0) > MAX_MESSAGE_BYTES
    values = iter(
        [b"" if len(v) > MAX_MESSAGE_BYTES else v for v in batch.values] if oversized else batch.values
    )
    while len(messages) + len(bad) < len(batch.values):
        with suppress(*_FAULTS):  # the list keeps what came before the fault
            messages.extend(map(quick or decode, values))
            break
        row = len(messages) + len(bad)
        try:
            if len(batch.values[row]) > MAX_MESSAGE_BYTES:
                raise MessageError("oversized", f"a message is at most {MAX_MESSAGE_BYTES} bytes")
            messages.append(decode(batch.values[row]))
        except _FAULTS as error:
            bad.append(row)
            rejects.append(batch.reject(row, getattr(error, "reason", "malformed"), str(error)))
    rows = np.arange(len(batch.values))
    return Decoded(batch, messages, np.delete(rows, bad) if bad else rows)


def decode_gps(batch: Batch, slots_of: SlotsOf, rejects: list[Reject]) -> tuple[Decoded, np.ndarray]:
    decoded = parse(batch, _decode_gps, rejects)
    table = numbers(decoded.messages, _GPS_NUMBERS)
    ts_ms, lat, lon, x_m, y_m, speed, heading, accuracy, ignition, end = table.T
    fixes, geo = np.empty(len(ts_ms), FIX), ~np.isnan(lat + lon)
    fixes["ts_ms"], fixes["geo"], fixes["end"], fixes["heading_deg"] = ts_ms, geo, end == 1, heading
    fixes["north"], fixes["east"] = np.where(geo, lat, y_m + 0 * x_m), np.where(geo, lon, x_m)
    fixes["speed_mps"], fixes["accuracy_m"], fixes["ignition"] = speed, accuracy, np.fmax(ignition, -1)
    nowhere = np.isnan(fixes["north"]) & (end != 1)
    faults = [(nowhere, "no_position", "a fix needs `lat` and `lon`, or `x_m` and `y_m`")]
    kept = identify(decoded, fixes, faults, slots_of, rejects)
    fixes["end"] &= (fixes["run"] == 0) | ~np.isnan(fixes["north"])  # a replay's bare ending is just its end
    fixes["rolled_over"] = fixes["ts_ms"] - ts_ms > DAY_MS
    return decoded, fixes if kept.all() else fixes[kept]


def numbers(messages: list[Any], fields: tuple[str, ...]) -> np.ndarray:
    """A row of these fields for each message, with NaN for None."""
    cells = chain.from_iterable(map(attrgetter(*fields), messages))
    return np.fromiter(cells, float, len(messages) * len(fields)).reshape(-1, len(fields))


def identify(
    decoded: Decoded,
    records: np.ndarray,
    faults: list[tuple[np.ndarray, str, str]],
    slots_of: SlotsOf,
    rejects: list[Reject],
) -> np.ndarray:
    """Check the records' times and keys, fill in whose they are, and return which of them to keep."""
    batch, messages, rows = decoded
    run, received_ms = (c if isinstance(c, int) else c[rows] for c in (batch.run, batch.received_ms))
    ts_ms = records["ts_ms"]
    faults = [
        (
            ts_ms < EARLIEST_MS,
            "bad_time",
            "`ts_ms` must be milliseconds since 1970, not seconds or time since boot",
        ),
        *faults,
    ]
    if np.any(received_ms):
        ts_ms += ROLLOVER_MS * ((run == 0) & (abs(ts_ms + ROLLOVER_MS - received_ms) < DAY_MS))
        faults.append(
            (ts_ms > received_ms + DAY_MS, "future_time", "`ts_ms` is over a day ahead of its arrival")
        )

    vehicle_ids = [message.vehicle_id for message in messages]
    if batch.keys is not None:
        keys = batch.keys if len(rows) == len(batch.keys) else [batch.keys[row] for row in rows]
        if keys != (expected := list(map(str.encode, vehicle_ids))):
            faults.append(
                (np.array([key is None for key in keys]), "missing_key", "the key must be `vehicle_id`")
            )
            wrong = np.array([key != own for key, own in zip(keys, expected, strict=True)])
            faults.append((wrong, "wrong_key", "the key must be `vehicle_id`"))

    kept = np.ones(len(records), bool)
    for faulty, reason, detail in faults:
        if faulty.any():
            rejects += [decoded.reject(i, reason, detail) for i in np.flatnonzero(faulty & kept).tolist()]
            kept &= ~faulty
    records["slot"][kept] = slots = slots_of(vehicle_ids if kept.all() else list(compress(vehicle_ids, kept)))
    if (slots < 0).any():
        for i in np.flatnonzero(kept)[slots < 0].tolist():
            kept[i] = False
            rejects.append(decoded.reject(i, "too_many_vehicles", "this worker is at `max_vehicles`"))
    records["run"], records["row"] = run, np.arange(len(records))
    records["driver"] = _hashes([message.driver_id for message in messages])
    records["trip"] = _hashes([message.trip_id for message in messages])
    return kept


def _hashes(ids: list[str | None]) -> np.ndarray | int:
    return np.fromiter(map(_hash, ids), np.int64, len(ids)) if any(ids) else 0


@functools.lru_cache(maxsize=2**17)
def _hash(text: str | None) -> int:
    """The same in every process, and 0 only for no id."""
    return 0 if text is None else int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1
