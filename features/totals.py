"""What a trip has added up so far."""

import math

import numpy as np

from .cleaning import FIX, distance_m
from .events import KINDS
from .kernel import Record, Records, part, record
from .kinematics import QUANTITIES

MOMENTS = record(count="f8", sum="f8", squares="f8", min="f8", max="f8")
STATISTICS = ("mean", "std", "min", "max")
SUMMARY_NAMES = tuple(f"{statistic}_{quantity}" for statistic in STATISTICS for quantity in QUANTITIES)

# The way since the vehicle last drove for certain, at `start`. `sure_m` of its path is beyond doubt. From
# `blind_from_ms` the speed was unknown: for `lost_s` up to the last step that cannot be true, and for
# `tail_s` and `tail_m` since. `lost_mps` is the higher of the speeds before and just after the lost time.
STRETCH = record(
    start=FIX, start_mps="f8", path_m="f8", sure_m="f8", unseen_m="f8", blind_from_ms="i8",
    lost_s="f8", lost_mps="f8", tail_s="f8", tail_m="f8",
)  # fmt: skip
# A trip that is not yet `open` is a guess, which is thrown away each time the vehicle proves to be parked.
TOTALS = record(
    moments=(MOMENTS, len(QUANTITIES)), counts=("i4", len(KINDS)),
    start_ms="i8", end_ms="i8", first_point="i8", next_score_ms="i8", driver="i8", trip="i8",
    distance_m="f8", unseen_m="f8", unseen_s="f8", speeding_m="f8", driving_s="f8",
    stops="i4", open="?", wrong_speed="?", rolled_over="?",
)  # fmt: skip

DETOUR = 1.5  # how much longer than a straight line a slow stretch may be before it is taken for wander


@part
def begin(totals: Record, stretch: Record, fix: Record, point: int) -> None:
    """Start counting at this fix, which is the vehicle's `point`-th."""
    _begin_stretch(stretch, fix, 0.0)
    totals.start_ms, totals.end_ms, totals.first_point = fix.ts_ms, fix.ts_ms, point
    totals.distance_m = totals.unseen_m = totals.unseen_s = totals.speeding_m = totals.driving_s = 0.0
    totals.stops, totals.wrong_speed, totals.rolled_over = 0, False, False
    for kind in range(len(KINDS)):
        totals.counts[kind] = 0
    for quantity in range(len(QUANTITIES)):
        totals.moments[quantity].count = 0


@part
def add_stretch(totals: Record, stretch: Record, fix: Record, speed_mps: float) -> None:
    """Count the way to this fix, as far as it led somewhere and the speeds at its ends could cover it."""
    straight_m = distance_m(stretch.start, fix)
    if stretch.lost_s:
        length_m = min(straight_m, stretch.sure_m + stretch.lost_mps * stretch.lost_s + stretch.tail_m)
    elif stretch.path_m <= DETOUR * straight_m:
        length_m = stretch.path_m
    else:  # the more of it is wander, the nearer to a straight line
        length_m = straight_m * (1 + (DETOUR - 1) * DETOUR * straight_m / stretch.path_m)
    totals.distance_m += length_m
    totals.unseen_m += min(stretch.unseen_m, length_m)
    _begin_stretch(stretch, fix, speed_mps)


@part
def _begin_stretch(stretch: Record, fix: Record, speed_mps: float) -> None:
    stretch.start, stretch.start_mps, stretch.lost_mps, stretch.blind_from_ms = fix, speed_mps, speed_mps, 0
    stretch.path_m = stretch.sure_m = stretch.unseen_m = stretch.lost_s = stretch.tail_s = stretch.tail_m = (
        0.0
    )


@part
def lose(stretch: Record, dt_s: float) -> None:
    """A step that cannot be true spoils those just before it too."""
    stretch.lost_s += stretch.tail_s + dt_s
    stretch.lost_mps, stretch.tail_s, stretch.tail_m = stretch.start_mps, 0.0, 0.0


@part
def add_doubtful(stretch: Record, length_m: float, dt_s: float) -> None:
    if not stretch.tail_s:
        stretch.lost_mps = max(stretch.start_mps, length_m / dt_s)
    stretch.tail_s += dt_s
    stretch.tail_m += length_m


@part
def add(moments: Record, value: float) -> None:
    if math.isnan(value):
        return
    if moments.count == 0:
        moments.sum, moments.squares, moments.min, moments.max = 0.0, 0.0, value, value
    moments.count += 1
    moments.sum += value
    moments.squares += value * value
    moments.min, moments.max = min(moments.min, value), max(moments.max, value)


@part
def summarise(moments: Records, summary: np.ndarray, scale: float) -> None:
    """From `MOMENTS` by quantity, fill in `SUMMARY_NAMES`, rounded to one part in `scale`."""
    for quantity in range(len(QUANTITIES)):
        own = moments[quantity]
        mean = own.sum / own.count
        statistics = mean, math.sqrt(max(own.squares / own.count - mean * mean, 0.0)), own.min, own.max
        for i in range(len(STATISTICS)):
            rounded = np.rint(statistics[i] * scale) / scale
            summary[i * len(QUANTITIES) + quantity] = rounded if own.count else math.nan
