"""Speed, acceleration, jerk, heading change and lateral acceleration, a step of about a second at a time.

Speed and lateral acceleration are medians of three steps. That removes one bad step, keeps a true ramp
exactly, and costs a second of delay.
"""

import math

from . import forces
from .cleaning import MAX_ACCELERATION_MPS2, NOISE_M
from .forces import FORCE, median
from .kernel import Record, part, record

QUANTITIES = ("speed_mps", "acceleration_mps2", "jerk_mps3", "heading_change_dps", "lateral_mps2")
SPEED, ACCELERATION, JERK, HEADING_CHANGE, LATERAL = range(len(QUANTITIES))

_STEP = record(east_m="f8", north_m="f8", length_m="f8", dt_s="f8", speed_mps="f8", heading_deg="f8")
# `settled` counts the steps since anything doubtful, and `wild` marks a step that no vehicle could take.
# `drift` is the velocity over the last 10 s or so, and `pace` the speed. `sharp` steps can show an event.
# `bend` is how much longer than a slow step the arc over it is. `smooth` counts the steps in a row that
# were much like the one before.
MOTION = record(
    last=_STEP, before=_STEP, forward=FORCE, sideways=FORCE, values=("f8", len(QUANTITIES)),
    drift_east_mps="f8", drift_north_mps="f8", pace_mps="f8", bend_m="f8",
    reported_m="f8", travelled_m="f8", settled="i4", smooth="i4",
    trusts_speed="?", wrong_speed="?", wild="?", sharp="?", driving="?",
)  # fmt: skip

MAX_SHARP_STEP_S = 2.5  # slower fixes cannot show a harsh event
MAX_GAIN_MPS2 = 7.5  # engines give less than brakes: positions that show more have slipped
MIN_HEADING_MPS = 2.0  # below this, heading is noise
MIN_STRAIGHTNESS = 0.7
MAX_SMOOTH_CHANGE = 0.7  # of velocity in a step, as a share of the speed
CORNER_PEAK_MARGIN = 15.0  # receivers lag in a turn, and then catch up in one step
DRIFT_S = 10.0
DRIVING_MPS = 2.5
MIN_DRIFT_SHARE = 0.3  # of the pace: wandering fixes go fast and get nowhere


@part
def unsettle(motion: Record, extra_steps: int) -> None:
    """Know nothing until enough good steps have come, and be wary for a while after."""
    motion.settled, motion.sharp = -extra_steps, False
    for force in (motion.forward, motion.sideways):
        forces.doubt(force, 2.0 + 2 * extra_steps)
    for quantity in range(len(QUANTITIES)):
        motion.values[quantity] = math.nan


@part
def lose_track(motion: Record, extra_steps: int) -> None:
    """The next step does not follow on from the last."""
    unsettle(motion, extra_steps)
    motion.last.speed_mps = math.nan


@part
def halt(motion: Record) -> None:
    motion.driving, motion.drift_east_mps, motion.drift_north_mps, motion.pace_mps = False, 0.0, 0.0, 0.0


