"""A recording: wire messages in the order in which they are sent, on the replay's clock."""

from abc import ABC, abstractmethod

import numpy as np
import polars as pl

from ..telemetry.units import SECOND_MS
from .timeline import Frames
from .wire import PLACES_PER_MS

MAX_STEP_MS = 10 * SECOND_MS
FRAME_ROWS = 5000


class Recording(ABC):
    """Iterates over frames of `due_ms`, `topic`, `key` and `value`; each iteration starts afresh."""

    progress: float = 0.0  # 0 to 1

    @abstractmethod
    def _messages(self) -> Frames:
        """Frames of wire messages in order of `place`, whose `share` adds up to 1."""

    def __iter__(self) -> Frames:
        self.progress, due_ms, last_ms = 0.0, 0, None
        for frame in _evenly_cut(self._messages()):
            at_ms = frame["place"].to_numpy() // PLACES_PER_MS
            steps = np.diff(at_ms, prepend=at_ms[0] if last_ms is None else last_ms)
            due = due_ms + steps.clip(0, MAX_STEP_MS).cumsum()
            due_ms, last_ms = due[-1], at_ms[-1]
            self.progress = min(self.progress + float(frame["share"].sum()), 1.0)
            yield frame.select(pl.Series("due_ms", due), "topic", "key", "value")
        self.progress = 1.0


def _evenly_cut(frames: Frames) -> Frames:
    held = pl.DataFrame()
    for frame in frames:
        held = pl.concat([held, frame]) if held.height else frame
        while held.height >= FRAME_ROWS:
            yield held[:FRAME_ROWS]
            held = held[FRAME_ROWS:]
    if held.height:
        yield held
