"""Trips by the driver they are said to be of, and the other drivers' trips to set against them."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple

from joblib import Parallel, delayed

from ...features.track import NamedTrack, Track
from .store import Arrays, Store, key_of

MIN_TRIPS = 5
MAX_TRIPS = 400  # fitted at once: kernels and matching grow with the square of this
MAX_OTHER_DRIVERS = 100
FEW_CALLS = 3  # these are done sooner than other processes can start

log = logging.getLogger(__name__)


class Trip(NamedTuple):
    driver_id: str
    trip_id: str
    key: bytes  # of its features in the store; empty if it has too little driving for any
    held_out: bool = False  # scored, and never fitted


Fleet = Mapping[str, Sequence[Trip]]


def in_parallel(function: Callable[..., Any], calls: Iterable[tuple], jobs: int) -> Iterator[Any]:
    """Results in order, from `jobs` processes (-1: one a core, if that pays) of one thread each."""
    calls = iter(calls)
    first = list(islice(calls, FEW_CALLS + 1))
    jobs = 1 if jobs == -1 and len(first) <= FEW_CALLS else jobs
    parallel = Parallel(jobs, return_as="generator", max_nbytes=None)
    return iter(parallel(delayed(function)(*call) for call in chain(first, calls)))


def enrol(
    tracks: Iterable[NamedTrack], extract: Callable[[Track], Arrays], store: Store, jobs: int
) -> dict[str, list[Trip]]:
    """Put the features of each track in the store. `extract` returns none for a track that it cannot use."""
    tracks, fleet = (named for named in tracks if named.driver_id), {}
    batches = iter(lambda: list(islice(tracks, 200)), [])
    enrolled = in_parallel(_enrol, ((batch, extract, store) for batch in batches), jobs)
    for trip in chain.from_iterable(enrolled):
        fleet.setdefault(trip.driver_id, []).append(trip)
    return fleet


def _enrol(batch: list[NamedTrack], extract: Callable[[Track], Arrays], store: Store) -> list[Trip]:
    keys = [key_of(extract.__name__, *named.track) for named in batch]
    features = store.remember(keys, lambda i: extract(batch[i].track))
    return [
        Trip(named.driver_id, named.trip_id, key if arrays else b"")
        for named, key, arrays in zip(batch, keys, features, strict=True)
    ]


def usable(trips: Iterable[Trip]) -> list[Trip]:
    return [trip for trip in trips if trip.key and not trip.held_out]


class Negatives:
    """A repeatable sample of other drivers' trips, as even over drivers as it can be.

    Drivers stand in a ring, in an order that looks random, and each draws on those after them: so a change
    to one driver's trips leaves the samples, and the cached results, of most of a large fleet as they were.
    """

    def __init__(self, fleet: Fleet) -> None:
        trips = {driver_id: sorted(usable(own), key=attrgetter("key")) for driver_id, own in fleet.items()}
        drivers = sorted(filter(trips.get, trips), key=lambda id_: hashlib.sha256(id_.encode()).digest())
        self._ring = [trips[driver_id] for driver_id in drivers]
        self._places = {driver_id: place for place, driver_id in enumerate(drivers)}

    def sample(self, driver_id: str, count: int) -> list[Trip]:
        """Up to `count` trips, in rounds of one from each of the other drivers."""
        at, n = self._places.get(driver_id, 0), len(self._ring)
        others = [self._ring[(at + i) % n] for i in range(1, min(n, MAX_OTHER_DRIVERS + 1))]
        return list(islice(filter(None, chain.from_iterable(zip_longest(*others))), count))


def can_fit(driver_id: str, trips: Iterable[Trip], others: Sequence[Trip], otherwise: str) -> bool:
    """Whether there are enough trips on both sides. If not, say so, and what happens `otherwise`."""
    for count, whose in ((len(usable(trips)), "their own"), (len(others), "other drivers")):
        if count < MIN_TRIPS:
            log.warning(
                f"driver {driver_id!r} {otherwise}: needs {MIN_TRIPS} moving trips of {whose}, has {count}"
            )
            return False
    return True
