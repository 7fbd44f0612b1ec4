"""What the GPS kernel writes down: notes for its stage to act on, reports to score, and the track."""

import numpy as np

from . import episodes, events, totals
from . import gps_state as gps
from .gps_state import Trace
from .kernel import Record, part
from .kinematics import QUANTITIES

RECENT_MS = 30_000


@part
def note(state: Record, fix: Record, what: int, code: int, trace: Trace) -> Record:
    new = trace.notes[trace.counts[0].notes]
    trace.counts[0].notes += 1
    new.fix, new.what, new.code, new.trip, new.open = fix, what, code, state.trips, state.totals.open
    new.slot, new.start_ms, new.points = state.slot, state.totals.start_ms, state.points
    return new


@part
def alert(state: Record, fix: Record, kind: int, phase: int, value: float, trace: Trace) -> None:
    if phase != episodes.NOTHING and kind < len(events.ALERTS):
        new = note(state, fix, gps.ALERTED, kind, trace)
        new.phase, new.episode = phase, state.episodes[kind]
        new.value = state.episodes[kind].peak if phase == episodes.END else value


@part
def report(state: Record, ending: int, trace: Trace) -> None:
    new = trace.reports[trace.counts[0].reports]
    trace.counts[0].reports += 1
    new.fix, new.totals, new.slot = state.gate.anchor, state.totals, state.slot
    new.points, new.trip, new.ending = state.points, state.trips, ending
    for quantity in range(len(QUANTITIES)):
        new.recent_moments[quantity].count = 0
    for back in range(1, min(state.steps, gps.RECENT_STEPS) + 1):
        step = state.recent[(state.steps - back) % gps.RECENT_STEPS]
        if step.ts_ms > new.fix.ts_ms - RECENT_MS:
            for quantity in range(len(QUANTITIES)):
                totals.add(new.recent_moments[quantity], np.float64(step.values[quantity]))
    totals.summarise(new.recent_moments, new.recent, 1e2)
    totals.summarise(state.totals.moments, new.summary, 1e4)


@part
def remember(state: Record, fix: Record, trace: Trace) -> None:
    """Keep the step for the windows and the sensors, and the fix for the track."""
    used = trace.counts[0]
    step = state.recent[state.steps % gps.RECENT_STEPS]
    if state.steps >= gps.RECENT_STEPS:
        trace.past[used.past].step, trace.past[used.past].earlier = step, trace.newest_past[fix.slot]
        trace.newest_past[fix.slot] = used.past
        used.past += 1
    step.ts_ms, step.north, step.east, step.geo = fix.ts_ms, fix.north, fix.east, fix.geo
    step.trip = state.trips if state.totals.open else -1
    for quantity in range(len(QUANTITIES)):
        step.values[quantity] = state.motion.values[quantity]
    state.steps += 1

    point = state.chunk[state.points % gps.CHUNK_POINTS]
    point.ts_ms, point.north, point.east = fix.ts_ms, fix.north, fix.east
    point.speed_mps, point.heading_deg = fix.speed_mps, fix.heading_deg
    point.accuracy_m, point.ignition = fix.accuracy_m, fix.ignition
    state.points += 1
    if state.points % gps.CHUNK_POINTS == 0:
        for i in range(gps.CHUNK_POINTS):
            trace.chunks[used.chunks, i] = state.chunk[i]
        note(state, fix, gps.SEALED, used.chunks, trace)
        used.chunks += 1
