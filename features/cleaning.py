"""Which GPS fixes to believe. Every verdict has a name."""

import math

from ..telemetry.units import DAY_MS
from .kernel import Record, part, record

# `north` and `east` are degrees where `geo` is set, and metres otherwise. `ignition` is -1 if unknown.
_READING = {
    "ts_ms": "i8", "north": "f8", "east": "f8", "speed_mps": "f4", "heading_deg": "f4", "accuracy_m": "f4",
}  # fmt: skip
POINT = record(**_READING, ignition="i4")
# `driver` and `trip` are hashes of their ids, and `run` names a replay; 0 is none.
FIX = record(
    **_READING, ignition="i1", geo="?", end="?", rolled_over="?",
    driver="i8", trip="i8", run="i8", slot="i4", row="i4",
)  # fmt: skip
# `anchor` is the last fix believed, and `suspect` the last of `agreeing` fixes that are far from it.
# `leap` waits for another fix to bear out its time. The clock is `lone` while it rests on a single fix,
# and has had no gap for `unbroken_ms`.
GATE = record(
    anchor=FIX, suspect=FIX, leap=FIX, clock_ms="i8", unbroken_ms="i8", run="i8",
    agreeing="i4", anchored="?", leaping="?", lone="?",
)  # fmt: skip

GOOD, FIRST, MOVED, BETWEEN, FROZEN, HELD, RESTART, LATE, NO_FIX, INACCURATE, JUMP, TIME_LEAP = range(12)
REJECTIONS = {
    NO_FIX: ("no_fix", "latitude and longitude are both 0"),
    INACCURATE: ("inaccurate", "`accuracy_m` is over 100"),
    JUMP: ("jump", "no vehicle could have come this far from the last fix"),
    TIME_LEAP: ("time_leap", "its time is far ahead of the messages around it"),
}

EARTH_RADIUS_M = 6_371_008.8
STEP_MS = 1000  # of faster fixes, those nearest to this pace are used
GAP_MS = 1500  # a late fix is news only in a gap this long
MAX_SPEED_MPS = 85.0
MAX_ACCELERATION_MPS2 = 10.0  # about what tyres can give
NOISE_M = 15.0
MAX_ACCURACY_M = 100.0
FIXES_TO_MOVE = 3
TOO_FAST_TO_HALT_MPS = 4.0


@part
def offset_m(a: Record, b: Record) -> tuple[float, float]:
    """Metres east and north from `a` to `b`."""
    east, north = b.east - a.east, b.north - a.north
    if not b.geo:
        return east, north
    scale = math.radians(EARTH_RADIUS_M)
    return ((east + 180) % 360 - 180) * scale * math.cos(math.radians(a.north + north / 2)), north * scale


@part
def distance_m(a: Record, b: Record) -> float:
    east, north = offset_m(a, b)
    return math.sqrt(east * east + north * north)


@part
def judge_time(gate: Record, fix: Record, gap_ms: int) -> int:
    """Place a fix on the vehicle's clock."""
    ahead_ms = fix.ts_ms - gate.clock_ms
    if ahead_ms < 0:
        return RESTART if gate.lone and ahead_ms < -DAY_MS else LATE
    return HELD if gate.clock_ms and ahead_ms > (DAY_MS if fix.end else gap_ms) else GOOD


@part
def judge_place(gate: Record, fix: Record, speed_mps: float) -> int:
    """Judge a fix against the anchor, given the vehicle's speed there (NaN if unknown)."""
    anchor = gate.anchor
    if fix.geo and fix.north == 0 and fix.east == 0:
        return NO_FIX
    if fix.accuracy_m > MAX_ACCURACY_M:
        return INACCURATE
    if not gate.anchored or anchor.geo != fix.geo:
        return FIRST
    if _too_soon(gate, anchor, fix):
        return BETWEEN
    under_way = speed_mps > TOO_FAST_TO_HALT_MPS or fix.speed_mps > 1
    if under_way and fix.north == anchor.north and fix.east == anchor.east:
        return FROZEN
    if _reachable(anchor, fix, speed_mps):
        gate.agreeing = 0
        return GOOD
    agrees = gate.agreeing and _reachable(gate.suspect, fix, math.nan)
    if agrees and _too_soon(gate, gate.suspect, fix):
        return JUMP
    gate.suspect, gate.agreeing = fix, (gate.agreeing + 1) % FIXES_TO_MOVE if agrees else 1
    return JUMP if gate.agreeing else MOVED


@part
def _too_soon(gate: Record, last: Record, fix: Record) -> bool:
    """Whether the next fix, at this rate, will be nearer to a step after `last`."""
    return fix.ts_ms - last.ts_ms + (fix.ts_ms - gate.clock_ms) // 2 < STEP_MS


@part
def _reachable(a: Record, b: Record, speed_mps: float) -> bool:
    dt_s = (b.ts_ms - a.ts_ms) / 1000
    fastest_mps = speed_mps + MAX_ACCELERATION_MPS2 * dt_s
    if not fastest_mps < MAX_SPEED_MPS:
        fastest_mps = MAX_SPEED_MPS
    return distance_m(a, b) <= fastest_mps * dt_s + NOISE_M
