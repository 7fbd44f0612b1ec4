"""The GPS kernel: each fix is judged, becomes a step, and moves its vehicle's episodes and trip."""

import math

import numpy as np

from ..telemetry.units import DAY_MS
from . import cleaning as verdicts
from . import events, gps_trace, journey, kinematics
from . import gps_state as gps
from .gps_state import Trace
from .kernel import CACHE_LINE, Record, Records, kernel, part, prefetch

_LONG_SLEEP_MS = 30 * DAY_MS  # past this, only a fix of the same day bears out a leap
_MOST_NOTES_A_FIX = 4 * len(events.KINDS) + 8
_MOST_REPORTS_A_FIX = 8
_MOST_CHUNKS_A_FIX = 2
_RINGS_AT = gps.GPS_STATE.fields["recent"][1]  # type: ignore[index]


def follow(states: np.ndarray, fixes: np.ndarray, rules: np.ndarray, timing: np.ndarray) -> Trace:
    """Run fixes through their vehicles' states. A fix without a position only ends the trip."""
    size = len(fixes) // 4 + 2 * _MOST_NOTES_A_FIX
    lists = [
        np.empty(size, gps.NOTE),
        np.empty(size, gps.REPORT),
        np.empty((size // 4, gps.CHUNK_POINTS), verdicts.POINT),
        np.empty(2 * len(fixes), gps.PAST_STEP),
    ]
    newest_past, counts = np.full(len(states), -1, np.int32), np.zeros(1, gps.COUNTS)
    while len(fixes := fixes[_follow(states, fixes, rules, timing, *lists, newest_past, counts) :]):
        lists[:3] = [np.concatenate([full, np.empty_like(full)]) for full in lists[:3]]
    notes, reports, chunks, past = (rows[:count] for rows, count in zip(lists, counts.item(), strict=True))
    return Trace(notes, reports, chunks, past, newest_past, counts)


@kernel
def _follow(states: Records, fixes: Records, rules: Records, timings: Records, *lists: np.ndarray) -> int:
    """Return how many fixes were taken before the trace filled up."""
    trace = Trace(*lists)
    used, timing = trace.counts[0], timings[0]
    for i in range(len(fixes)):
        if (
            len(trace.notes) - used.notes < _MOST_NOTES_A_FIX
            or len(trace.reports) - used.reports < _MOST_REPORTS_A_FIX
            or len(trace.chunks) - used.chunks < _MOST_CHUNKS_A_FIX
        ):
            return i
        if i + 2 < len(fixes):
            _fetch_ahead(states[fixes[i + 1].slot], states[fixes[i + 2].slot])
        fix = fixes[i]
        state = states[fix.slot]
        state.slot, own_rules = fix.slot, rules[state.vehicle_class]
        if math.isnan(fix.north):
            if fix.run or fix.ts_ms >= state.totals.start_ms:
                journey.close(state, gps.BY_TRIP_END if fix.end else gps.BY_SILENCE, trace)
            continue
        if _bears_out_leap(state, fix, timing, trace):
            _take(state, state.gate.leap, own_rules, timing, trace)
        if _is_next(state, fix, timing, trace):
            _take(state, fix, own_rules, timing, trace)
    return len(fixes)


@part
def _fetch_ahead(next_state: Record, later_state: Record) -> None:
    """A fleet's state does not fit the processor's cache, and waiting for it would take half the time."""
    for offset in range(0, _RINGS_AT, CACHE_LINE):
        prefetch(later_state, offset)
    for offset in (0, CACHE_LINE):
        prefetch(next_state.recent[next_state.steps % gps.RECENT_STEPS], offset)
        prefetch(next_state.chunk[next_state.points % gps.CHUNK_POINTS], offset)


@part
def _bears_out_leap(state: Record, fix: Record, timing: Record, trace: Trace) -> bool:
    """Settle the fix that was held: it was early or wrong, if this one goes on from the old clock."""
    gate, leap = state.gate, state.gate.leap
    if not gate.leaping or fix.run != gate.run or fix.ts_ms <= gate.clock_ms or fix.ts_ms == leap.ts_ms:
        return False
    gate.leaping, leap.slot = False, fix.slot
    after_ms, is_far = fix.ts_ms - leap.ts_ms, leap.ts_ms - gate.clock_ms > _LONG_SLEEP_MS
    if after_ms >= -timing.gap_ms and not (is_far and after_ms >= DAY_MS):
        return True
    what = gps.REJECTED if abs(after_ms) >= DAY_MS else gps.SET_ASIDE
    gps_trace.note(state, leap, what, verdicts.TIME_LEAP, trace)
    return False


@part
def _is_next(state: Record, fix: Record, timing: Record, trace: Trace) -> bool:
    """Whether the fix comes next in time. One that is late is set aside, and one that leaps ahead is held."""
    gate = state.gate
    verdict = verdicts.judge_time(gate, fix, timing.gap_ms)
    if fix.run != gate.run:
        journey.close(state, gps.BY_NEW_IDS, trace)
    elif verdict == verdicts.RESTART:
        state.totals.open, gate.anchor.row = False, gps.HELD_ROW
        gps_trace.note(state, gate.anchor, gps.REJECTED, verdicts.TIME_LEAP, trace)
    elif verdict == verdicts.LATE:
        if gate.clock_ms - fix.ts_ms > gate.unbroken_ms:
            gps_trace.note(state, fix, gps.SET_ASIDE, verdict, trace)
        return False
    elif verdict == verdicts.HELD:
        gps_trace.note(state, fix, gps.HELD, verdict, trace)
        gate.leap, gate.leaping = fix, True
        gate.leap.row = gps.HELD_ROW
        if fix.end:
            journey.close(state, gps.BY_TRIP_END, trace)
        return False
    else:
        new_trip = fix.trip != 0 and fix.trip != gate.anchor.trip
        return fix.ts_ms > gate.clock_ms or state.totals.open or new_trip
    # A new replay, or a first timestamp that was wrong: forget the clock.
    gate.run, gate.clock_ms, gate.agreeing, gate.anchored, gate.leaping = fix.run, 0, 0, False, False
    state.steps = state.idle_from_ms = state.drove_ms = 0
    state.motion.reported_m = state.motion.travelled_m = 0.0
    for force in (state.motion.forward, state.motion.sideways):
        force.noise = force.doubt = 0.0
    return True


@part
def _take(state: Record, fix: Record, rules: Records, timing: Record, trace: Trace) -> None:
    gate, trip = state.gate, state.totals
    if trip.open and journey.changes_hands(trip, fix):
        journey.close(state, gps.BY_NEW_IDS, trace)
    if fix.trip and not trip.open:
        gate.anchored = False
    recent = fix.ts_ms - gate.anchor.ts_ms <= timing.stop_ms
    place = verdicts.judge_place(gate, fix, state.motion.values[kinematics.SPEED] if recent else math.nan)
    ending = journey.lapse(state, fix, place, timing)
    if ending:
        journey.close(state, ending, trace)
    if fix.ts_ms > gate.clock_ms:
        ahead_ms = fix.ts_ms - gate.clock_ms
        gate.unbroken_ms = gate.unbroken_ms + ahead_ms if ahead_ms < verdicts.GAP_MS else 0
        gate.lone, gate.clock_ms, state.news_ms = gate.clock_ms == 0, fix.ts_ms, timing.host_ms

    if place <= verdicts.MOVED:
        journey.move(state, fix, place, timing, trace)
        journey.find_trip(state, fix, timing, trace)
        journey.watch(state, fix, rules, timing, trace)
        gps_trace.remember(state, fix, trace)
        if trip.open and fix.ts_ms >= trip.next_score_ms and not fix.end:
            overdue_ms = (fix.ts_ms - trip.start_ms) % gps.SCORE_EVERY_MS
            trip.next_score_ms = fix.ts_ms - overdue_ms + gps.SCORE_EVERY_MS
            gps_trace.report(state, gps.GOING, trace)
    elif place >= verdicts.NO_FIX:
        gps_trace.note(state, fix, gps.REJECTED, place, trace)
        state.stretch.disputed |= place == verdicts.JUMP and math.isnan(state.motion.values[kinematics.SPEED])
    if fix.end or (fix.ignition == 0 and not trip.trip):
        journey.close(state, gps.BY_TRIP_END if fix.end else gps.BY_IGNITION, trace)
