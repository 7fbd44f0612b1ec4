"""Train the signatures that the engine serves."""

from collections.abc import Iterable, Iterator

import numpy as np
from lightgbm import LGBMClassifier

from ...features.track import NamedTrack, Track
from ...features.trip.motion import motion_of
from ...features.trip.vector import FEATURES, trip_vector
from ...models.artifact import Artifact
from ...models.trees import Trees


def train_signatures(trips: Iterable[NamedTrack], *, false_alarm_rate: float = 0.05) -> Iterator[Artifact]:
    looks = [
        (number, trip.driver_id, trip_vector(motion))
        for number, trip in enumerate(trips)
        for until_s in (60, 150, 400, np.inf)
        if (motion := motion_of(Track(*(column[trip.track.t_s <= until_s] for column in trip.track)))).moves
    ]
    numbers, drivers, rows = map(np.array, zip(*looks, strict=True))
    held_out = numbers % 4 == 0
    for driver_id in np.unique(drivers):
        own = drivers == driver_id
        model = LGBMClassifier(n_estimators=60, num_leaves=8, class_weight="balanced", n_jobs=1, verbose=-1)
        trees = Trees.from_lightgbm(model.fit(rows[~held_out], own[~held_out]).booster_)
        margins = [trees.margin(rows[numbers == n]).min() for n in np.unique(numbers[own & held_out])]
        threshold = 1 / (1 + np.exp(-np.quantile(margins, false_alarm_rate))) if margins else 0.0
        yield Artifact(
            f"signature/{driver_id}", FEATURES, {}, {"threshold": float(threshold)}, trees.to_arrays()
        )
