"""Which GPS fixes to believe. Every verdict has a name."""

import math

from .kernel import Record, part, record

# `north` and `east` are degrees where `geo` is set, and metres otherwise.
POINT = record(ts_ms="i8", north="f8", east="f8", speed_mps="f4", accuracy_m="f4")
# `driver` and `trip` are hashes of their ids, and `run` names a replay; 0 is none. `ignition` is -1 if unknown.
FIX = record(
    ts_ms="i8", north="f8", east="f8", speed_mps="f4", accuracy_m="f4",
    driver="i8", trip="i8", run="i8", slot="i4", row="i4", ignition="i1", geo="?", end="?", rolled_over="?",
)  # fmt: skip
# `anchor` is the last fix believed. `suspect` is the last of `agreeing` fixes that are far from it.
GATE = record(
    anchor=FIX, suspect=FIX, leap=FIX, clock_ms="i8", run="i8", fixes="i8", suspect_path_m="f8",
    agreeing="i4", anchored="?", leaping="?",
)  # fmt: skip

GOOD, FIRST, MOVED, BETWEEN, FROZEN, HELD, RESTART, LATE, NO_FIX, INACCURATE, JUMP, TIME_LEAP = range(12)
REJECTIONS = {
    NO_FIX: ("no_fix", "latitude and longitude are both 0"),
    INACCURATE: ("inaccurate", "`accuracy_m` is over 100"),
    JUMP: ("jump", "no vehicle could have come this far from the last fix"),
    TIME_LEAP: ("time_leap", "its time is far ahead of the messages around it"),
}

EARTH_RADIUS_M = 6_371_008.8
MIN_STEP_MS = 800
MAX_SPEED_MPS = 85.0
MAX_GAIN_MPS2 = 10.0
NOISE_M = 15.0
MAX_ACCURACY_M = 100.0
FIXES_TO_MOVE = 3
TOO_FAST_TO_HALT_MPS = 4.0


@part
def offset_m(a: Record, b: Record, geo: bool) -> tuple[float, float]:
    """Metres east and north from `a` to `b`."""
    east, north = b.east - a.east, b.north - a.north
    if not geo:
        return east, north
    scale = math.radians(EARTH_RADIUS_M)
    return ((east + 180) % 360 - 180) * scale * math.cos(math.radians(a.north + north / 2)), north * scale


@part
def distance_m(a: Record, b: Record) -> float:
    east, north = offset_m(a, b, b.geo)
    return math.sqrt(east * east + north * north)


@part
def judge_time(gate: Record, fix: Record, gap_ms: int) -> int:
    """Place a fix on the vehicle's clock. One that leaps ahead is held until the next bears it out."""
    ahead_ms = fix.ts_ms - gate.clock_ms
    if ahead_ms < 0:
        return RESTART if gate.fixes == 1 and ahead_ms < -gap_ms else LATE
    if gate.fixes and ahead_ms > gap_ms and not fix.end:
        gate.leap, gate.leaping = fix, True
        return HELD
    return GOOD


@part
def judge_place(gate: Record, fix: Record, speed_mps: float) -> int:
    """Judge a fix against the anchor, given the vehicle's speed there (NaN if unknown)."""
    if fix.geo and fix.north == 0 and fix.east == 0:
        return NO_FIX
    if fix.accuracy_m > MAX_ACCURACY_M:
        return INACCURATE
    if not gate.anchored or gate.anchor.geo != fix.geo:
        return FIRST
    if fix.ts_ms - gate.anchor.ts_ms < MIN_STEP_MS:
        return BETWEEN
    if speed_mps > TOO_FAST_TO_HALT_MPS and fix.north == gate.anchor.north and fix.east == gate.anchor.east:
        return FROZEN
    if _reachable(gate.anchor, fix, speed_mps):
        gate.agreeing = 0
        return GOOD
    if gate.agreeing and _reachable(gate.suspect, fix, math.nan):
        if fix.ts_ms - gate.suspect.ts_ms < MIN_STEP_MS:
            return JUMP
        gate.agreeing += 1
        gate.suspect_path_m += distance_m(gate.suspect, fix)
    else:
        gate.agreeing, gate.suspect_path_m = 1, 0.0
    gate.suspect = fix
    if gate.agreeing < FIXES_TO_MOVE:
        return JUMP
    gate.agreeing = 0
    return MOVED


@part
def _reachable(a: Record, b: Record, speed_mps: float) -> bool:
    dt_s = (b.ts_ms - a.ts_ms) / 1000
    fastest_mps = speed_mps + MAX_GAIN_MPS2 * dt_s
    return (
        distance_m(a, b) <= (fastest_mps if fastest_mps < MAX_SPEED_MPS else MAX_SPEED_MPS) * dt_s + NOISE_M
    )
