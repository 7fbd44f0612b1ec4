"""Drivers by their safety score, over the fleet's latest trips."""

from collections import OrderedDict
from typing import NamedTuple

from ..telemetry.results import Score, Trip

MAX_TRIPS = 50_000
_UNDER_WAY = -1


class Standing(NamedTuple):
    driver_id: str
    trips: int
    distance_m: float
    safety_score: float  # the mean over the trips, by distance


class _Entry(NamedTuple):
    revision: int
    driver_id: str | None  # None for a trip that does not count


class Ranking:
    def __init__(self) -> None:
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._scores: dict[str, dict[str, tuple[float, float]]] = {}
        self._standings: dict[str, Standing] = {}

    def add(self, result: Score | Trip) -> None:
        """A trip counts while under way. Each revision replaces the last; a merged one withdraws it."""
        name = result.id.rpartition("/")[0]
        revision, merged = (
            (result.revision, result.merged_into) if isinstance(result, Trip) else (_UNDER_WAY, None)
        )
        if name in self._entries:
            if revision < self._entries[name].revision:
                return
            self._drop(name)
        driver_id = None if merged else result.driver_id
        if driver_id and result.distance_m and result.distance_m > 0 and result.safety_score is not None:
            self._scores.setdefault(driver_id, {})[name] = result.distance_m, result.safety_score
            self._standings.pop(driver_id, None)
        else:
            driver_id = None
        self._entries[name] = _Entry(revision, driver_id)
        if len(self._entries) > MAX_TRIPS:
            self._drop(next(iter(self._entries)))

    def standings(self) -> list[Standing]:
        """Safest first."""
        for driver_id in self._scores.keys() - self._standings.keys():
            trips = self._scores[driver_id].values()
            total_m = sum(distance_m for distance_m, _ in trips)
            mean = sum(distance_m * score for distance_m, score in trips) / total_m
            self._standings[driver_id] = Standing(driver_id, len(trips), total_m, round(mean, 1))
        return sorted(self._standings.values(), key=lambda one: (-one.safety_score, -one.distance_m))

    def _drop(self, name: str) -> None:
        if driver_id := self._entries.pop(name).driver_id:
            self._standings.pop(driver_id, None)
            del self._scores[driver_id][name]
            if not self._scores[driver_id]:
                del self._scores[driver_id]
