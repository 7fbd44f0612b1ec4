"""The packed sensor frame: a marker, a JSON header that names the channels, and rows of float32."""

import functools
import struct
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from .errors import MessageError
from .messages import MAX_CHANNELS, MAX_FRAME_SAMPLES, Id, Millis

MARKER = b"\x00RP1"
_PREFIX = struct.Struct("<4sI")  # the marker and the header's length


class FrameHeader(msgspec.Struct, gc=False, omit_defaults=True):
    """The fields of `Sensors`, in their order."""

    vehicle_id: Id
    ts_ms: Millis
    channels: msgspec.Raw  # a list of names, parsed once for all the frames that share it
    period_ms: Annotated[float, msgspec.Meta(gt=0, le=60_000)]
    driver_id: Id | None = None
    trip_id: Id | None = None
    trip_end: bool | None = None


_decode_header = msgspec.json.Decoder(FrameHeader).decode


def pack_frame(
    vehicle_id: str,
    ts_ms: int,
    period_ms: float,
    channels: Sequence[str],
    samples: np.ndarray,
    driver_id: str | None = None,
    trip_id: str | None = None,
    trip_end: bool | None = None,
) -> bytes:
    """Pack `samples`, a row per sample and a column per channel, with NaN for a missing reading."""
    rows = np.asarray(samples, "<f4")
    if rows.ndim != 2 or rows.shape[1] != len(channels):
        raise MessageError("malformed", f"samples of shape {rows.shape} do not fit {len(channels)} channels")
    names = msgspec.Raw(msgspec.json.encode(list(channels)))
    header = msgspec.json.encode(
        FrameHeader(vehicle_id, ts_ms, names, period_ms, driver_id, trip_id, trip_end)
    )
    return _PREFIX.pack(MARKER, len(header)) + header + rows.tobytes()


def unpack_frame(frame: bytes) -> tuple[FrameHeader, tuple[str, ...], bytes]:
    """Return a frame's header, its channels' names and the bytes of its rows."""
    try:
        body_at = _PREFIX.size + _PREFIX.unpack_from(frame)[1]
        header = _decode_header(frame[_PREFIX.size : body_at])
        names = _names(bytes(header.channels))
    except (struct.error, ValueError, RecursionError) as error:
        raise MessageError("malformed", f"packed frame: {error}") from None
    samples, rest = divmod(len(frame) - body_at, 4 * len(names))
    if rest or samples < 1:
        raise MessageError("malformed", f"packed frame: the body is not whole rows of {len(names)} float32")
    if samples > MAX_FRAME_SAMPLES:
        raise MessageError("oversized", f"a frame holds at most {MAX_FRAME_SAMPLES} samples")
    return header, names, frame[body_at:]


@functools.lru_cache(maxsize=64)
def _names(text: bytes) -> tuple[str, ...]:
    names = msgspec.json.decode(text, type=tuple[Id, ...])
    if len(names) > MAX_CHANNELS:
        raise MessageError("too_many_channels", f"a message holds at most {MAX_CHANNELS} channels")
    if not names or len(set(names)) < len(names):
        raise ValueError("channels must be named, once each")
    return names
