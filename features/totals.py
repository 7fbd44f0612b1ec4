"""What a trip has added up so far."""

import math

import numpy as np

from .cleaning import FIX, MAX_SPEED_MPS, distance_m
from .events import KINDS
from .kernel import Record, Records, part, record
from .kinematics import QUANTITIES

MOMENTS = record(count="f8", sum="f8", squares="f8", min="f8", max="f8")
STATISTICS = ("mean", "std", "min", "max")
SUMMARY_NAMES = tuple(f"{statistic}_{quantity}" for statistic in STATISTICS for quantity in QUANTITIES)

# The way since the vehicle last drove for certain, at `start`, of which `path_m` is believed. From
# `blind_from_ms` the speed is unknown: `lost_s` passed between the last sure fix, `left`, and the end of the
# last step that cannot be true, `back`. The steps since make `tail_s` and `tail_m`. A fix in
# doubt is `disputed` when the next is too far from it: either may be the wild one.
STRETCH = record(
    start=FIX, left=FIX, back=FIX, left_mps="f8", back_mps="f8", path_m="f8", unseen_m="f8",
    blind_from_ms="i8", lost_s="f8", tail_s="f8", tail_m="f8", disputed="?",
)  # fmt: skip
# A trip that is not yet `open` is a guess, which is thrown away each time the vehicle proves to be parked.
TOTALS = record(
    moments=(MOMENTS, len(QUANTITIES)), counts=("i4", len(KINDS)),
    start_ms="i8", end_ms="i8", first_point="i8", next_score_ms="i8", driver="i8", trip="i8",
    distance_m="f8", unseen_m="f8", unseen_s="f8", speeding_m="f8", driving_s="f8",
    stops="i4", open="?", wrong_speed="?", rolled_over="?",
)  # fmt: skip

DETOUR = 1.5  # how much longer than a straight line a slow stretch may be before it is taken for wander
BRISK_MPS2 = 2.0


@part
def begin(totals: Record, stretch: Record, fix: Record, point: int) -> None:
    """Start counting at this fix, which is the vehicle's `point`-th."""
    _begin_stretch(stretch, fix)
    _be_sure(stretch, fix, math.nan)
    totals.start_ms, totals.end_ms, totals.first_point = fix.ts_ms, fix.ts_ms, point
    totals.distance_m = totals.unseen_m = totals.unseen_s = totals.speeding_m = totals.driving_s = 0.0
    totals.stops, totals.wrong_speed, totals.rolled_over = 0, False, False
    for kind in range(len(KINDS)):
        totals.counts[kind] = 0
    for quantity in range(len(QUANTITIES)):
        totals.moments[quantity].count = 0


@part
def add_stretch(totals: Record, stretch: Record, fix: Record) -> None:
    """Count the way to this fix. The more of it is wander, the nearer to a straight line."""
    length_m, straight_m = stretch.path_m, distance_m(stretch.start, fix)
    if length_m > DETOUR * straight_m:
        length_m = straight_m * (1 + (DETOUR - 1) * DETOUR * straight_m / length_m)
    totals.distance_m += length_m
    totals.unseen_m += min(stretch.unseen_m, length_m)
    _begin_stretch(stretch, fix)


@part
def _begin_stretch(stretch: Record, fix: Record) -> None:
    stretch.start, stretch.path_m, stretch.unseen_m = fix, 0.0, 0.0


@part
def lose(stretch: Record, fix: Record, dt_s: float) -> None:
    """A step to this fix that cannot be true spoils those just before it too."""
    stretch.lost_s += stretch.tail_s + dt_s
    stretch.back, stretch.tail_s, stretch.tail_m, stretch.disputed = fix, 0.0, 0.0, False


@part
def add_step(stretch: Record, length_m: float, dt_s: float) -> None:
    if not stretch.tail_s:
        stretch.back_mps = length_m / dt_s
    stretch.tail_s += dt_s
    stretch.tail_m += length_m


@part
def settle(stretch: Record, fix: Record, speed_mps: float) -> None:
    """Believe the steps up to this fix."""
    stretch.path_m += stretch.tail_m + (_bridge_m(stretch) if stretch.lost_s else 0.0)
    _be_sure(stretch, fix, speed_mps)


@part
def _be_sure(stretch: Record, fix: Record, speed_mps: float) -> None:
    stretch.left, stretch.left_mps, stretch.blind_from_ms, stretch.disputed = fix, speed_mps, 0, False
    stretch.lost_s = stretch.tail_s = stretch.tail_m = 0.0


@part
def _bridge_m(stretch: Record) -> float:
    """The straight line over the lost time, if the speeds at its ends allow it; else what they cover."""
    straight_m, before_mps = distance_m(stretch.left, stretch.back), stretch.left_mps
    after_mps = stretch.back_mps if stretch.tail_s else before_mps
    if math.isnan(before_mps):  # a trip's first fix may be the wild one
        return min(straight_m, after_mps * stretch.lost_s) if stretch.tail_s else 0.0
    mean_mps = (before_mps + after_mps) / 2
    most_mps = min(max(before_mps, after_mps) + BRISK_MPS2 * (1 + stretch.lost_s / 4), MAX_SPEED_MPS)
    return straight_m if straight_m <= most_mps * stretch.lost_s else mean_mps * stretch.lost_s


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
