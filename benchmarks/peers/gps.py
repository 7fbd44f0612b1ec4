"""The Python peers' GPS job: speed, acceleration, jerk, lateral acceleration, and harsh episodes."""

import math

import msgspec

DEGREE_M = math.radians(6_371_008.8)
KINDS = ("harsh_acceleration", "harsh_brake", "harsh_corner")
LIMITS_MPS2 = tuple(g * 9.80665 for g in (0.37, 0.38, 0.38))
RELEASE_SHARE = 0.83
RELEASE_MS = 2000


class Fix(msgspec.Struct, gc=False):
    vehicle_id: str
    driver_id: str
    trip_id: str
    ts_ms: int
    lat: float
    lon: float


class Motion(msgspec.Struct, array_like=True, gc=False):
    """`speeds` and `laterals` are the last two steps'. Each of `episodes` is start, last high and peak."""

    fixes: int = 0
    ts_ms: int = 0
    lat: float = 0.0
    lon: float = 0.0
    heading: float = 0.0
    speeds: tuple[float, float] = (0.0, 0.0)
    laterals: tuple[float, float] = (0.0, 0.0)
    speed: float = 0.0
    acceleration: float = 0.0
    jerk: float = 0.0
    episodes: dict[str, tuple[int, int, float]] = {}


decode_fix = msgspec.json.Decoder(Fix).decode


def on_fix(motion: Motion, value: bytes) -> list[bytes]:
    fix = decode_fix(value)
    dt_s = (fix.ts_ms - motion.ts_ms) / 1000
    north_m = (fix.lat - motion.lat) * DEGREE_M
    east_m = (fix.lon - motion.lon) * DEGREE_M * math.cos(math.radians((fix.lat + motion.lat) / 2))
    heading, step_mps = math.atan2(north_m, east_m), math.hypot(east_m, north_m) / dt_s
    turn = math.remainder(heading - motion.heading, math.tau)
    step_lateral = turn / dt_s * (step_mps + motion.speeds[1]) / 2
    speed, lateral = sorted((*motion.speeds, step_mps))[1], sorted((*motion.laterals, step_lateral))[1]
    acceleration = (speed - motion.speed) / dt_s

    motion.fixes += 1
    motion.ts_ms, motion.lat, motion.lon, motion.heading = fix.ts_ms, fix.lat, fix.lon, heading
    motion.speeds, motion.laterals = (motion.speeds[1], step_mps), (motion.laterals[1], step_lateral)
    motion.jerk = (acceleration - motion.acceleration) / dt_s
    motion.speed, motion.acceleration = speed, acceleration
    watched = (acceleration, -acceleration, abs(lateral))
    if motion.fixes < 5 or (not motion.episodes and max(watched) < LIMITS_MPS2[0]):
        return []
    return _episodes(motion.episodes, fix, watched)


def _episodes(episodes: dict[str, tuple], fix: Fix, watched: tuple[float, ...]) -> list[bytes]:
    alerts = []
    for kind, limit, value in zip(KINDS, LIMITS_MPS2, watched, strict=True):
        if kind in episodes:
            start_ms, high_ms, peak = episodes[kind]
            if value >= limit * RELEASE_SHARE:
                episodes[kind] = start_ms, fix.ts_ms, max(peak, value)
            elif fix.ts_ms - high_ms >= RELEASE_MS:
                del episodes[kind]
                alerts.append(_alert(fix, kind, "end", start_ms, peak))
        elif value >= limit:
            episodes[kind] = fix.ts_ms, fix.ts_ms, value
            alerts.append(_alert(fix, kind, "start", fix.ts_ms, value))
    return alerts


def _alert(fix: Fix, kind: str, phase: str, start_ms: int, value: float) -> bytes:
    alert = {
        "id": f"{fix.vehicle_id}/{kind}/{start_ms}/{phase}",
        "kind": kind,
        "phase": phase,
        "value": value,
    }
    return msgspec.json.encode(alert | msgspec.structs.asdict(fix))
