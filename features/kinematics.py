"""Speed, acceleration, jerk, heading change and lateral acceleration, a step of about a second at a time.

Speed and lateral acceleration are medians of three steps. That removes one bad step, keeps a true ramp
exactly, and costs a second of delay.
"""

import math

from .kernel import Record, part, record

QUANTITIES = ("speed_mps", "acceleration_mps2", "jerk_mps3", "heading_change_dps", "lateral_mps2")
SPEED, ACCELERATION, JERK, HEADING_CHANGE, LATERAL = range(len(QUANTITIES))

_STEP = record(east_m="f8", north_m="f8", length_m="f8", dt_s="f8", speed_mps="f8", lateral_mps2="f8")
# `settled` counts the steps since anything doubtful. `drift` is the velocity over the last 10 s or so.
MOTION = record(
    last=_STEP, before=_STEP, values=("f8", len(QUANTITIES)), drift_east_mps="f8", drift_north_mps="f8",
    reported_m="f8", travelled_m="f8", settled="i4", trusts_speed="?", wrong_speed="?", sharp="?", driving="?",
)  # fmt: skip

MAX_ACCELERATION_MPS2 = 10.0  # about what tyres can give
MAX_SHARP_STEP_S = 2.5  # slower fixes cannot show a harsh event
MIN_HEADING_MPS = 2.0  # below this, heading is noise
MIN_STRAIGHTNESS = 0.8
DRIFT_S = 10.0
DRIVING_MPS = 2.5


@part
def unsettle(motion: Record, extra_steps: int) -> None:
    """Know nothing until enough good steps have come."""
    motion.settled, motion.sharp = -extra_steps, False
    for quantity in range(len(QUANTITIES)):
        motion.values[quantity] = math.nan


@part
def step(motion: Record, east_m: float, north_m: float, dt_s: float, reported_mps: float) -> None:
    """Take a step, and set `motion.values`."""
    last, before, values = motion.last, motion.before, motion.values
    length_m = math.sqrt(east_m * east_m + north_m * north_m)
    speed_mps = _best_speed(motion, length_m, dt_s, reported_mps)
    span_s = (dt_s + last.dt_s) / 2
    if motion.settled > 0 and abs(speed_mps - last.speed_mps) > MAX_ACCELERATION_MPS2 * span_s:
        unsettle(motion, 0)
    motion.settled = min(motion.settled + 1, 100)

    lateral_mps2 = 0.0
    if min(length_m / dt_s, last.length_m / last.dt_s) > MIN_HEADING_MPS and motion.settled > 1:
        left = last.east_m * north_m - last.north_m * east_m
        ahead = last.east_m * east_m + last.north_m * north_m
        lateral_mps2 = math.atan2(left, ahead) / span_s * (speed_mps + last.speed_mps) / 2

    if motion.settled >= 3:
        speed = _median(speed_mps, last.speed_mps, before.speed_mps)
        acceleration = (speed - values[SPEED]) / ((last.dt_s + before.dt_s) / 2)
        lateral = _median(lateral_mps2, last.lateral_mps2, before.lateral_mps2)
        values[JERK] = (acceleration - values[ACCELERATION]) / last.dt_s
        values[SPEED], values[ACCELERATION], values[LATERAL] = speed, acceleration, lateral
        values[HEADING_CHANGE] = math.degrees(lateral / max(speed, MIN_HEADING_MPS))
        net_m = math.hypot(east_m + last.east_m + before.east_m, north_m + last.north_m + before.north_m)
        straight = net_m >= MIN_STRAIGHTNESS * (length_m + last.length_m + before.length_m)
        motion.sharp = straight and max(dt_s, last.dt_s) <= MAX_SHARP_STEP_S

    weight = min(dt_s / DRIFT_S, 1.0)
    motion.drift_east_mps += weight * (east_m / dt_s - motion.drift_east_mps)
    motion.drift_north_mps += weight * (north_m / dt_s - motion.drift_north_mps)
    motion.driving = speed_mps > 1 and math.hypot(motion.drift_east_mps, motion.drift_north_mps) > DRIVING_MPS

    motion.before = last
    last.east_m, last.north_m, last.length_m, last.dt_s = east_m, north_m, length_m, dt_s
    last.speed_mps, last.lateral_mps2 = speed_mps, lateral_mps2


@part
def _best_speed(motion: Record, length_m: float, dt_s: float, reported_mps: float) -> float:
    """The tracker's own speed is the steadier, but is used only while the positions bear out its unit."""
    if reported_mps >= 0 and motion.driving and length_m > 5 * dt_s:
        motion.reported_m = 0.98 * motion.reported_m + reported_mps * dt_s
        motion.travelled_m = 0.98 * motion.travelled_m + length_m
    error = abs(motion.reported_m / motion.travelled_m - 1) if motion.travelled_m > 50 else math.nan
    trusts = reported_mps >= 0 and error < (0.25 if motion.trusts_speed else 0.15)
    motion.wrong_speed = error > 0.5 and motion.travelled_m > 200
    if trusts != motion.trusts_speed and motion.settled > 0:
        # Put the past steps on the new footing, so that the change of source is no acceleration.
        shift_mps = (reported_mps - length_m / dt_s) * (1 if trusts else -1)
        if math.isnan(shift_mps):
            unsettle(motion, 0)
        else:
            motion.last.speed_mps += shift_mps
            motion.before.speed_mps += shift_mps
            motion.values[SPEED] += shift_mps
    motion.trusts_speed = trusts
    return reported_mps if trusts else length_m / dt_s


@part
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))
