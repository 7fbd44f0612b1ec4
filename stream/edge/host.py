"""The engine in a vehicle: messages in, alerts to whoever listens, and every result to the spool."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from ...models.service import Models
from ...telemetry.errors import StateError
from ...telemetry.results import PUBLIC_TOPICS, Results
from ...telemetry.settings import Settings
from ...telemetry.units import DAY_MS
from .. import reviser
from ..archive import Archive
from ..batch import Batch
from ..engine import Engine
from .store import Spooled, Store, naming

log = logging.getLogger(__name__)

TICK_S = 1.0
MAX_TICK_MS = 5000  # a longer pause was the box's sleep, and no silence

_to_json, _to_msgpack = msgspec.json.Encoder().encode, msgspec.msgpack.Encoder().encode


class Message(NamedTuple):
    topic: str
    vehicle_id: str
    ts_ms: int
    value: bytes


class EdgeHost:
    """`show` sees an alert or a trip just after it is on the disk, and other results before."""

    def __init__(
        self, settings: Settings, models: Models, store: Store, show: Callable[[Results], None]
    ) -> None:
        self._settings, self._store, self._show = settings, store, show
        self._engine = Engine(settings, models)
        try:
            store.restore(self._engine)
        except StateError as error:  # nobody is there to repair it, and the driver still needs alerts
            log.warning("starting without the open trip, and keeping the spool: %s", error)
            self._engine = Engine(settings, models)
        with naming(store.folder):
            self._archive = Archive(store.folder / "tracks.db")
        self._unsaved: list[Spooled] = []
        self._changed = False
        self._ticked_s = self._saved_s = time.monotonic()

    def step(self, messages: list[Message], now_s: float, now_ms: int) -> None:
        """Take what has come, which may be nothing. `now_s` is monotonic; `now_ms` is the time of day."""
        out = Results()
        if messages:
            gps, sensors = (_batch(topic, messages, now_ms) for topic in ("gps", "sensors"))
            out, self._changed = self._engine.process(gps, sensors, now_ms), True
            self._unsaved += [
                Spooled(m.topic, m.vehicle_id.encode(), m.value) for m in messages if m.topic == "feedback"
            ]
        if ticked := now_s - self._ticked_s >= TICK_S:
            elapsed_ms, self._ticked_s = min(round((now_s - self._ticked_s) * 1000), MAX_TICK_MS), now_s
            out.extend(self._engine.elapse(elapsed_ms, round(self._settings.silence_s * 1000), now_ms))
            self._engine.models.refresh()
        self._emit(out)
        if ticked:
            self._revise(reviser.SETTLE_MS)
        if now_s - self._saved_s >= self._settings.checkpoint_s:
            self._saved_s = now_s
            self.save()

    def finish(self) -> None:
        """The input has ended, and with it every trip."""
        self._changed = True
        self._emit(self._engine.finish())
        self._revise(0)

    def save(self) -> None:
        if self._changed or self._unsaved:
            self._store.commit(self._engine, self._unsaved)
            self._unsaved, self._changed = [], False

    def _revise(self, settle_ms: int) -> None:
        for job in reviser.due(self._engine, settle_ms):
            with naming(self._store.folder):
                stored = list(self._archive.since(job.vehicle_id, job.from_ms))
            self._changed = True
            self._emit(reviser.revise(self._engine, job, stored))

    def _emit(self, results: Results) -> None:
        for topic, records in results.by_topic():
            if topic != "examples" or self._settings.learn:
                encode = _to_json if topic in PUBLIC_TOPICS else _to_msgpack
                self._unsaved += [
                    Spooled(topic, (record.vehicle_id or "").encode() or None, encode(record))
                    for record in records
                ]
        try:
            if results.tracks:
                with naming(self._store.folder):
                    self._archive.add(results.tracks)
                    self._archive.forget(results.tracks[-1].trip.ts_ms - reviser.HORIZON_MS - DAY_MS)
            if results.alerts or results.trips:
                self.save()
        finally:  # a full disk must not silence an alert
            self._show(results)


def _batch(topic: str, messages: list[Message], now_ms: int) -> Batch:
    """A box without a battery wakes up in the past, so no message is refused for being ahead of its clock."""
    own = [message for message in messages if message.topic == topic]
    received_ms = np.array([max(message.ts_ms, now_ms) for message in own], np.int64)
    return Batch(topic, [message.value for message in own], received_ms)