@part
def step(motion: Record, east_m: float, north_m: float, dt_s: float, fix: Record) -> None:
    """Take a step that ends at `fix`, and set `motion.values`."""
    last, before, values = motion.last, motion.before, motion.values
    length_m, span_s = math.sqrt(east_m * east_m + north_m * north_m), (dt_s + last.dt_s) / 2
    speed_mps = _best_speed(motion, length_m, dt_s, fix.speed_mps)
    forward_mps2 = (speed_mps - last.speed_mps) / span_s
    most_mps2 = min(MAX_ACCELERATION_MPS2, 2 + 20 / span_s)  # nobody keeps that up for long
    slipped = length_m / dt_s - speed_mps > NOISE_M if motion.trusts_speed else forward_mps2 > MAX_GAIN_MPS2
    motion.wild = abs(forward_mps2) > most_mps2 or slipped
    if motion.wild:
        unsettle(motion, 1)
    motion.settled = min(motion.settled + 1, 100)

    heading_deg, lateral_mps2, motion.bend_m = _heading_borne_out(east_m, north_m, fix.heading_deg), 0.0, 0.0
    if min(speed_mps, last.speed_mps, length_m / dt_s) > MIN_HEADING_MPS and motion.settled > 1:
        left = last.east_m * north_m - last.north_m * east_m
        turn = math.atan2(left, last.east_m * east_m + last.north_m * north_m)
        reported = math.radians((last.heading_deg - heading_deg + 180) % 360 - 180)
        turn_rate = turn / span_s if math.isnan(reported) else reported / dt_s
        lateral_mps2 = turn_rate * (speed_mps + last.speed_mps) / 2
        if min(dt_s, last.dt_s) > MAX_SHARP_STEP_S:
            motion.bend_m = (length_m + last.length_m) / 2 * turn * turn / 12  # an arc: 24; a kink: 8
    forces.push(motion.forward, forward_mps2 if motion.settled > 1 else math.nan, span_s, 0.0)
    forces.push(motion.sideways, lateral_mps2 if motion.settled > 1 else math.nan, span_s, CORNER_PEAK_MARGIN)

    if motion.settled >= 3:
        speed = median(speed_mps, last.speed_mps, before.speed_mps)
        acceleration = (speed - values[SPEED]) / ((last.dt_s + before.dt_s) / 2)
        earlier = motion.sideways.before if motion.settled > 3 else 0.0
        lateral = median(lateral_mps2, motion.sideways.last, earlier)
        values[JERK] = (acceleration - values[ACCELERATION]) / last.dt_s
        values[SPEED], values[ACCELERATION], values[LATERAL] = speed, acceleration, lateral
        values[HEADING_CHANGE] = math.degrees(lateral / max(speed, MIN_HEADING_MPS))
        net_m = math.hypot(east_m + last.east_m + before.east_m, north_m + last.north_m + before.north_m)
        straight = net_m >= MIN_STRAIGHTNESS * (length_m + last.length_m + before.length_m)
        motion.sharp = motion.settled > 3 and straight and max(dt_s, last.dt_s) <= MAX_SHARP_STEP_S

    scale = dt_s / last.dt_s
    change_m = math.hypot(east_m - scale * last.east_m, north_m - scale * last.north_m)
    smooth = length_m > MIN_HEADING_MPS * dt_s and change_m < MAX_SMOOTH_CHANGE * length_m
    motion.smooth = min(motion.smooth + 1, 100) if smooth else 0
    motion.before = last
    last.east_m, last.north_m, last.length_m, last.dt_s = east_m, north_m, length_m, dt_s
    last.speed_mps, last.heading_deg = speed_mps, heading_deg
    _drift(motion)


@part
def _drift(motion: Record) -> None:
    last = motion.last
    weight = min(last.dt_s / DRIFT_S, 1.0)
    motion.drift_east_mps += weight * (last.east_m / last.dt_s - motion.drift_east_mps)
    motion.drift_north_mps += weight * (last.north_m / last.dt_s - motion.drift_north_mps)
    motion.pace_mps += weight * (last.length_m / last.dt_s - motion.pace_mps)
    drift_mps = math.sqrt(motion.drift_east_mps**2 + motion.drift_north_mps**2)
    purposeful = drift_mps > MIN_DRIFT_SHARE * motion.pace_mps
    motion.driving = purposeful and drift_mps > DRIVING_MPS and last.speed_mps > 1
    motion.sharp &= purposeful


@part
def _best_speed(motion: Record, length_m: float, dt_s: float, reported_mps: float) -> float:
    """The tracker's own speed is the steadier, but is used only while the positions bear out its unit."""
    stepped_mps = length_m / dt_s
    if reported_mps == 0 and min(stepped_mps, motion.last.speed_mps) > 5:
        reported_mps = math.nan  # some trackers send 0 for unknown
    if reported_mps >= 0 and motion.driving and stepped_mps > 5 and motion.settled > 1:
        motion.reported_m = 0.98 * motion.reported_m + reported_mps * dt_s
        motion.travelled_m = 0.98 * motion.travelled_m + length_m
    error = abs(motion.reported_m / motion.travelled_m - 1) if motion.travelled_m > 50 else math.nan
    trusts = reported_mps >= 0 and error < (0.25 if motion.trusts_speed else 0.15)
    motion.wrong_speed = error > 0.5 and motion.travelled_m > 200
    if trusts != motion.trusts_speed and motion.settled > 0:
        # Put the past steps on the new footing, so that the change of source is no acceleration.
        shift_mps = (reported_mps - stepped_mps) * (1 if trusts else -1)
        if math.isnan(shift_mps):
            unsettle(motion, 0)
        else:
            motion.last.speed_mps += shift_mps
            motion.before.speed_mps += shift_mps
            motion.values[SPEED] += shift_mps
    motion.trusts_speed = trusts
    return reported_mps if trusts and dt_s <= DRIFT_S else stepped_mps


@part
def _heading_borne_out(east_m: float, north_m: float, heading_deg: float) -> float:
    """The tracker's own heading, if the step went that way; else NaN. Some trackers send 0 for unknown."""
    if not abs(heading_deg) > 0:
        return math.nan
    off_deg = (math.degrees(math.atan2(east_m, north_m)) - heading_deg + 180) % 360 - 180
    return heading_deg if abs(off_deg) < 75 else math.nan
