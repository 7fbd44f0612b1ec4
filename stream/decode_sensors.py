"""Sensor messages of all three forms into one array of samples, with a column for each of the fleet's channels."""

import math
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from ..features.sensors import MESSAGE
from ..telemetry import frames
from ..telemetry.errors import MessageError
from ..telemetry.messages import MAX_CHANNELS, MAX_FRAME_SAMPLES, Id, Millis, Sensors
from ..telemetry.results import Reject
from .batch import Batch
from .decode import Decoded, SlotsOf, identify, numbers, parse
from .fleet import Fleet

_decode_any = msgspec.json.Decoder(Sensors).decode


class SensorDecoder:
    """Single samples of known channels decode straight into a struct made for them, which is the quickest way.

    Any other message becomes the bytes of its rows, beside the names of its own channels.
    """

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._channels: tuple[str, ...] | None = None

    def decode(
        self, batch: Batch, slots_of: SlotsOf, rejects: list[Reject]
    ) -> tuple[Decoded, np.ndarray, np.ndarray]:
        """Return the messages, their `MESSAGE` records, and the samples that those point into."""
        if self._channels != self._fleet.channels:
            self._channels = self._fleet.channels
            self._places = {name: place for place, name in enumerate(self._channels)}
            self._sample, self._decode_sample = _sample_decoder(self._channels)
        decoded = parse(batch, self._decode, rejects)
        messages = decoded.messages
        records = np.empty(len(messages), MESSAGE)
        ts_ms, period_ms, end = numbers(messages, ("ts_ms", "period_ms", "trip_end")).T
        records["ts_ms"], records["period_ms"], records["end"] = ts_ms, np.fmax(period_ms, 0), end == 1
        kept = identify(decoded, records, [], slots_of, rejects)

        singles, groups = [], {}
        for i in np.flatnonzero(kept).tolist():
            if type(messages[i]) is self._sample:
                singles.append(i)
            else:
                groups.setdefault(messages[i].channels[0], []).append(i)
        cells = chain.from_iterable(map(msgspec.structs.astuple, [messages[i].channels for i in singles]))
        with np.errstate(over="ignore"):
            block = np.fromiter(cells, np.float32, len(singles) * len(self._channels))
        blocks = [(self._channels, singles, np.ones(len(singles), int), block)]
        for names, members in groups.items():
            if self._register(names):
                bodies = [messages[i].channels[1] for i in members]
                samples = np.fromiter(map(len, bodies), int, len(bodies)) // max(4 * len(names), 1)
                blocks.append((names, members, samples, np.frombuffer(b"".join(bodies), "<f4")))
            else:
                kept[members] = False
                detail = f"a fleet has at most {MAX_CHANNELS} channels"
                rejects += [decoded.reject(i, "too_many_channels", detail) for i in members]

        values = np.full(
            (sum(samples.sum() for _, _, samples, _ in blocks), len(self._places)), np.nan, np.float32
        )
        first = 0
        for names, members, samples, block in blocks:
            records["samples"][members], records["first"][members] = (
                samples,
                first + samples.cumsum() - samples,
            )
            rows = int(samples.sum())
            own = (
                slice(len(names))
                if names == self._fleet.channels[: len(names)]
                else [self._places[name] for name in names]
            )
            values[first : first + rows, own] = block.reshape(rows, len(names))
            first += rows
        return decoded, records if kept.all() else records[kept], values

    def _decode(self, value: bytes) -> Any:
        if value.startswith(frames.MARKER):
            header, names, body = frames.unpack_frame(value)
            header.channels = names, body  # type: ignore
            return header
        try:
            sample = self._decode_sample(value)
            if not sample.trip_end:  # which may come with no sample at all
                return sample
        except msgspec.ValidationError:
            pass
        message = _decode_any(value)
        message.channels = tuple(message.channels), _rows(message)  # type: ignore
        return message

    def _register(self, names: tuple[str, ...]) -> bool:
        new = [name for name in names if name not in self._places]
        if len(self._places) + len(new) > MAX_CHANNELS:
            return False
        if new:
            self._fleet.add_channels(new)
            self._places = {name: place for place, name in enumerate(self._fleet.channels)}
        return True


def _sample_decoder(channels: tuple[str, ...]) -> tuple[type, Any]:
    """A struct type for one sample of these channels, and its decoder. Names that JSON escapes go the slow way."""
    fields = [(f"c{i}", float | None, math.nan) for i in range(len(channels))]
    plain = {
        f"c{i}": name for i, name in enumerate(channels) if name.isprintable() and not {'"', "\\"} & set(name)
    }
    rename = {field: plain.get(field, f"{field:~>300}") for field, _, _ in fields}
    values = msgspec.defstruct("Values", fields, rename=rename, forbid_unknown_fields=True, gc=False)  # type: ignore
    optional = [
        ("period_ms", None),
        ("driver_id", Id | None),
        ("trip_id", Id | None),
        ("trip_end", bool | None),
    ]
    required = [("vehicle_id", Id), ("ts_ms", Millis), ("channels", values)]
    sample = msgspec.defstruct("Sample", [*required, *((*field, None) for field in optional)], gc=False)  # type: ignore
    return sample, msgspec.json.Decoder(sample).decode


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
