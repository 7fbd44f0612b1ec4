"""The pace of messages that carry their own times, whatever order those are in."""

import numpy as np
import polars as pl

from .recording import MAX_STEP_MS
from .timeline import Frames
from .wire import PLACES_PER_MS


def at_own_pace(frames: Frames) -> Frames:
    """Replace `ts_ms` (null: takes no time) by a `place` that starts at 0 and never decreases.

    Times in order are one clock. Otherwise each vehicle has its own, and the replay keeps up with the
    fastest: so a file may list vehicles one after another, or mix vehicles whose clocks disagree.
    """
    now_ms = 0
    clocks: dict[str | None, tuple[int, int]] = {}  # the latest time of each, and when that was due
    for frame in frames:
        times = frame["ts_ms"].forward_fill().backward_fill()
        if times.has_nulls():
            due = np.full(frame.height, now_ms)
        elif times.is_sorted():
            steps = np.diff(times.to_numpy(), prepend=clocks.get(None, (times[0],))[0])
            due = now_ms + steps.clip(0, MAX_STEP_MS).cumsum()
        else:
            due = np.array(_by_vehicle(frame, clocks, now_ms))
        now_ms = int(due[-1])
        if not times.has_nulls():
            clocks[None] = (times[-1], now_ms)
        yield frame.drop("ts_ms").with_columns(place=pl.Series(due * PLACES_PER_MS))


def _by_vehicle(frame: pl.DataFrame, clocks: dict[str | None, tuple[int, int]], now_ms: int) -> list[int]:
    due = []
    for key, ts_ms in zip(frame["key"].to_list(), frame["ts_ms"].to_list(), strict=True):
        if ts_ms is not None:
            latest_ms, was_due_ms = clocks.get(key, (ts_ms - 1, now_ms - 1))
            step_ms = ts_ms - latest_ms
            if not -MAX_STEP_MS <= step_ms <= 0:  # a little late moves nothing; far back is a new start
                now_ms = max(now_ms, was_due_ms + min(step_ms, MAX_STEP_MS))
                clocks[key] = (ts_ms, now_ms)
        due.append(now_ms)
    return due
