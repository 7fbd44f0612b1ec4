"""Two ways to turn a fleet into a problem with known answers."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from ...telemetry.errors import RoadpulseError
from .fleet import Fleet, Trip


class Trial(NamedTuple):
    fleet: Fleet
    genuine: dict[Trip, bool]  # the trips that are marked


def planted(fleet: Fleet, impostors: Sequence[str], seed: int) -> Trial:
    """Replace a tenth of each driver's trips by those of impostors, who get no folder of their own.

    Without `impostors`, a fifth of the drivers are drawn for that part.
    """
    if unknown := set(impostors) - set(fleet):
        raise RoadpulseError(f"there is no driver {min(unknown)!r} to be an impostor")
    rng = random.Random(seed)
    impostors = impostors or rng.sample(sorted(fleet), -(-len(fleet) // 5))
    if len(targets := sorted(set(fleet) - set(impostors))) < 2:
        raise RoadpulseError("planting impostors needs two drivers besides the impostors")
    spare = sorted(trip for driver_id in set(impostors) for trip in fleet[driver_id])
    rng.shuffle(spare)
    folders, genuine = {}, {}
    for driver_id in targets:
        count = min(-(-len(fleet[driver_id]) // 10), len(spare))
        kept = rng.sample(sorted(fleet[driver_id]), len(fleet[driver_id]) - count)
        false = [spare.pop()._replace(driver_id=driver_id) for _ in range(count)]
        genuine |= dict.fromkeys(kept, True) | dict.fromkeys(false, False)
        folders[driver_id] = kept + false
        rng.shuffle(folders[driver_id])
    return Trial(folders, genuine)


def local(fleet: Fleet, seed: int) -> Trial:
    """Hold out a tenth of each driver's trips, and set as many held-out trips of others beside them."""
    rng, folders, held_out, genuine = random.Random(seed), {}, {}, {}
    for driver_id in sorted(fleet):
        trips = rng.sample(sorted(fleet[driver_id]), len(fleet[driver_id]))
        count = -(-len(trips) // 10)
        held_out[driver_id] = [trip._replace(held_out=True) for trip in trips[:count]]
        folders[driver_id] = trips[count:]
    everyone = [trip for trips in held_out.values() for trip in trips]
    for driver_id, own in held_out.items():
        drawn = rng.sample(everyone, min(2 * len(own), len(everyone)))
        false = [t._replace(driver_id=driver_id) for t in drawn if t.driver_id != driver_id][: len(own)]
        genuine |= dict.fromkeys(own, True) | dict.fromkeys(false, False)
        folders[driver_id] += own + false
    return Trial(folders, genuine)
