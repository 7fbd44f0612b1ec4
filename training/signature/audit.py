"""Find the trips that are filed under the wrong driver, with no labels but the filing itself."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...features.track import NamedTrack
from ...telemetry.errors import RoadpulseError
from .ensemble import Problem, Verdict, judge
from .fleet import MAX_TRIPS, Fleet, Negatives, Trip, can_fit, enrol, in_parallel, log
from .members import whole_trip
from .settings import AuditSettings
from .store import Store, open_store

NEUTRAL = 0.5
DOUBT = 1.5  # log-odds that a trip needs from the first pass to keep half of its weight in the second
LEAST_TRUST = 0.25


class TripScore(NamedTuple):
    driver_id: str
    trip_id: str
    p_driver: float  # at even prior odds

    @property
    def driver_trip(self) -> str:
        return f"{self.driver_id}_{self.trip_id.removeprefix(f'{self.driver_id}_')}"


def audit(tracks: Iterable[NamedTrack], settings: AuditSettings = AuditSettings()) -> list[TripScore]:  # noqa: B008
    """A score for every trip, in the order of each driver's trips; 0.5 where nothing can be said."""
    with open_store(settings.cache) as store:
        fleet = enrol(tracks, whole_trip, store, settings.jobs)
        if not fleet:
            raise RoadpulseError("the input holds no trip with a named driver")
        auditor = Auditor(fleet, settings, store)
        log_odds = auditor.by_trip(verdict.log_odds for verdict in auditor.final_pass())
    trips = [trip for own in fleet.values() for trip in own]
    if still := [trip for trip in trips if not trip.key]:
        log.warning(
            f"{len(still)} trips, such as {still[0].trip_id!r}, have too little driving: scored {NEUTRAL}"
        )
    return [TripScore(trip.driver_id, trip.trip_id, float(expit(log_odds.get(trip, 0.0)))) for trip in trips]


class Auditor:
    """Passes over a fleet. Each gives a verdict for each folder: a driver's trips, or a part of very many."""

    def __init__(self, fleet: Fleet, settings: AuditSettings, store: Store) -> None:
        self._settings, self._store = settings, store
        self.folders: list[list[Trip]] = []
        self.others: list[list[bytes]] = []
        negatives = Negatives(fleet)
        for driver_id, trips in fleet.items():
            trips = sorted((trip for trip in trips if trip.key), key=lambda trip: (trip.held_out, trip.key))
            others = negatives.sample(driver_id, max(settings.ratios) * min(len(trips), MAX_TRIPS))
            if can_fit(driver_id, trips, others, f"scored {NEUTRAL}"):
                parts = -(-len(trips) // MAX_TRIPS)
                self.folders += [trips[part::parts] for part in range(parts)]
                self.others += [[trip.key for trip in others]] * parts

    def one_pass(self, settings: AuditSettings, trust: dict[bytes, float]) -> Iterator[Verdict]:
        def problem(folder: list[Trip], others: list[bytes]) -> Problem:
            own = [0.0 if trip.held_out else trust.get(trip.key, 1.0) for trip in folder]
            weights = np.array(own + [trust.get(key, 1.0) for key in others])
            return Problem([trip.key for trip in folder], others, weights)

        problems = map(problem, self.folders, self.others)
        return in_parallel(judge, ((each, settings, self._store) for each in problems), settings.jobs)

    def final_pass(self) -> Iterator[Verdict]:
        """Purify first: a trip that looks misfiled counts for less, for its driver and against the others."""
        trust = {}
        if self._settings.purify:
            first = self.by_trip(verdict.log_odds for verdict in self.one_pass(self._settings, {}))
            for trip, log_odds in sorted(first.items()):
                if not trip.held_out:
                    trust[trip.key] = max(float(expit(log_odds - DOUBT)), LEAST_TRUST)
        return self.one_pass(self._settings, trust)

    def by_trip(self, scores: Iterable[np.ndarray]) -> dict[Trip, float]:
        return {
            trip: score
            for folder, each in zip(self.folders, scores, strict=True)
            for trip, score in zip(folder, each.tolist(), strict=True)
        }
