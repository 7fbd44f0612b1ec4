"""How a trip that was run again takes the place of those already sent."""

import numpy as np

from ..features.events import ALERTS, HARSH
from ..models import trip_score
from ..models.service import Models
from ..telemetry.results import SCHEMA, Trip
from .archive import Whole
from .trips import FELT_FLAG


def replaces(new: Whole, old: Whole) -> bool:
    """Trips that follow one another may share a fix, and are two all the same."""
    if new.given and old.given and new.trip.trip_id != old.trip.trip_id:
        return False
    start_ms, end_ms = old.driven["ts_ms"][:2].max(), old.trip.end_ms
    return start_ms <= new.trip.end_ms and new.trip.start_ms < end_ms + (new.given and old.given)


def is_same(new: Whole, old: Whole) -> bool:
    return np.array_equal(new.driven["ts_ms"], old.driven["ts_ms"])


def succeed(trip: Trip, replaced: list[Trip], models: Models) -> list[Trip]:
    """Make `trip` the next revision of the first that it replaces, and return the others as withdrawn."""
    if not replaced:
        return []
    first, *others = replaced
    # Past those that it withdraws too, so that the highest revision of a `trip_id` is the whole trip.
    trip.revision = max([first.revision, *(old.revision + 1 for old in others)]) + 1
    trip.trip_id, trip.id = first.trip_id, _id(first, trip.revision)
    trip.flags = sorted({flag for one in (trip, *replaced) for flag in one.flags})
    trip.weather = trip.weather or replaced[-1].weather
    before = {kind: sum(old.events[kind] for old in replaced) for kind in trip.events}
    trip.events |= {kind: max(trip.events[kind], before[kind]) for kind in before if kind not in ALERTS}
    if FELT_FLAG in trip.flags:  # the accelerometer's events are not in the track
        trip.events |= {kind: max(trip.events[kind], before[kind]) for kind in HARSH}
        trip_score.rescore(trip, models.get("norms") or trip_score.Norms())
    return [_withdrawn(old, trip) for old in others]


def _withdrawn(old: Trip, into: Trip) -> Trip:
    return Trip(
        *(_id(old, old.revision + 1), SCHEMA, old.vehicle_id, old.driver_id, old.trip_id, old.ts_ms, {}),
        *(old.start_ms, old.start_ms, 0.0, dict.fromkeys(old.events, 0), old.vehicle_class),
        revision=old.revision + 1,
        merged_into=into.trip_id,
    )


def _id(trip: Trip, revision: int) -> str:
    return f"{trip.id.rpartition('/')[0]}/{revision}"
