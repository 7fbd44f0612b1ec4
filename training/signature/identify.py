"""Name the likeliest drivers of a trip, among all who have a signature."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...features.track import NamedTrack
from ...features.trip.motion import motion_of
from ...features.trip.vector import FEATURES, trip_vector
from ...models.folder import ModelFolder
from ...models.signature import PREFIX, Signature
from ...telemetry.errors import RoadpulseError
from .settings import UNKNOWN_SHARE


class Identification(NamedTuple):
    trip_id: str
    driver_id: str | None  # None where someone without a signature is likelier than any driver
    p_unknown: float | None  # None for a trip with too little driving
    likeliest: dict[str, float]


def identify(
    tracks: Iterable[NamedTrack], models: ModelFolder, top: int = 3, unknown_share: float = UNKNOWN_SHARE
) -> list[Identification]:
    """Bayes' rule over the signatures, which are read one at a time.

    `unknown_share` is the share of trips expected to be of drivers without one.
    """
    if not 0 < unknown_share < 1:
        raise RoadpulseError(f"the share of unknown drivers must be between 0 and 1, not {unknown_share}")
    names = sorted(pointer.name for pointer in models.pointers() if pointer.name.startswith(PREFIX))
    if not names:
        raise RoadpulseError(f"{models.path}: holds no signatures; `roadpulse signature train` makes them")
    motions = ((named.trip_id, motion_of(named.track)) for named in tracks)
    trips = [(trip_id, trip_vector(motion), motion.moves) for trip_id, motion in motions]
    vectors = np.array([vector for _, vector, _ in trips], np.float32).reshape(-1, len(FEATURES))

    unknown = np.log(unknown_share / (1 - unknown_share) * len(names))
    total = np.full(len(trips), unknown)
    best, whose = np.zeros((len(trips), 0)), np.zeros((len(trips), 0), int)
    for number, name in enumerate(names):
        log_odds = Signature(models.load(name)).log_odds(vectors)
        total = np.logaddexp(total, log_odds)
        best, whose = np.column_stack([best, log_odds]), np.column_stack([whose, np.full(len(trips), number)])
        order = np.argsort(-best, stable=True)[:, :top]
        best, whose = np.take_along_axis(best, order, 1), np.take_along_axis(whose, order, 1)

    def answer(i: int, trip_id: str) -> Identification:
        drivers = [names[number].removeprefix(PREFIX) for number in whose[i]]
        likeliest = dict(zip(drivers, np.exp(best[i] - total[i]).tolist(), strict=True))
        driver_id = drivers[0] if best[i, 0] > unknown else None
        return Identification(trip_id, driver_id, float(np.exp(unknown - total[i])), likeliest)

    return [
        answer(i, trip_id) if moves else Identification(trip_id, None, None, {})
        for i, (trip_id, _, moves) in enumerate(trips)
    ]
