"""Late fixes revise their trips: a second engine runs over the stored track with them in place."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from ..features.cleaning import MIN_STEP_MS, POINT
from ..features.events import ALERTS
from ..telemetry.messages import Gps
from ..telemetry.results import SCHEMA, Results, StoredTrack, Trip
from ..telemetry.units import DAY_MS
from .archive import Whole, assemble
from .batch import Batch
from .engine import Engine

SETTLE_MS = 30_000  # late fixes come in bursts: wait until one is over
HORIZON_MS = 7 * DAY_MS


class Due(NamedTuple):
    """A vehicle whose first `fixes` late fixes are ready, and the time from which its stored tracks are needed."""

    vehicle_id: str
    fixes: int
    from_ms: int


def due(engine: Engine, settle_ms: int = SETTLE_MS) -> list[Due]:
    """Late fixes that may belong to a trip still open wait for its end."""
    gap_ms, ready = round(engine.settings.silence_s * 1000), []
    for slot, vehicle in enumerate(engine.fleet.vehicles):
        if vehicle.late and engine.clock_ms - vehicle.late_at_ms >= settle_ms:
            state, times = engine.fleet["gps"][slot], [fix.ts_ms for fix in vehicle.late]
            if not (state["totals"]["open"] and max(times) >= state["totals"]["start_ms"] - gap_ms):
                from_ms = max(min(times), int(state["gate"]["clock_ms"]) - HORIZON_MS) - gap_ms
                ready.append(Due(vehicle.id, len(times), from_ms))
    return ready


def revise(engine: Engine, job: Due, stored: Iterable[StoredTrack]) -> Results:
    """Emit again the trips that the late fixes change, given the vehicle's stored tracks. It raises no alert."""
    slot, out = engine.fleet.slots[job.vehicle_id], Results()
    vehicle, state = engine.fleet.vehicles[slot], engine.fleet["gps"][slot]
    gap_ms = round(engine.settings.silence_s * 1000)
    late, vehicle.late = vehicle.late[: job.fixes], vehicle.late[job.fixes :]
    if too_late := [fix for fix in late if fix.ts_ms < job.from_ms + gap_ms]:
        batch = Batch("gps", [msgspec.json.encode(fix) for fix in too_late])
        out.rejects = [
            batch.reject(i, "late", "it is over 7 days late", fix) for i, fix in enumerate(too_late)
        ]
        if not (late := [fix for fix in late if fix.ts_ms >= job.from_ms + gap_ms]):
            return out
    until_ms = max(fix.ts_ms for fix in late) + gap_ms
    old = [
        whole
        for whole in assemble(stored)
        if whole.trip.ts_ms >= job.from_ms and whole.trip.start_ms <= until_ms
    ]
    known: dict[int, Gps] = {}
    if not state["totals"]["open"]:
        since = engine.tracks.read(slot, int(state["totals"]["first_point"]), int(state["points"]))
        known |= {fix.ts_ms: fix for fix in _fixes(vehicle.id, since, bool(state["gate"]["anchor"]["geo"]))}
    for whole in old:
        known |= {fix.ts_ms: fix for fix in _stored_fixes(whole)}
    fresh = _not_among(late, np.array(sorted(known), np.int64))
    fixes = sorted([*known.values(), *(_owned(fix, old) for fix in fresh)], key=lambda fix: fix.ts_ms)

    second = Engine(engine.settings, engine.models)
    rerun = second.process(Batch("gps", [msgspec.json.encode(fix) for fix in fixes], run=1))
    rerun.extend(second.finish())
    fresh_ms = np.array([fix.ts_ms for fix in fresh])
    unclaimed = [whole.trip for whole in old]
    for trip in rerun.trips:
        parts = [part for part in rerun.tracks if part.trip is trip]
        replaced = [
            before
            for before in unclaimed
            if before.start_ms <= trip.end_ms and trip.start_ms <= before.end_ms
        ]
        unclaimed = [before for before in unclaimed if before not in replaced]
        if len(replaced) > 1 or ((fresh_ms >= trip.start_ms) & (fresh_ms <= trip.end_ms)).any():
            withdrawn = _succeed(trip, replaced)
            out.trips += [trip, *withdrawn]
            out.tracks += parts + [
                replace(parts[0], trip=gone, part=0, parts=1, points=b"") for gone in withdrawn
            ]
    return out


def _succeed(trip: Trip, replaced: list[Trip]) -> list[Trip]:
    """Make `trip` the next revision of the first that it replaces, and return the others as withdrawn."""
    if not replaced:
        return []
    trip.trip_id, trip.id, trip.revision = (
        replaced[0].trip_id,
        _next_id(replaced[0]),
        replaced[0].revision + 1,
    )
    trip.events |= {
        kind: sum(old.events[kind] for old in replaced) for kind in trip.events if kind not in ALERTS
    }
    trip.flags = sorted({flag for one in (trip, *replaced) for flag in one.flags})
    if len(replaced) > 1:  # so that the last record under a `trip_id` is the whole trip
        trip.revision = max(old.revision for old in replaced) + 2
        trip.id = f"{trip.id.rpartition('/')[0]}/{trip.revision}"
    return [
        Trip(
            *(_next_id(old), SCHEMA, old.vehicle_id, old.driver_id, old.trip_id, old.ts_ms, {}),
            *(old.start_ms, old.start_ms, 0.0, dict.fromkeys(old.events, 0), old.vehicle_class),
            revision=old.revision + 1,
            merged_into=trip.trip_id,
        )
        for old in replaced[1:]
    ]


def _next_id(trip: Trip) -> str:
    return f"{trip.id.rpartition('/')[0]}/{trip.revision + 1}"


def _fixes(
    vehicle_id: str, points: np.ndarray, geo: bool, driver_id: str | None = None, trip_id: str | None = None
) -> list[Gps]:
    assert points.dtype == POINT
    return [
        Gps(
            vehicle_id,
            ts_ms,
            *((north, east, None, None) if geo else (None, None, east, north)),
            speed_mps=speed,
            accuracy_m=accuracy,
            driver_id=driver_id,
            trip_id=trip_id,
        )
        for ts_ms, north, east, speed, accuracy in points.tolist()
    ]


def _stored_fixes(whole: Whole) -> list[Gps]:
    trip = whole.trip
    fixes = _fixes(
        trip.vehicle_id, whole.points, whole.geo, trip.driver_id, trip.trip_id if whole.given else None
    )
    fixes[-1].trip_end = whole.ended_by in ("trip_end", "ignition")
    return fixes


def _not_among(late: list[Gps], known_ms: np.ndarray) -> list[Gps]:
    """Tracks keep about a fix a second, so one just after a known fix is no news."""
    unique = list({fix.ts_ms: fix for fix in reversed(late)}.values())
    times = np.array([fix.ts_ms for fix in unique])
    before = np.concatenate([[0], known_ms])[np.searchsorted(known_ms, times, "right")]
    return [fix for fix, is_new in zip(unique, times - before >= MIN_STEP_MS, strict=True) if is_new]


def _owned(fix: Gps, old: list[Whole]) -> Gps:
    """A fix inside a known trip is that driver's, whoever was named when it was sent."""
    owner = next((whole.trip for whole in old if whole.trip.start_ms < fix.ts_ms < whole.trip.end_ms), None)
    return replace(fix, driver_id=owner.driver_id) if owner and owner.driver_id else fix
