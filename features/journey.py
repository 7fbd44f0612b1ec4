"""A trip's life: how it is found, what each believed fix adds to it, and how it ends."""

import math

from . import cleaning as verdicts
from . import episodes, events, gps_trace, kinematics, totals
from . import gps_state as gps
from .cleaning import distance_m, offset_m
from .gps_state import Trace
from .kernel import Record, Records, part
from .kinematics import QUANTITIES, SPEED

TRIP_RADIUS_M = 200.0  # a trip is found once the vehicle is this far from where it parked
FIXES_TO_LEAVE = 3
YARD_RADIUS_M = 50.0
OUTAGE_S = 15.0
SMOOTH_STEPS = 3  # in a row: wandering fixes hardly ever manage that
BLIND_MS = 25_000  # the longest that distance waits for the speed to be known
DOUBTFUL_ACCURACY_M = 30.0


@part
def find_trip(state: Record, fix: Record, timing: Record, trace: Trace) -> None:
    """Open a trip that is named or has left its parking place. It dates from when it set off there."""
    trip = state.totals
    if trip.open:
        if fix.driver and not trip.driver:
            trip.driver = fix.driver
            gps_trace.note(state, fix, gps.NAMED, 0, trace)
        return
    from_parked_m = distance_m(state.parked, fix)
    away = from_parked_m > TRIP_RADIUS_M and state.motion.driving and not state.stretch.lost_s
    state.away = state.away + 1 if away else 0
    if fix.trip or (state.away >= FIXES_TO_LEAVE and fix.ignition != 0):
        trip.open, trip.driver, trip.trip = True, fix.driver, fix.trip
        trip.next_score_ms = trip.start_ms + gps.SCORE_EVERY_MS
        gps_trace.note(state, fix, gps.OPENED, 0, trace)
    elif not state.away:
        still = state.motion.last.speed_mps < 1
        overdue = fix.ts_ms - trip.end_ms > timing.stop_ms
        setting_off = trip.distance_m > YARD_RADIUS_M and fix.ts_ms - trip.start_ms < timing.stop_ms
        if overdue or (still and from_parked_m < YARD_RADIUS_M and not setting_off):
            totals.begin(trip, state.stretch, fix, state.points)
            if overdue and still:
                state.parked = fix


@part
def move(state: Record, fix: Record, place: int, timing: Record, trace: Trace) -> None:
    """Go from the anchor to a believed fix, and add the way to the trip."""
    gate, motion, trip, stretch = state.gate, state.motion, state.totals, state.stretch
    dt_s = (fix.ts_ms - gate.anchor.ts_ms) / 1000
    if place == verdicts.FIRST or dt_s * 1000 > timing.gap_ms:
        state.idle_from_ms = 0
    if not trip.open and (place == verdicts.FIRST or dt_s * 1000 > timing.gap_ms):
        kinematics.lose_track(motion, 0)
        kinematics.halt(motion)
        state.parked, state.away = fix, 0
        totals.begin(trip, stretch, fix, state.points)
    else:
        if stretch.blind_from_ms and fix.ts_ms - stretch.blind_from_ms > BLIND_MS and motion.driving:
            totals.settle(stretch, gate.anchor, stretch.left_mps)
            totals.add_stretch(trip, stretch, gate.anchor)
        if place == verdicts.GOOD:
            _step(state, fix, dt_s)
        else:
            kinematics.lose_track(motion, 2)
            totals.lose(stretch, fix, min(dt_s, OUTAGE_S))
            stretch.unseen_m = math.inf
            state.parked.north += fix.north - gate.anchor.north
            state.parked.east += fix.east - gate.anchor.east
        if dt_s > OUTAGE_S:
            trip.unseen_s += dt_s
            for kind in range(events.IDLING):
                phase = episodes.finish(state.episodes[kind])
                gps_trace.alert(state, gate.anchor, kind, phase, math.nan, trace)
        _count(state, fix, dt_s)
    trip.wrong_speed |= motion.wrong_speed
    trip.rolled_over |= fix.rolled_over
    gate.anchor, gate.anchored = fix, True


@part
def _step(state: Record, fix: Record, dt_s: float) -> None:
    motion, stretch = state.motion, state.stretch
    east_m, north_m = offset_m(state.gate.anchor, fix)
    usual_s = max(motion.last.dt_s, motion.before.dt_s)
    after_a_miss = motion.settled > 1 and dt_s > 1.8 * usual_s and usual_s < kinematics.MAX_SHARP_STEP_S
    kinematics.step(motion, east_m, north_m, dt_s, fix)
    if dt_s > OUTAGE_S or after_a_miss or fix.accuracy_m > DOUBTFUL_ACCURACY_M:
        kinematics.unsettle(motion, 2 if dt_s > OUTAGE_S else 0)
    if dt_s > OUTAGE_S:
        stretch.unseen_m += motion.last.length_m
    if (motion.wild or stretch.disputed) and dt_s <= OUTAGE_S:
        totals.lose(stretch, fix, dt_s)
    else:
        totals.add_step(stretch, motion.last.length_m + motion.bend_m, dt_s)


