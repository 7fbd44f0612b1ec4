"""Messages into columns. Whatever cannot be used becomes a reject, and the batch goes on."""

import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from itertools import compress
from operator import eq, iadd
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..features.cleaning import FIX
from ..features.kernel import kernel
from ..telemetry.errors import MessageError
from ..telemetry.messages import MAX_MESSAGE_BYTES, Gps, decoder
from ..telemetry.results import Reject
from ..telemetry.units import DAY_MS
from .batch import Batch

EARLIEST_MS = 10**11  # 1973: anything less is seconds, or time since boot
ROLLOVER_MS = 1024 * 7 * DAY_MS  # GPS counts weeks in ten bits
PIECE = 256  # messages decoded at a time, so that their objects come and go within the processor's cache

_decode_gps = decoder(Gps)
_encode_lines = msgspec.json.Encoder().encode_lines
_GPS_NUMBERS = (
    "ts_ms", "lat", "lon", "x_m", "y_m", "speed_mps", "heading_deg", "accuracy_m", "ignition", "trip_end",
)  # fmt: skip
_FAULTS = (ValueError, RecursionError, MessageError)

Decode = Callable[[bytes], Any]
# Finds the slots of these vehicles, giving one to each that is new; -1 where there is no room.
SlotsOf = Callable[[list[str]], np.ndarray]
Fault = tuple[np.ndarray, str, str]  # which rows have it, its reason, and the detail


class Decoded(NamedTuple):
    """A batch whose messages have become records. The few that are needed again are decoded again."""

    batch: Batch
    decode: Decode

    def message(self, row: int) -> Any:
        return self.decode(self.batch.values[row])

    def reject(self, row: int, reason: str, detail: str) -> Reject:
        return self.batch.reject(row, reason, detail, self.message(row))

    def parse(
        self, rejects: list[Reject], rows: slice = slice(0, None), quick: Decode | None = None
    ) -> list[Any]:
        """These rows' messages, with None for each reject. `decode` only gets what `quick` fails on."""
        messages, values = [], self.batch.values[rows]
        oversized = max(map(len, values), default=0) > MAX_MESSAGE_BYTES
        coming = iter([b"" if len(v) > MAX_MESSAGE_BYTES else v for v in values] if oversized else values)
        while len(messages) < len(values):
            with suppress(*_FAULTS):  # the list keeps what came before the fault
                messages.extend(map(quick or self.decode, coming))
                break
            row = rows.start + len(messages)
            try:
                if len(self.batch.values[row]) > MAX_MESSAGE_BYTES:
                    raise MessageError("oversized", f"a message is at most {MAX_MESSAGE_BYTES} bytes")
                messages.append(self.message(row))
            except _FAULTS as error:
                messages.append(None)
                rejects.append(self.batch.reject(row, getattr(error, "reason", "malformed"), str(error)))
        return messages


