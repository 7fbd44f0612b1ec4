"""Joins drowsiness feedback to the feature rows that it covers, whichever comes first. A row is used once."""

import zlib
from collections import defaultdict

import msgspec

from ...features.vigilance import EXAMPLE_EVERY_MS
from ...telemetry.messages import DrowsinessFeedback
from ...telemetry.results import SensorExample
from ...telemetry.units import HOUR_MS
from ..state import Shelf

HORIZON_MS = 12 * HOUR_MS  # how late feedback may be, on its vehicle's clock
MAX_EXAMPLE_BYTES = 128 * 2**20
MAX_SPANS = 100_000
LAST_MS = 100

_decode_example = msgspec.msgpack.Decoder(SensorExample).decode
_decode_span = msgspec.msgpack.Decoder(DrowsinessFeedback).decode

Labelled = tuple[SensorExample, bool]


class Labels:
    def __init__(self) -> None:
        self._examples, self._spans = Shelf(), Shelf()
        self.shelves = {"examples": self._examples, "spans": self._spans}
        self._labelled: list[Labelled] = []
        self.reindex()

    def reindex(self) -> None:
        """Index by vehicle what is on the shelves."""
        self._waiting: dict[str, dict[int, bool]] = defaultdict(dict)  # by time: was the row alerting?
        self._ahead: dict[str, dict[int, DrowsinessFeedback]] = defaultdict(dict)
        for example in map(_decode_example, self._examples.items.values()):
            self._waiting[example.vehicle_id][example.ts_ms] = example.alerting
        for span in map(_decode_span, self._spans.items.values()):
            self._ahead[span.vehicle_id][span.from_ms] = span

    def add_example(self, example: SensorExample) -> None:
        vehicle_id, label = example.vehicle_id, None
        for span in list(self._ahead.get(vehicle_id, {}).values()):
            if _covers(span, example.ts_ms):
                label = span.drowsy
            if span.to_ms < example.ts_ms:
                self._drop_span(vehicle_id, span.from_ms)
        if label is not None:
            self._labelled.append((example, label))
            return
        waiting = self._waiting[vehicle_id]
        waiting[example.ts_ms] = example.alerting
        self._examples.put((vehicle_id, example.ts_ms), msgspec.msgpack.encode(example))
        while (oldest_ms := next(iter(waiting))) < example.ts_ms - HORIZON_MS:
            self._take_example(vehicle_id, oldest_ms)
        if self._examples.size > MAX_EXAMPLE_BYTES:
            self._thin()

    def add_span(self, span: DrowsinessFeedback) -> None:
        vehicle_id, waiting = span.vehicle_id, list(self._waiting.get(span.vehicle_id, ()))
        for ts_ms in [ts_ms for ts_ms in waiting if _covers(span, ts_ms)] or _row_beside(span, waiting):
            self._labelled.append((_decode_example(self._take_example(vehicle_id, ts_ms)), span.drowsy))
        if not waiting or waiting[-1] <= span.to_ms:  # rows that it covers may be on their way
            self._ahead[vehicle_id][span.from_ms] = span
            self._spans.put((vehicle_id, span.from_ms), msgspec.msgpack.encode(span))
            for oldest_vehicle, from_ms in self._spans.trim(MAX_SPANS):
                self._drop_span(oldest_vehicle, int(from_ms))

    def take(self) -> list[Labelled]:
        labelled, self._labelled = self._labelled, []
        return labelled

    def _thin(self) -> None:
        """Make room by dropping half of the older rows, but few of those that raised an alert."""
        keys = list(self._examples.items)
        for vehicle_id, ts_ms in keys[: len(keys) // 2]:
            draw = zlib.crc32(f"{vehicle_id}{ts_ms}{keys[-1]}".encode()) % 997 / 997
            if draw < (0.1 if self._waiting[vehicle_id][int(ts_ms)] else 0.5):
                self._take_example(vehicle_id, int(ts_ms))

    def _take_example(self, vehicle_id: str, ts_ms: int) -> bytes:
        _unindex(self._waiting, vehicle_id, ts_ms)
        return self._examples.pop((vehicle_id, ts_ms)) or b""

    def _drop_span(self, vehicle_id: str, from_ms: int) -> None:
        _unindex(self._ahead, vehicle_id, from_ms)
        self._spans.pop((vehicle_id, from_ms))


def _covers(span: DrowsinessFeedback, ts_ms: int) -> bool:
    """A row's time is the end of its last second, so the label that counts is that of its last 100 ms."""
    return span.from_ms <= ts_ms - LAST_MS <= span.to_ms


def _row_beside(span: DrowsinessFeedback, waiting: list[int]) -> list[int]:
    """A lone span that falls between two rows, such as a click on an alert, labels the nearer.

    In a steady flow of spans, the row before has its label already, and the row after will get its own.
    """
    before_ms = (span.to_ms + LAST_MS) // EXAMPLE_EVERY_MS * EXAMPLE_EVERY_MS
    if before_ms not in waiting:
        return []
    after_ms = before_ms + EXAMPLE_EVERY_MS
    later = after_ms in waiting and after_ms - span.to_ms < span.from_ms - before_ms
    return [after_ms if later else before_ms]


def _unindex(index: dict[str, dict], vehicle_id: str, ts_ms: int) -> None:
    del index[vehicle_id][ts_ms]
    if not index[vehicle_id]:
        del index[vehicle_id]
