"""A vehicle's GPS state, and the records through which the GPS kernel tells what happened."""

from typing import NamedTuple

import numpy as np

from .cleaning import FIX, GATE, POINT
from .episodes import EPISODE
from .events import KINDS
from .kernel import Record, Records, kernel, part, record
from .kinematics import MOTION, QUANTITIES
from .totals import MOMENTS, STRETCH, SUMMARY_NAMES, TOTALS

CHUNK_POINTS = 64
RECENT_STEPS = 40
SCORE_EVERY_MS = 10_000
CONTEXT_AGE_MS = 2000  # sensors see GPS this old, so that a smaller skew between the two changes nothing
CONTEXT_REACH_MS = 10_000

# `trip` is the vehicle's count of trips, or -1 outside one.
STEP = record(ts_ms="i8", north="f8", east="f8", values=("f4", len(QUANTITIES)), trip="i4", geo="?")
# `news_ms` is the host's clock when the vehicle's own last moved.
GPS_STATE = record(
    gate=GATE, motion=MOTION, totals=TOTALS, stretch=STRETCH, episodes=(EPISODE, len(KINDS)), parked=FIX,
    steps="i8", points="i8", news_ms="i8", idle_from_ms="i8", driving_from_ms="i8", drove_ms="i8",
    slot="i4", away="i4", trips="i4", vehicle_class="i4",
    recent=(STEP, RECENT_STEPS), chunk=(POINT, CHUNK_POINTS),
)  # fmt: skip
TIMING = record(stop_ms="i8", gap_ms="i8", host_ms="i8")

OPENED, NAMED, ALERTED, SEALED, SET_ASIDE, HELD, REJECTED = range(7)
HELD_ROW = -1  # the `row` of a fix that was held, whose batch may be gone
# `code` is an alert's kind, a rejection's verdict, or the place of a sealed chunk in `Trace.chunks`.
NOTE = record(
    fix=FIX, episode=EPISODE, value="f8", start_ms="i8", points="i8",
    what="i4", slot="i4", code="i4", phase="i4", trip="i4", open="?",
)  # fmt: skip

ENDINGS = ("", "trip_end", "ignition", "stop", "silence", "new_ids")
GOING, BY_TRIP_END, BY_IGNITION, BY_STOP, BY_SILENCE, BY_NEW_IDS = range(len(ENDINGS))
REPORT = record(
    fix=FIX, totals=TOTALS, summary=("f8", len(SUMMARY_NAMES)), recent=("f8", len(SUMMARY_NAMES)),
    recent_moments=(MOMENTS, len(QUANTITIES)), points="i8", slot="i4", trip="i4", ending="i4",
)  # fmt: skip
PAST_STEP = record(step=STEP, earlier="i4")
COUNTS = record(notes="i8", reports="i8", chunks="i8", past="i8")


class Trace(NamedTuple):
    """What a batch of fixes left. `past` holds the steps pushed out of `recent`, chained by vehicle."""

    notes: Records
    reports: Records
    chunks: Records
    past: Records
    newest_past: np.ndarray
    counts: Records


@part
def step_before(state: Record, past: Records, link: int, ts_ms: int, found: Record) -> bool:
    """Copy to `found.step` the newest step that sensors at `ts_ms` may see, if there is one."""
    newest_ms = ts_ms - CONTEXT_AGE_MS
    for back in range(1, min(state.steps, RECENT_STEPS) + 1):
        step = state.recent[(state.steps - back) % RECENT_STEPS]
        if step.ts_ms <= newest_ms:
            found.step = step
            return step.ts_ms >= newest_ms - CONTEXT_REACH_MS
    while link >= 0 and past[link].step.ts_ms > newest_ms:
        link = past[link].earlier
    if link >= 0:
        found.step = past[link].step
    return link >= 0 and found.step.ts_ms >= newest_ms - CONTEXT_REACH_MS


@kernel
def add_context(states: Records, past: Records, newest_past: Records, rows: Records) -> None:
    """Fill `step` and `located` in rows that have a `slot` and a `ts_ms`."""
    for row in rows:
        row.located = step_before(states[row.slot], past, newest_past[row.slot], row.ts_ms, row)
