"""The Python peers' sensor job: min, max and range over 5 s, and a logistic score each second."""

import math
import struct

import msgspec
import numpy as np

from .plan import CHANNELS, Plan

WINDOW_S = 5
_ROW = struct.Struct(f"<{len(CHANNELS)}f")
_Channels = msgspec.defstruct("Channels", [(name, float) for name in CHANNELS], gc=False)


class Sample(msgspec.Struct, gc=False):
    vehicle_id: str
    driver_id: str
    trip_id: str
    ts_ms: int
    channels: _Channels | None = None


class Header(Sample, gc=False):
    channels: msgspec.Raw = msgspec.Raw()


class Window(msgspec.Struct, array_like=True, gc=False):
    """Rows of float32: the open second's samples, and the lows and highs of the last closed seconds."""

    second: int = 0
    samples: bytes = b""
    extremes: bytes = b""


decode_sample = msgspec.json.Decoder(Sample).decode
_decode_header = msgspec.json.Decoder(Header).decode


def decode_frame(value: bytes) -> tuple[Header, bytes]:
    body_at = 8 + int.from_bytes(value[4:8], "little")
    return _decode_header(value[8:body_at]), value[body_at:]


class Scorer:
    def __init__(self, plan: Plan) -> None:
        self._weights, self._intercept = np.array(plan.weights), plan.intercept

    def on_sample(self, window: Window, value: bytes) -> list[bytes]:
        sample = decode_sample(value)
        second = sample.ts_ms // 1000
        results = [self._close(window, sample)] if second > window.second and window.samples else []
        window.second = second
        window.samples += _ROW.pack(*msgspec.structs.astuple(sample.channels))
        return results

    def on_frame(self, window: Window, value: bytes) -> list[bytes]:
        header, window.samples = decode_frame(value)
        window.second = header.ts_ms // 1000
        return [self._close(window, header)]

    def _close(self, window: Window, sample: Sample) -> bytes:
        kept = window.extremes[-2 * (WINDOW_S - 1) * _ROW.size :]
        rows = np.frombuffer(window.samples, "<f4").reshape(-1, len(CHANNELS))
        window.samples, window.extremes = b"", kept + rows.min(0).tobytes() + rows.max(0).tobytes()
        rows = np.frombuffer(window.extremes, "<f4").reshape(-1, len(CHANNELS))
        low, high = rows.min(0), rows.max(0)
        margin = self._weights @ np.concatenate((low, high, high - low)) + self._intercept
        ts_ms = (window.second + 1) * 1000
        return msgspec.json.encode(
            {
                "id": f"{sample.vehicle_id}/{ts_ms}",
                "vehicle_id": sample.vehicle_id,
                "driver_id": sample.driver_id,
                "trip_id": sample.trip_id,
                "ts_ms": ts_ms,
                "p_drowsy": 1 / (1 + math.exp(-margin)),
            }
        )
