"""Train the signatures that the engine serves, on trips cut short as the stream will see them."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from ...features.track import NamedTrack, Track
from ...features.trip.motion import motion_of
from ...features.trip.vector import FEATURES, trip_vector
from ...models.artifact import Artifact
from ...models.signature import FIRST_LOOK_S, LOOK_GROWTH, PREFIX, calibration_terms
from ...models.trees import Trees, probability
from ...telemetry.errors import RoadpulseError
from .fleet import MAX_TRIPS, MIN_TRIPS, Negatives, Trip, can_fit, enrol, in_parallel, log, usable
from .members import balanced, lightgbm
from .settings import FALSE_ALARM_RATE
from .store import Arrays, Store, open_store

TICK_S = 10
RATIO = 4
FOLDS = 4
FITTED_LOOKS = 4  # of a trip's, which are much alike
BOOSTING = {
    "n_estimators": 160,
    "num_leaves": 12,
    "colsample_bytree": 0.08,
    "extra_trees": True,
    "reg_lambda": 5,
}


def train_signatures(
    trips: Iterable[NamedTrack],
    *,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    cache: Path | None = None,
    jobs: int = 1,
) -> Iterator[Artifact]:
    """A signature for each driver with enough trips, from the last 400 of them.

    `false_alarm_rate` is the share of a driver's own trips that may raise an alert at any point.
    """
    if not 0 <= false_alarm_rate <= 0.5:
        raise RoadpulseError(f"the false-alarm rate must be from 0 to 0.5, not {false_alarm_rate}")
    with open_store(cache) as store:
        fleet = {driver: usable(own)[-MAX_TRIPS:] for driver, own in enrol(trips, looks, store, jobs).items()}
        if len(fleet) < 2:
            raise RoadpulseError(f"signatures need GPS trips of two named drivers, and found {len(fleet)}")
        negatives = Negatives(fleet)
        samples = ((driver, own, negatives.sample(driver, RATIO * len(own))) for driver, own in fleet.items())
        fits = [(own, others) for driver, own, others in samples if can_fit(driver, own, others, "skipped")]
        if not fits:
            raise RoadpulseError(f"no signature can be trained: that takes {MIN_TRIPS} trips on each side")
        for own, _ in fits:
            if false_alarm_rate and _rank(false_alarm_rate, len(own)) == 0:
                needed = math.ceil(1 / false_alarm_rate - 1)
                log.warning(
                    f"driver {own[0].driver_id!r} raises no alerts: needs {needed} trips, has {len(own)}"
                )
        yield from in_parallel(_train, ((*fit, false_alarm_rate, store) for fit in fits), jobs)


def looks(track: Track) -> Arrays:
    """The trip's vector at each moment when a host would score it."""
    ages_s, duration_s = [FIRST_LOOK_S], np.ptp(track.t_s) if len(track.t_s) else 0
    while ages_s[-1] < duration_s:
        ages_s.append(math.ceil(ages_s[-1] * LOOK_GROWTH / TICK_S) * TICK_S)
    ends = np.unique(np.searchsorted(track.t_s - track.t_s[:1], ages_s, "right"))
    motions = (motion_of(Track(*(column[:end] for column in track))) for end in ends)
    vectors = [trip_vector(motion) for motion in motions if motion.moves]
    return {"vectors": np.array(vectors)} if vectors else {}


def _train(own_trips: list[Trip], others: list[Trip], false_alarm_rate: float, store: Store) -> Artifact:
    trips = sorted(own_trips, key=lambda trip: trip.key) + others
    each = [arrays["vectors"] for arrays in store.read([trip.key for trip in trips])]
    rows, counts = np.concatenate(each), np.array([len(vectors) for vectors in each])
    trip, ends = np.repeat(np.arange(len(trips)), counts), counts.cumsum()
    own, fold = trip < len(own_trips), _folds(len(own_trips), others)[trip]
    chosen = np.zeros(len(rows), bool)
    chosen[np.linspace(ends - counts, ends - 1, FITTED_LOOKS).round().astype(int)] = True

    def fit(fitted: np.ndarray) -> Trees:
        weights = balanced(own[fitted], np.ones(fitted.sum())) / FITTED_LOOKS
        model = lightgbm(**BOOSTING).fit(rows[fitted], own[fitted], sample_weight=weights)
        return Trees.from_lightgbm(model.booster_)

    with threadpool_limits(1):
        margins = np.zeros(len(rows))
        for k in range(FOLDS):
            margins[fold == k] = fit(chosen & (fold != k)).margin(rows[fold == k])
        terms = calibration_terms(margins, rows).T
        by_trip = balanced(own, 1 / counts[trip]) / counts.mean()
        calibration = np.ravel(LogisticRegression(fit_intercept=False).fit(terms, own, by_trip).coef_)
        trees = fit(chosen)

    held_out = probability(terms @ calibration)
    lowest, lowest_of_others = np.split(np.minimum.reduceat(held_out, ends - counts), [len(own_trips)])
    threshold = min(float(np.append(0, np.sort(lowest))[_rank(false_alarm_rate, len(lowest))]), 0.5)
    metrics: dict[str, float | None] = {
        "trips": len(own_trips),
        "auc": float(roc_auc_score(own[ends - 1], held_out[ends - 1])),
        "false_alarm_rate": float(np.mean(lowest < threshold)),
        "detection_rate": float(np.mean(lowest_of_others < threshold)),
    }
    arrays = trees.to_arrays() | {"calibration": calibration}
    return Artifact(PREFIX + trips[0].driver_id, FEATURES, metrics, {"threshold": threshold}, arrays)


def _folds(n_own: int, others: list[Trip]) -> np.ndarray:
    """Other drivers are held out whole where they are many, since an impostor is someone never seen."""
    _, driver = np.unique([trip.driver_id for trip in others], return_inverse=True)
    groups = driver if driver.max() + 1 >= 2 * FOLDS else driver.argsort(stable=True).argsort()
    return np.append(np.arange(n_own), groups) % FOLDS


def _rank(false_alarm_rate: float, n_trips: int) -> int:
    """A new trip scores under the k-th lowest of n held-out ones with a chance of k / (n + 1)."""
    return int(false_alarm_rate * (n_trips + 1) + 1e-9)