class Table:
    """A batch's fields, a row for each message. One that cannot be parsed counts as `blank`."""

    def __init__(self, decoded: Decoded, blank: msgspec.Struct, numbers: tuple[str, ...]) -> None:
        self._decoded, self._blank, self._names = decoded, blank, numbers
        size = len(decoded.batch.values)
        self.pieces = [slice(at, min(at + PIECE, size)) for at in range(0, size, PIECE)]
        self.numbers, self._kept = np.full((len(numbers), size), np.nan), np.ones(size, bool)
        self._vehicle_ids: list[str] = []
        self._lines = {"driver": bytearray(), "trip": bytearray()}

    def read(self, piece: slice, rejects: list[Reject], quick: Decode | None = None) -> dict[str, list]:
        """Take in the next piece, and return its columns."""
        faults = len(rejects)
        messages = self._decoded.parse(rejects, piece, quick)
        if len(rejects) > faults:
            self._kept[piece] = [message is not None for message in messages]
            messages = [message or self._blank for message in messages]
        fields, cells = self._blank.__struct_fields__, cells_of(messages)
        columns = {name: cells[i :: len(fields)] for i, name in enumerate(fields)}
        for numbers, name in zip(self.numbers, self._names, strict=True):
            if (column := columns[name])[0] is not None or column.count(None) < len(column):
                numbers[piece] = floats(column)
        self._vehicle_ids += columns["vehicle_id"]
        for name, lines in self._lines.items():
            lines += _encode_lines(columns[f"{name}_id"])
        return columns

    def identify(
        self, records: np.ndarray, faults: list[Fault], slots_of: SlotsOf, rejects: list[Reject]
    ) -> np.ndarray:
        """Check the records' times and keys, fill in whose they are, and return which of them to keep."""
        (batch, _), kept, ids = self._decoded, self._kept, self._vehicle_ids
        ts_ms, unit = records["ts_ms"], "milliseconds since 1970, not seconds or time since boot"
        faults = [(ts_ms < EARLIEST_MS, "bad_time", f"`ts_ms` must be {unit}"), *faults]
        if np.any(batch.received_ms):
            ts_ms += ROLLOVER_MS * (
                (batch.run == 0) & (abs(ts_ms + ROLLOVER_MS - batch.received_ms) < DAY_MS)
            )
            ahead = ts_ms > batch.received_ms + DAY_MS
            faults.append((ahead, "future_time", "`ts_ms` is over a day ahead of its arrival"))
        if batch.keys is not None and not all(map(eq, batch.keys, map(str.encode, ids))):
            missing = np.array([key is None for key in batch.keys])
            wrong = np.array([key != own.encode() for key, own in zip(batch.keys, ids, strict=True)])
            detail = "the key must be `vehicle_id`"
            faults += [(missing, "missing_key", detail), (wrong, "wrong_key", detail)]
        for fault in faults:
            self.refuse(fault, rejects)

        records["slot"][kept] = slots_of(ids if kept.all() else list(compress(ids, kept)))
        self.refuse((records["slot"] < 0, "too_many_vehicles", "this worker is at `max_vehicles`"), rejects)
        records["run"], records["row"] = batch.run, np.arange(len(records))
        for name, lines in self._lines.items():
            records[name] = _hashes(np.frombuffer(lines, np.uint8), len(records))
        return kept

    def refuse(self, fault: Fault, rejects: list[Reject]) -> None:
        faulty, reason, detail = fault
        for row in (faulty & self._kept).nonzero()[0].tolist():
            rejects.append(self._decoded.reject(row, reason, detail))
            self._kept[row] = False


def decode_gps(batch: Batch, slots_of: SlotsOf, rejects: list[Reject]) -> tuple[Decoded, np.ndarray]:
    table = Table(decoded := Decoded(batch, _decode_gps), Gps("", 0), _GPS_NUMBERS)
    for piece in table.pieces:
        table.read(piece, rejects)
    ts_ms, lat, lon, x_m, y_m, speed, heading, accuracy, ignition, end = table.numbers
    fixes, geo = np.empty(len(ts_ms), FIX), ~np.isnan(lat + lon)
    fixes["ts_ms"], fixes["geo"], fixes["end"], fixes["heading_deg"] = ts_ms, geo, end == 1, heading
    fixes["north"], fixes["east"] = np.where(geo, lat, y_m + 0 * x_m), np.where(geo, lon, x_m)
    fixes["speed_mps"], fixes["accuracy_m"], fixes["ignition"] = speed, accuracy, np.fmax(ignition, -1)
    nowhere = np.isnan(fixes["north"]) & (end != 1)
    faults = [(nowhere, "no_position", "a fix needs `lat` and `lon`, or `x_m` and `y_m`")]
    kept = table.identify(fixes, faults, slots_of, rejects)
    fixes["end"] &= (fixes["run"] == 0) | ~np.isnan(fixes["north"])  # a replay's bare ending is just its end
    fixes["rolled_over"] = fixes["ts_ms"] - ts_ms > DAY_MS
    return decoded, fixes if kept.all() else fixes[kept]


def cells_of(structs: Iterable[msgspec.Struct]) -> list:
    """Their fields' values, in one list."""
    return reduce(iadd, map(msgspec.structs.astuple, structs), [])


def floats(cells: list[float | None]) -> np.ndarray:
    """With NaN for None."""
    try:
        return np.frombuffer(struct.pack(f"{len(cells)}d", *cells))  # twice as quick, but takes no None
    except struct.error:
        return np.array(cells, float)


_NEWLINE, _NULL_BEGINS = b"\nn"
_FNV_BASIS, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


@kernel
def _hashes(lines: np.ndarray, count: int) -> np.ndarray:
    """FNV-1a of each id in these JSON lines: the same in every process, and 0 only for null."""
    hashes, at = np.empty(count, np.int64), 0
    for row in range(count):
        total, is_null = _FNV_BASIS, lines[at] == _NULL_BEGINS
        while lines[at] != _NEWLINE:
            total, at = (total ^ np.uint64(lines[at])) * _FNV_PRIME, at + 1
        hashes[row], at = 0 if is_null else np.int64(total) | 1, at + 1
    return hashes
