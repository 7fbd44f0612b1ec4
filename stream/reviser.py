"""Late fixes revise their trips: a second engine runs over the stored track with them in place."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from ..features.cleaning import GAP_MS
from ..telemetry.messages import Gps
from ..telemetry.results import Results, StoredTrack, TripExample
from ..telemetry.units import DAY_MS
from .alerts import position
from .archive import Whole, assemble
from .batch import Batch
from .engine import Engine
from .late import refuse
from .revisions import is_same, replaces, succeed

SETTLE_MS = 30_000  # late fixes come in bursts: wait until one is over
HORIZON_MS = 7 * DAY_MS


class Due(NamedTuple):
    """A vehicle whose first `fixes` late fixes are ready. They need its stored tracks since `from_ms`."""

    vehicle_id: str
    fixes: int
    from_ms: int


def due(engine: Engine, settle_ms: int = SETTLE_MS) -> list[Due]:
    """Late fixes that may belong to a trip still under way wait for its end."""
    gap_ms, ready = round(engine.settings.silence_s * 1000), []
    for slot, vehicle in enumerate(engine.fleet.vehicles):
        if vehicle.late and engine.clock_ms - vehicle.late_at_ms >= settle_ms:
            state, times = engine.fleet["gps"][slot], [fix.ts_ms for fix in vehicle.late]
            under_way = state["totals"]["open"] or state["motion"]["driving"]
            if not (under_way and max(times) >= state["totals"]["start_ms"] - gap_ms):
                from_ms = max(min(times), int(state["gate"]["clock_ms"]) - HORIZON_MS) - gap_ms
                ready.append(Due(vehicle.id, len(times), from_ms))
    return ready


def revise(engine: Engine, job: Due, stored: Iterable[StoredTrack]) -> Results:
    """Emit again the trips that the late fixes change, given the vehicle's stored tracks, with no alert."""
    slot, gap_ms = engine.fleet.slots[job.vehicle_id], round(engine.settings.silence_s * 1000)
    vehicle, horizon_ms = engine.fleet.vehicles[slot], job.from_ms + gap_ms
    late, vehicle.late = vehicle.late[: job.fixes], vehicle.late[job.fixes :]
    out = Results(rejects=[refuse(f, "late", "it is over 7 days late") for f in late if f.ts_ms < horizon_ms])
    if not (late := [fix for fix in late if fix.ts_ms >= horizon_ms]):
        return out
    until_ms = max(fix.ts_ms for fix in late) + gap_ms
    old = [w for w in assemble(stored) if w.trip.ts_ms >= job.from_ms and w.trip.start_ms <= until_ms]

    known = _known(engine, slot, old)
    fresh = [_owned(fix, old) for fix in _not_among(late, np.array(sorted(known), np.int64))]
    fixes = sorted([*known.values(), *fresh], key=lambda fix: fix.ts_ms)
    second = Engine(engine.settings, engine.models)
    rerun = second.process(Batch("gps", [msgspec.json.encode(fix) for fix in fixes], run=1))
    rerun.extend(second.finish())

    fresh_ms = np.array([fix.ts_ms for fix in fresh], np.int64)
    for new in assemble(rerun.tracks):
        trip, replaced = new.trip, [whole for whole in old if replaces(new, whole)]
        old = [whole for whole in old if not replaces(new, whole)]
        has_news = np.isin(new.driven["ts_ms"], fresh_ms).any()
        if len(replaced) > 1 or (has_news and not (replaced and is_same(new, replaced[0]))):
            withdrawn = succeed(trip, [whole.trip for whole in replaced], engine.models)
            parts = [part for part in rerun.tracks if part.trip is trip]
            out.trips += [trip, *withdrawn]
            out.tracks += parts + [replace(parts[0], trip=gone, parts=1, points=b"") for gone in withdrawn]
            if all(whole.trip.safety_score is None for whole in replaced):  # the learner counts a trip once
                out.examples.append(TripExample(trip.vehicle_id, trip.ts_ms, trip))
    return out


def _known(engine: Engine, slot: int, old: list[Whole]) -> dict[int, Gps]:
    """The fixes of the stored trips and since, by time. One that two trips share is the earlier's."""
    vehicle_id, state = engine.fleet.vehicles[slot].id, engine.fleet["gps"][slot]
    fixes = []
    for trip, points, geo, given, ended_by in old:
        fixes += _fixes(
            Gps(vehicle_id, 0, driver_id=trip.driver_id, trip_id=trip.trip_id if given else None), points, geo
        )
        fixes[-1].trip_end = ended_by in ("trip_end", "ignition")
    if not state["totals"]["open"]:
        since = engine.tracks.read(slot, int(state["totals"]["first_point"]), int(state["points"]))
        fixes += _fixes(Gps(vehicle_id, 0), since, bool(state["gate"]["anchor"]["geo"]))
    return {fix.ts_ms: fix for fix in reversed(fixes)}


def _fixes(ids: Gps, points: np.ndarray, geo: bool) -> list[Gps]:
    return [
        Gps(
            *(ids.vehicle_id, ts_ms, *position(geo, north, east), speed_mps, heading_deg, accuracy_m),
            *(None if ignition < 0 else bool(ignition), ids.driver_id, ids.trip_id),
        )
        for ts_ms, north, east, speed_mps, heading_deg, accuracy_m, ignition in points.tolist()
    ]


def _not_among(late: list[Gps], known_ms: np.ndarray) -> list[Gps]:
    """Tracks keep about a fix a second, so one is news only in a longer gap."""
    unique = list({fix.ts_ms: fix for fix in reversed(late)}.values())
    times = np.array([fix.ts_ms for fix in unique])
    edges, place = np.concatenate([[0], known_ms, [2**62]]), np.searchsorted(known_ms, times, "right")
    is_new = (times > edges[place]) & (np.diff(edges)[place] >= GAP_MS)
    return list(compress(unique, is_new))


def _owned(fix: Gps, old: list[Whole]) -> Gps:
    """A fix inside a known trip is that driver's, whoever was named when it was sent."""
    for whole in old:
        first_ms = whole.points["ts_ms"][:2].max()  # the very first may be the last of the trip before
        if whole.trip.driver_id and first_ms < fix.ts_ms < whole.trip.end_ms:
            return replace(fix, driver_id=whole.trip.driver_id)
    return fix
