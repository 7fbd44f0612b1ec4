"""The GPS kernel: each fix is judged, becomes a step, and moves its vehicle's episodes and trip."""

import math

import numpy as np

from . import cleaning as verdicts
from . import episodes, events, kinematics, totals
from . import gps_state as gps
from .cleaning import distance_m, offset_m
from .gps_state import Trace
from .kernel import Record, kernel, part, record

TIMEOUTS = record(stop_ms="i8", gap_ms="i8")

TRIP_RADIUS_M = 200.0  # a trip is found once the vehicle is this far from where it parked
YARD_RADIUS_M = 50.0
OUTAGE_S = 15.0
DOUBTFUL_ACCURACY_M = 30.0
SCORE_EVERY_MS = 10_000
RECENT_MS = 30_000
_MOST_NOTES_A_FIX = 4 * len(events.KINDS) + 8


def follow(states: np.ndarray, fixes: np.ndarray, rules: np.ndarray, timeouts: np.ndarray) -> Trace:
    """Run fixes through their vehicles' states. A fix without a position only ends the trip."""
    size = len(fixes) // 8 + 2 * _MOST_NOTES_A_FIX
    lists = [np.empty(size, gps.NOTE), np.empty(size, gps.REPORT)]
    lists += [
        np.empty((size // 4, gps.CHUNK_POINTS), verdicts.POINT),
        np.empty(2 * len(fixes), gps.PAST_STEP),
    ]
    newest_past, counts = np.full(len(states), -1, np.int32), np.zeros(1, gps.COUNTS)
    while len(fixes := fixes[_follow(states, fixes, rules, timeouts, Trace(*lists, newest_past, counts)) :]):
        lists[:3] = [np.concatenate([full, np.empty_like(full)]) for full in lists[:3]]
    notes, reports, chunks, past = (rows[:count] for rows, count in zip(lists, counts.item(), strict=True))
    return Trace(notes, reports, chunks, past, newest_past, counts)


@kernel
def _follow(
    states: np.ndarray, fixes: np.ndarray, rules: np.ndarray, timeouts: np.ndarray, trace: Trace
) -> int:
    """Return how many fixes were taken before the trace filled up."""
    used, limits = trace.counts[0], timeouts[0]
    for i, fix in enumerate(fixes):
        room = min(len(trace.notes) - used.notes - _MOST_NOTES_A_FIX, len(trace.reports) - used.reports - 8)
        if room < 0 or len(trace.chunks) - used.chunks < 2:
            return i
        state = states[fix.slot]
        gate, state.slot = state.gate, fix.slot
        if math.isnan(fix.north):
            if fix.run or fix.ts_ms >= state.totals.start_ms:
                _close(state, gps.BY_TRIP_END if fix.end else gps.BY_SILENCE, trace)
            continue
        if fix.run != gate.run:
            _restart(state, fix, trace)
        if gate.leaping:
            gate.leaping = False
            if fix.ts_ms >= gate.leap.ts_ms:
                gate.leap.slot, gate.leap.row = fix.slot, fix.row
                _take(state, gate.leap, rules[state.vehicle_class], limits, trace)
            else:
                gate.leap.slot, gate.leap.row = fix.slot, -1
                _note(state, gate.leap, gps.REJECTED, verdicts.TIME_LEAP, trace)
        new_ids = fix.trip != gate.anchor.trip or fix.driver != gate.anchor.driver
        timing = verdicts.judge_time(gate, fix, 2**62 if new_ids else limits.gap_ms)
        if timing == verdicts.RESTART:
            state.totals.open = False
            _restart(state, fix, trace)
        if timing == verdicts.LATE:
            _note(state, fix, gps.SET_ASIDE, 0, trace)
        elif timing != verdicts.HELD and (
            fix.ts_ms > gate.clock_ms or state.totals.open or fix.trip and new_ids
        ):
            _take(state, fix, rules[state.vehicle_class], limits, trace)
    return len(fixes)


@part
def _take(state: Record, fix: Record, rules: np.ndarray, limits: Record, trace: Trace) -> None:
    gate, trip = state.gate, state.totals
    if trip.open and (_differs(fix.driver, trip.driver) or (fix.trip and fix.trip != trip.trip)):
        _close(state, gps.BY_NEW_IDS, trace)
    if fix.trip and not trip.open:
        gate.anchored = False
    place = verdicts.judge_place(gate, fix, state.motion.values[kinematics.SPEED])
    believed = place in (verdicts.GOOD, verdicts.FIRST, verdicts.MOVED)
    if trip.open and not (trip.trip and fix.trip):
        if fix.ts_ms - gate.anchor.ts_ms > limits.gap_ms:
            _close(state, gps.BY_SILENCE, trace)
        elif not trip.trip and believed and _has_stopped(trip, fix, limits):
            _close(state, gps.BY_STOP, trace)
    gate.clock_ms = fix.ts_ms
    gate.fixes += 1

    if believed:
        _move(state, fix, place, limits, trace)
        _find_trip(state, fix, limits, trace)
        _watch(state, fix, rules, limits, trace)
        _remember(state, fix, trace)
        if trip.open and fix.ts_ms >= trip.next_score_ms and not fix.end:
            trip.next_score_ms = fix.ts_ms + SCORE_EVERY_MS - (fix.ts_ms - trip.start_ms) % SCORE_EVERY_MS
            _report(state, gps.GOING, trace)
    elif place not in (verdicts.BETWEEN, verdicts.FROZEN):
        _note(state, fix, gps.REJECTED, place, trace)
    if fix.end or (fix.ignition == 0 and not trip.trip):
        _close(state, gps.BY_TRIP_END if fix.end else gps.BY_IGNITION, trace)


@part
def _differs(a: int, b: int) -> bool:
    return a != 0 and b != 0 and a != b


@part
def _has_stopped(trip: Record, fix: Record, limits: Record) -> bool:
    return fix.ts_ms - trip.end_ms >= limits.stop_ms and distance_m(trip.moved, fix) <= TRIP_RADIUS_M


@part
def _move(state: Record, fix: Record, place: int, limits: Record, trace: Trace) -> None:
    """Go from the anchor to a believed fix, and add the way to the trip."""
    gate, motion, trip = state.gate, state.motion, state.totals
    dt_s = (fix.ts_ms - gate.anchor.ts_ms) / 1000
    if not trip.open and (place != verdicts.GOOD or dt_s * 1000 > limits.gap_ms):
        kinematics.unsettle(motion, 0 if place == verdicts.FIRST else 2)
        motion.driving, motion.drift_east_mps, motion.drift_north_mps = False, 0.0, 0.0
        state.parked, state.away = fix, 0
        totals.begin(trip, fix, state.points)
    elif place != verdicts.GOOD:
        totals.mark_moved(trip, gate.anchor)
        seen_s = (verdicts.FIXES_TO_MOVE - 1) * motion.last.dt_s
        guess_m = motion.last.speed_mps * min(max(dt_s - seen_s, 0.0), OUTAGE_S) if motion.driving else 0.0
        trip.distance_m += gate.suspect_path_m + guess_m
        trip.unseen_m += guess_m
        trip.moved = fix
        kinematics.unsettle(motion, 2)
    else:
        east_m, north_m = offset_m(gate.anchor, fix, fix.geo)
        after_a_miss = dt_s > max(2.5 * motion.last.dt_s, kinematics.MAX_SHARP_STEP_S) and motion.settled > 0
        kinematics.step(motion, east_m, north_m, dt_s, fix.speed_mps)
        trip.loose_m += motion.last.length_m
        if dt_s > OUTAGE_S:
            trip.unseen_s += dt_s
            trip.unseen_m += motion.last.length_m if motion.driving else 0.0
            for kind in range(events.IDLING):
                _alert(state, fix, kind, episodes.finish(state.episodes[kind]), math.nan, trace)
        if dt_s > OUTAGE_S or after_a_miss or fix.accuracy_m > DOUBTFUL_ACCURACY_M:
            kinematics.unsettle(motion, 2 if dt_s > OUTAGE_S else 0)
        if motion.driving or distance_m(trip.moved, fix) > TRIP_RADIUS_M:
            totals.mark_moved(trip, fix)
            trip.end_ms = fix.ts_ms
            trip.driving_s += dt_s
            for quantity in range(len(kinematics.QUANTITIES)):
                totals.add(trip.moments[quantity], motion.values[quantity])
            if state.episodes[events.SPEEDING].active:
                trip.speeding_m += motion.last.length_m
    trip.wrong_speed |= motion.wrong_speed
    trip.rolled_over |= fix.rolled_over
    gate.anchor, gate.anchored = fix, True


@part
def _find_trip(state: Record, fix: Record, limits: Record, trace: Trace) -> None:
    """Open a trip that is named, or that has left its parking place; it dates from the last standstill there."""
    trip = state.totals
    if trip.open:
        if fix.driver and not trip.driver:
            trip.driver = fix.driver
            _note(state, fix, gps.NAMED, 0, trace)
        return
    from_parked_m = distance_m(state.parked, fix)
    state.away = state.away + 1 if from_parked_m > TRIP_RADIUS_M and state.motion.driving else 0
    if fix.trip or (state.away >= 3 and fix.ignition != 0):
        trip.open, trip.driver, trip.trip = True, fix.driver, fix.trip
        trip.next_score_ms = trip.start_ms + SCORE_EVERY_MS
        _note(state, fix, gps.OPENED, 0, trace)
    elif not state.away:
        at_rest = state.motion.last.speed_mps < 1 and from_parked_m < YARD_RADIUS_M
        if at_rest or fix.ts_ms - trip.start_ms > limits.stop_ms:
            totals.begin(trip, fix, state.points)
            if state.motion.last.speed_mps < 1 and not at_rest:
                state.parked = fix


@part
def _watch(state: Record, fix: Record, rules: np.ndarray, limits: Record, trace: Trace) -> None:
    motion, trip = state.motion, state.totals
    driving = motion.driving and trip.open
    if driving or fix.ignition != 1 or not state.idle_from_ms:
        state.idle_from_ms = fix.ts_ms if fix.ignition == 1 else 0
    if fix.ts_ms - state.drove_ms >= limits.gap_ms:
        state.driving_from_ms = state.drove_ms = trip.start_ms if driving else 0
    if driving:
        state.drove_ms = fix.ts_ms
    idle_s = (fix.ts_ms - state.idle_from_ms) / 1000 if state.idle_from_ms else 0.0
    driving_s = (state.drove_ms - state.driving_from_ms) / 1000 if trip.open else 0.0
    for kind in range(len(events.KINDS)):
        value = events.watched(kind, motion, idle_s, driving_s)
        phase = episodes.advance(state.episodes[kind], rules[kind], fix.ts_ms, value)
        if phase != episodes.NOTHING:
            trip.counts[kind] += phase == episodes.START
            trip.stops += phase == episodes.END and kind == events.MOVING
            _alert(state, fix, kind, phase, value, trace)


@part
def _remember(state: Record, fix: Record, trace: Trace) -> None:
    """Keep the step for the windows and the sensors, and the fix for the track."""
    used = trace.counts[0]
    step = state.recent[state.steps % gps.RECENT_STEPS]
    if state.steps >= gps.RECENT_STEPS:
        trace.past[used.past].step, trace.past[used.past].earlier = step, trace.newest_past[fix.slot]
        trace.newest_past[fix.slot] = used.past
        used.past += 1
    step.ts_ms, step.north, step.east, step.geo = fix.ts_ms, fix.north, fix.east, fix.geo
    step.trip = state.trips if state.totals.open else -1
    for quantity in range(len(kinematics.QUANTITIES)):
        step.values[quantity] = state.motion.values[quantity]
    state.steps += 1

    point = state.chunk[state.points % gps.CHUNK_POINTS]
    point.ts_ms, point.north, point.east = fix.ts_ms, fix.north, fix.east
    point.speed_mps, point.accuracy_m = fix.speed_mps, fix.accuracy_m
    state.points += 1
    if state.points % gps.CHUNK_POINTS == 0:
        for i in range(gps.CHUNK_POINTS):
            trace.chunks[used.chunks, i] = state.chunk[i]
        _note(state, fix, gps.SEALED, used.chunks, trace)
        used.chunks += 1


@part
def _restart(state: Record, fix: Record, trace: Trace) -> None:
    """Forget the clock, for a new replay of the vehicle or after a first timestamp that was wrong."""
    _close(state, gps.BY_NEW_IDS, trace)
    gate = state.gate
    gate.run, gate.clock_ms, gate.fixes, gate.agreeing, gate.anchored, gate.leaping = (
        fix.run,
        0,
        0,
        0,
        False,
        False,
    )
    state.steps = state.idle_from_ms = state.drove_ms = 0
    state.motion.reported_m = state.motion.travelled_m = 0.0


@part
def _close(state: Record, ending: int, trace: Trace) -> None:
    trip, last = state.totals, state.gate.anchor
    for kind in range(len(events.KINDS)):
        if kind != events.IDLING or ending != gps.BY_STOP:
            _alert(state, last, kind, episodes.finish(state.episodes[kind]), math.nan, trace)
    if trip.open:
        if ending != gps.BY_STOP:
            totals.mark_moved(trip, last)
        if trip.trip or ending == gps.BY_TRIP_END:
            trip.end_ms = last.ts_ms
        _report(state, ending, trace)
        state.trips += 1
    trip.open, trip.trip, trip.driver, last.end = False, 0, 0, ending == gps.BY_TRIP_END
    state.parked, state.away = last, 0
    totals.begin(trip, last, max(state.points - 1, 0))


@part
def _alert(state: Record, fix: Record, kind: int, phase: int, value: float, trace: Trace) -> None:
    if phase != episodes.NOTHING and kind < len(events.ALERTS):
        note = _note(state, fix, gps.ALERTED, kind, trace)
        note.phase, note.episode = phase, state.episodes[kind]
        note.value = state.episodes[kind].peak if phase == episodes.END else value


@part
def _note(state: Record, fix: Record, what: int, code: int, trace: Trace) -> Record:
    note = trace.notes[trace.counts[0].notes]
    trace.counts[0].notes += 1
    note.fix, note.what, note.code, note.trip, note.open = fix, what, code, state.trips, state.totals.open
    note.slot, note.start_ms, note.points = state.slot, state.totals.start_ms, state.points
    return note


@part
def _report(state: Record, ending: int, trace: Trace) -> None:
    report = trace.reports[trace.counts[0].reports]
    trace.counts[0].reports += 1
    report.fix, report.totals, report.slot = state.gate.anchor, state.totals, state.slot
    report.points, report.trip, report.ending = state.points, state.trips, ending
    for quantity in range(len(kinematics.QUANTITIES)):
        report.recent[quantity].count = 0
    for back in range(1, min(state.steps, gps.RECENT_STEPS) + 1):
        step = state.recent[(state.steps - back) % gps.RECENT_STEPS]
        if step.ts_ms > report.fix.ts_ms - RECENT_MS:
            for quantity in range(len(kinematics.QUANTITIES)):
                totals.add(report.recent[quantity], step.values[quantity])
