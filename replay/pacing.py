"""Playing a recording at a multiple of real time."""

import math
import time
from collections.abc import Callable, Iterable, Iterator

import polars as pl

from ..telemetry.errors import RoadpulseError
from ..telemetry.units import SECOND_MS

TICK_S = 0.02  # the shortest sleep: messages due closer together go out together


def paced(
    frames: Iterable[pl.DataFrame],
    speed: float | None,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[pl.DataFrame]:
    """Yield each message once it is due, never earlier; with `speed` None, at once.

    A consumer that falls behind gets larger frames until it has caught up.
    """
    if speed is None:
        yield from frames
        return
    if not 0 < speed < math.inf:
        raise RoadpulseError(f"the speed must be a number above 0, not {speed}")
    origin_s = None
    for frame in frames:
        due_s = frame["due_ms"].to_numpy() / (speed * SECOND_MS)
        sent = 0
        while sent < frame.height:
            if origin_s is None:
                origin_s = clock() - due_s[0]
            if (wait_s := due_s[sent] - (clock() - origin_s)) > 0:
                sleep(max(float(wait_s), TICK_S))
            stop = int(due_s.searchsorted(max(clock() - origin_s, due_s[sent]), "right"))
            yield frame[sent:stop]
            sent = stop