@part
def _count(state: Record, fix: Record, dt_s: float) -> None:
    """Distance waits until the speed is known again, so that wild fixes add none."""
    motion, trip, stretch = state.motion, state.totals, state.stretch
    known = not math.isnan(motion.values[SPEED])
    if known:
        if stretch.lost_s and math.isnan(stretch.left_mps) and not trip.open:
            state.parked = stretch.back  # the first fix may have been the wild one
        totals.settle(stretch, fix, motion.values[SPEED])
    elif not stretch.blind_from_ms:
        stretch.blind_from_ms = fix.ts_ms
    far = known and distance_m(stretch.start, fix) > TRIP_RADIUS_M
    steady = motion.driving and (motion.smooth > 0 or dt_s > kinematics.MAX_SHARP_STEP_S)
    if far or (known and (steady or motion.smooth >= SMOOTH_STEPS)):
        totals.add_stretch(trip, stretch, fix)
    if motion.driving or far:
        trip.end_ms = fix.ts_ms
        trip.driving_s += dt_s
        for quantity in range(len(QUANTITIES)):
            totals.add(trip.moments[quantity], motion.values[quantity])
        if state.episodes[events.SPEEDING].active and known:
            trip.speeding_m += motion.last.length_m


@part
def watch(state: Record, fix: Record, rules: Records, timing: Record, trace: Trace) -> None:
    """Advance every kind of episode."""
    motion, trip = state.motion, state.totals
    if motion.driving or fix.ignition != 1 or not state.idle_from_ms:
        state.idle_from_ms = fix.ts_ms if fix.ignition == 1 else 0
    if fix.ts_ms - state.drove_ms >= timing.gap_ms:
        state.driving_from_ms = fix.ts_ms
    if motion.driving and trip.open:
        state.drove_ms = fix.ts_ms
    idle_s = (fix.ts_ms - state.idle_from_ms) / 1000 if state.idle_from_ms else 0.0
    driving_s = (state.drove_ms - state.driving_from_ms) / 1000 if trip.open else 0.0
    for kind in range(len(events.KINDS)):
        value = events.watched(kind, motion, idle_s, driving_s)
        phase = episodes.advance(state.episodes[kind], rules[kind], fix.ts_ms, value)
        if phase:
            trip.counts[kind] += phase == episodes.START
            trip.stops += phase == episodes.END and kind == events.MOVING
            gps_trace.alert(state, fix, kind, phase, value, trace)


@part
def changes_hands(trip: Record, fix: Record) -> bool:
    new_driver = fix.driver != 0 and trip.driver != 0 and fix.driver != trip.driver
    return new_driver or (fix.trip != 0 and fix.trip != trip.trip)


@part
def lapse(state: Record, fix: Record, place: int, timing: Record) -> int:
    """How the open trip had ended by the time of this fix, or `GOING`. A trip that is still named goes on."""
    trip, anchor = state.totals, state.gate.anchor
    if not trip.open or (trip.trip and fix.trip):
        return gps.GOING
    if fix.ts_ms - anchor.ts_ms > timing.gap_ms:
        return gps.BY_SILENCE
    if trip.trip or place > verdicts.FROZEN or fix.ts_ms - trip.end_ms < timing.stop_ms:
        return gps.GOING
    return gps.BY_STOP if distance_m(anchor, fix) <= TRIP_RADIUS_M else gps.GOING


@part
def close(state: Record, ending: int, trace: Trace) -> None:
    trip, last, motion = state.totals, state.gate.anchor, state.motion
    for kind in range(len(events.KINDS)):
        if kind != events.IDLING or ending != gps.BY_STOP:
            gps_trace.alert(state, last, kind, episodes.finish(state.episodes[kind]), math.nan, trace)
    if trip.open:
        totals.settle(state.stretch, last, math.nan)
        totals.add_stretch(trip, state.stretch, last)
        if trip.trip or ending == gps.BY_TRIP_END:
            trip.end_ms = last.ts_ms
        gps_trace.report(state, ending, trace)
        state.trips += 1
    if ending != gps.BY_NEW_IDS:
        kinematics.halt(motion)
    trip.open, trip.trip, trip.driver, last.end = False, 0, 0, ending == gps.BY_TRIP_END
    state.parked, state.away = last, 0
    totals.begin(trip, state.stretch, last, max(state.points - 1, 0))
