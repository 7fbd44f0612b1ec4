"""What a trip has added up so far."""

import math

import numpy as np

from .cleaning import FIX, distance_m
from .events import KINDS
from .kernel import Record, part, record
from .kinematics import QUANTITIES

MOMENTS = record(count="f8", sum="f8", squares="f8", min="f8", max="f8")
STATISTICS = ("mean", "std", "min", "max")
SUMMARY_NAMES = tuple(f"{statistic}_{quantity}" for statistic in STATISTICS for quantity in QUANTITIES)

# `moved` is the last fix at which the vehicle was driving, and `loose_m` the path since then.
# A trip that is not yet `open` is a guess, which is thrown away each time the vehicle proves to be parked.
TOTALS = record(
    moved=FIX, moments=(MOMENTS, len(QUANTITIES)), counts=("i4", len(KINDS)),
    start_ms="i8", end_ms="i8", first_point="i8", next_score_ms="i8", driver="i8", trip="i8",
    distance_m="f8", loose_m="f8", unseen_m="f8", unseen_s="f8", speeding_m="f8", driving_s="f8",
    stops="i4", open="?", wrong_speed="?", rolled_over="?",
)  # fmt: skip

DETOUR = 1.5  # how much longer than a straight line a slow stretch may be before it is taken for wander


@part
def begin(totals: Record, fix: Record, point: int) -> None:
    """Start counting at this fix, which is the vehicle's `point`-th."""
    totals.moved, totals.first_point = fix, point
    totals.start_ms = totals.end_ms = fix.ts_ms
    totals.distance_m = totals.loose_m = totals.unseen_m = totals.unseen_s = 0.0
    totals.speeding_m = totals.driving_s = 0.0
    totals.stops, totals.wrong_speed, totals.rolled_over = 0, False, False
    for kind in range(len(KINDS)):
        totals.counts[kind] = 0
    for quantity in range(len(QUANTITIES)):
        totals.moments[quantity].count = 0


@part
def mark_moved(totals: Record, fix: Record) -> None:
    """Count the path since the vehicle last drove, as far as it led somewhere."""
    totals.distance_m += min(totals.loose_m, DETOUR * distance_m(totals.moved, fix))
    totals.moved, totals.loose_m = fix, 0.0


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


def summarise(moments: np.ndarray) -> np.ndarray:
    """From rows of `MOMENTS` by quantity, rows of `SUMMARY_NAMES`."""
    count = np.where(moments["count"] > 0, moments["count"], np.nan)
    mean = moments["sum"] / count
    std = np.sqrt(np.maximum(moments["squares"] / count - mean * mean, 0))
    return np.hstack([mean, std, moments["min"] + 0 * count, moments["max"] + 0 * count])
