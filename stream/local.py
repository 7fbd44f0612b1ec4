"""The host without a broker: an engine and a learner in one process, driven by a replay's clock."""

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..models.service import Models
from ..telemetry.results import Results
from ..telemetry.settings import Settings
from ..telemetry.units import DAY_MS
from . import reviser
from .archive import Archive
from .batch import Batch
from .engine import Engine
from .learning.learner import Learner

if TYPE_CHECKING:
    import polars as pl

STEP_MS = 60_000  # of the replay's clock, between the learner's turns
STEP_MESSAGES = 200_000  # or this many messages, where the clock stands still
REFRESH_S = 0.2


class LocalHost:
    """Results depend on the messages and their `due_ms`, never on how they are cut or how fast they come."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        self.models = models or Models()
        self.engine = Engine(settings, self.models)
        self.learner = Learner(self.models) if settings.learn else None
        self.messages = 0
        self._archive, self._step, self._turn = Archive(), 0, 0
        self._examples, self._feedback = [], []
        self._started_ms, self._refreshed_s = time.time_ns() // 10**6, 0.0

    def play(self, frames: Iterable["pl.DataFrame"]) -> Iterator[Results]:
        """Run a recording to its end."""
        for frame in frames:
            yield self.feed(frame)
        yield self.finish()

    def feed(self, frame: "pl.DataFrame") -> Results:
        """Take a frame of `due_ms`, `topic` and `value`."""
        if time.monotonic() - self._refreshed_s > REFRESH_S:
            self.models.refresh()
            self._refreshed_s = time.monotonic()
        out, steps = Results(), frame["due_ms"].to_numpy() // STEP_MS
        turns = steps + (self.messages + np.arange(len(steps))) // STEP_MESSAGES
        starts = np.flatnonzero(np.diff(turns, prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(turns)], strict=False):
            if turns[start] != self._turn:
                self._take_turn(int(steps[start] - self._step) * STEP_MS, out)
                self._step, self._turn = steps[start], turns[start]
            part = frame[start:stop]
            gps, sensors, feedback = (self._batch(part, topic) for topic in ("gps", "sensors", "feedback"))
            self._keep(self.engine.process(gps, sensors), out)
            self._feedback += [feedback] if feedback.values and self.learner else []
            self.messages += stop - start
        return out

    def finish(self) -> Results:
        out = Results()
        self._keep(self.engine.finish(), out)
        self._revise(0, out)
        self._learn(out)
        self._archive.close()
        return out

    def _batch(self, frame: "pl.DataFrame", topic: str) -> Batch:
        own, before = frame["topic"] == topic, self.messages + 1
        values = frame["value"].filter(own).to_list()
        return Batch(
            topic, values, self._started_ms, 1, source=lambda row: f"message {before + own.arg_true()[row]}"
        )

    def _take_turn(self, elapsed_ms: int, out: Results) -> None:
        # A file may hold one vehicle after another, so a long silence in it says little.
        self._keep(self.engine.elapse(elapsed_ms, patience_ms=DAY_MS), out)
        self._revise(2 * STEP_MS, out)
        self._learn(out)

    def _revise(self, settle_ms: int, out: Results) -> None:
        for job in reviser.due(self.engine, settle_ms):
            self._keep(
                reviser.revise(self.engine, job, self._archive.since(job.vehicle_id, job.from_ms)), out
            )

    def _learn(self, out: Results) -> None:
        if self.learner:
            self.learner.add_examples(
                sorted(self._examples, key=lambda example: (example.ts_ms, example.vehicle_id))
            )
            for batch in self._feedback:
                out.rejects += self.learner.add_feedback(batch)
            self._examples, self._feedback = [], []
            for artifact in self.learner.learn():
                self.models.serve(artifact)

    def _keep(self, results: Results, out: Results) -> None:
        if results.tracks:
            self._archive.add(results.tracks)
        self._examples += results.examples if self.learner else []
        out.extend(results)
