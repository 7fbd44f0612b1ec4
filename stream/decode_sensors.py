"""Sensor messages of all three forms into one array of samples, with a column for each channel."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..features.sensors import MESSAGE
from ..telemetry import frames
from ..telemetry.errors import MessageError
from ..telemetry.messages import MAX_CHANNELS, MAX_FRAME_MS, MAX_FRAME_SAMPLES, Sensors, decoder
from ..telemetry.results import Reject
from .batch import Batch
from .decode import Decode, Decoded, SlotsOf, Table, cells_of, floats
from .fleet import Fleet

_decode_json = decoder(Sensors)
_BLANK = Sensors("", 0, ((), b""))  # type: ignore[arg-type]

# The messages, their `MESSAGE` records, and the samples that those point into.
Samples = tuple[Decoded, np.ndarray, np.ndarray]


class _Block(NamedTuple):
    """Messages that share their channels: their rows, how many samples each has, and all their readings."""

    names: tuple[str, ...]
    rows: np.ndarray
    samples: np.ndarray
    readings: np.ndarray


def decode_sensors(batch: Batch, fleet: Fleet, slots_of: SlotsOf, rejects: list[Reject]) -> Samples:
    known, blocks = fleet.channels, list[_Block]()
    quick = None if batch.values[0].startswith(frames.MARKER) else _sample_decoder(known)
    table = Table(decoded := Decoded(batch, _decode), _BLANK, ("ts_ms", "period_ms", "trip_end"))
    for piece in table.pieces:
        blocks += _blocks(table.read(piece, rejects, quick)["channels"], piece.start, known)
    records, (ts_ms, period_ms, end) = np.empty(len(batch.values), MESSAGE), table.numbers
    records["ts_ms"], records["period_ms"], records["end"] = ts_ms, np.fmax(period_ms, 0), end == 1
    kept = table.identify(records, [], slots_of, rejects)

    crowding = np.zeros(len(records), bool)
    for block in blocks:
        crowding[block.rows] = kept[block.rows].any() and not fleet.make_room_for(block.names)
    table.refuse((crowding, "too_many_channels", f"a fleet has at most {MAX_CHANNELS} channels"), rejects)

    first, parts = 0, [np.empty((0, len(fleet.channels)), np.float32)]
    for names, rows, samples, readings in (block for block in blocks if kept[block.rows].any()):
        records["samples"][rows], records["first"][rows] = samples, first + samples.cumsum() - samples
        parts.append(_spread(readings.reshape(samples.sum(), len(names)), names, fleet.channels))
        first += len(parts[-1])
    values, records = np.concatenate(parts), records if kept.all() else records[kept]
    for i in np.flatnonzero(records["end"] & (records["samples"] == 1)):
        records["samples"][i] = not np.isnan(values[records["first"][i]]).all()  # an ending needs no sample
    return decoded, records, values


def _blocks(channels: list[Any], first_row: int, known: tuple[str, ...]) -> Iterator[_Block]:
    """Each message's `channels` are from `_sample_decoder`, or a pair from `_decode`."""
    singles, others = [i for i, own in enumerate(channels) if type(own) is not tuple], defaultdict(list)
    if singles:
        with np.errstate(over="ignore"):
            readings = floats(cells_of(map(channels.__getitem__, singles))).astype(np.float32)
        yield _Block(known, np.add(singles, first_row), np.ones(len(singles), int), readings)
    for i, own in enumerate(channels) if len(singles) < len(channels) else ():
        if type(own) is tuple:
            others[own[0]].append(i)
    for names, members in others.items():
        bodies = [channels[i][1] for i in members]
        samples = np.fromiter(map(len, bodies), int, len(bodies)) // max(4 * len(names), 1)
        yield _Block(names, np.add(members, first_row), samples, np.frombuffer(b"".join(bodies), "<f4"))


def _spread(readings: np.ndarray, names: tuple[str, ...], channels: tuple[str, ...]) -> np.ndarray:
    if names == channels:
        return readings
    spread = np.full((len(readings), len(channels)), np.nan, np.float32)
    spread[:, [channels.index(name) for name in names]] = readings
    return spread


@functools.lru_cache(maxsize=32)
def _sample_decoder(known: tuple[str, ...]) -> Decode:
    """A single sample of known channels decodes straight into a struct made for them: the quickest way."""
    # A struct cannot take a name that JSON escapes, so such a field gets one too long for a channel.
    names = {
        f"c{i}": name if name.isprintable() and not {'"', "\\"} & set(name) else f"{i:~>300}"
        for i, name in enumerate(known)
    }
    fields: list[Any] = [(field, float | None, math.nan) for field in names]
    values = msgspec.defstruct("Values", fields, rename=names, forbid_unknown_fields=True, gc=False)
    own = {"channels": values, "period_ms": None}
    fields = [(f.name, own.get(f.name, f.type), f.default) for f in msgspec.structs.fields(Sensors)]
    return decoder(msgspec.defstruct("Sample", fields, gc=False))


def _decode(value: bytes) -> Any:
    """Any message. Its `channels` become a pair: their names, and the bytes of its rows."""
    if value.startswith(frames.MARKER):
        message, names, rows = frames.unpack_frame(value)
    else:
        message = _decode_json(value)
        names, rows = tuple(message.channels), _rows(message)
    if names and (message.period_ms or 0) * len(rows) / (4 * len(names)) > MAX_FRAME_MS:
        raise MessageError("oversized", f"a frame spans at most {MAX_FRAME_MS // 1000} s")
    message.channels = names, rows  # type: ignore[assignment]
    return message


def _rows(message: Sensors) -> bytes:
    readings = list(message.channels.values())
    lengths = {len(reading) if isinstance(reading, list) else None for reading in readings}
    if len(lengths) > 1 or (readings and message.period_ms is None and lengths != {None}):
        raise MessageError(
            "malformed", "a frame needs `period_ms`, and a list of one length for every channel"
        )
    if any(length and length > MAX_FRAME_SAMPLES for length in lengths):
        raise MessageError("oversized", f"a frame holds at most {MAX_FRAME_SAMPLES} samples")
    with np.errstate(over="ignore"):
        return np.array(readings, "<f4").T.tobytes()
