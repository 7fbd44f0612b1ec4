"""Folds finished trips into the fleet's norms and each driver's profile, and ratings into the profiles."""

import msgspec
from msgspec.structs import replace

from ...models import trip_score
from ...models.artifact import Artifact
from ...models.service import Models
from ...models.trip_score import EVENT_FACTORS, HABITS, Profile
from ...telemetry.messages import RatingFeedback
from ...telemetry.results import Trip
from ...telemetry.units import DAY_MS
from ..outlook import flatten
from ..state import Shelf

PRIOR_KM = 200.0  # what the built-in norms count for
MEMORY_KM = 1e6  # norms follow about this much of the latest driving
MEMORY_TRIPS = 200
SCORE_HALF_LIFE_MS = 14 * DAY_MS
SCORE_PRIOR_KM = 100.0  # a driver's score is halfway to the fleet's after this much
MAX_DRIVERS = 1_000_000
MAX_UNRATED = 50_000


class FleetState(msgspec.Struct):
    km: float = PRIOR_KM
    means: tuple[float, ...] = (*trip_score.PRIOR_PER_KM, trip_score.Norms().mean_score)
    trips: int = 0
    ratings: int = 0


class Profiles:
    def __init__(self, models: Models) -> None:
        self._models, self.fleet = models, FleetState()
        self._profiles, self._unrated, self._ratings = Shelf(), Shelf(), Shelf()
        self.shelves = {"profiles": self._profiles, "unrated": self._unrated, "ratings": self._ratings}
        self._changed: dict[str, Profile] = {}
        self._norms_changed = False

    def add_trip(self, trip: Trip) -> None:
        if trip.safety_score is not None:
            amounts, km = trip_score.exposure(trip)
            self._add_to_norms([*(amount / km for amount in amounts), trip.safety_score], km)
            if trip.driver_id:
                profile = _with_score(self._profile(trip.driver_id), trip, km, self.fleet.means[-1])
                self._store(trip.driver_id, _with_habits(profile, trip))
        if trip.driver_id and trip.trip_id and self._models.get("rating"):
            key = (trip.vehicle_id, trip.trip_id)
            if (rating := self._ratings.pop(key)) is not None:
                self._rate(trip, negative=rating == b"1")
            else:
                self._unrated.put(key, msgspec.msgpack.encode(trip))
                self._unrated.trim(MAX_UNRATED)

    def add_rating(self, rating: RatingFeedback) -> None:
        key = (rating.vehicle_id, rating.trip_id)
        if stored := self._unrated.pop(key):
            self._rate(msgspec.msgpack.decode(stored, type=Trip), rating.negative)
        else:  # a trip that ends by itself is known only minutes after its driver has left
            self._ratings.put(key, b"%d" % rating.negative)
            self._ratings.trim(MAX_UNRATED)

    def publish(self) -> list[Artifact]:
        artifacts = [
            Artifact(f"profile/{driver_id}", list(HABITS), params=msgspec.structs.asdict(profile))
            for driver_id, profile in self._changed.items()
        ]
        if self._norms_changed:
            *per_km, mean_score = self.fleet.means
            params = {"per_km": per_km, "mean_score": mean_score}
            artifacts.append(Artifact("norms", list(EVENT_FACTORS), {"trips": self.fleet.trips}, params))
        self._changed, self._norms_changed = {}, False
        return artifacts

    def _add_to_norms(self, values: list[float], km: float) -> None:
        from river import stats

        means = [stats.Mean._from_state(min(self.fleet.km, MEMORY_KM), mean) for mean in self.fleet.means]
        for mean, value in zip(means, values, strict=True):
            mean.update(value, km)
        self.fleet.km, self.fleet.means = means[0].n, tuple(mean.get() for mean in means)
        self.fleet.trips += 1
        self._norms_changed = True

    def _rate(self, trip: Trip, negative: bool) -> None:
        if (model := self._models.get("rating")) and trip.driver_id:
            profile = self._profile(trip.driver_id)
            current = profile.rating_version == model.version
            known = (profile.rating_shift, profile.rating_precision) if current else ()
            shift, precision = model.update(flatten(trip), negative, *known)
            profile = replace(profile, rating_shift=shift, rating_precision=precision)
            self._store(trip.driver_id, replace(profile, rating_version=model.version))
            self.fleet.ratings += 1

    def _profile(self, driver_id: str) -> Profile:
        if stored := self._profiles.items.get((driver_id, 0)):
            return msgspec.msgpack.decode(stored, type=Profile)
        return replace(self._models.get(f"profile/{driver_id}") or Profile(), version=None)

    def _store(self, driver_id: str, profile: Profile) -> None:
        self._changed[driver_id] = profile
        self._profiles.put((driver_id, 0), msgspec.msgpack.encode(profile))
        self._profiles.trim(MAX_DRIVERS)


def _with_score(profile: Profile, trip: Trip, km: float, fleet_score: float) -> Profile:
    from river import stats

    fading = 0.5 ** (max(trip.end_ms - profile.last_ms, 0) / SCORE_HALF_LIFE_MS)
    recent = stats.Mean._from_state(profile.recent_km * fading, profile.recent_mean_score)
    recent.update(trip.safety_score or 0, km)
    score = (recent.n * recent.get() + SCORE_PRIOR_KM * fleet_score) / (recent.n + SCORE_PRIOR_KM)
    profile = replace(profile, recent_km=recent.n, recent_mean_score=recent.get())
    return replace(profile, score=round(score, 1), last_ms=max(trip.end_ms, profile.last_ms))


def _with_habits(profile: Profile, trip: Trip) -> Profile:
    from river import stats

    if any(trip.features[name] is None for name in HABITS):
        return profile
    n, moments = min(profile.trips, MEMORY_TRIPS), zip(profile.means, profile.variances, strict=True)
    habits = [stats.Var._from_state(n, mean, variance, ddof=0) for mean, variance in moments]
    for habit, name in zip(habits, HABITS, strict=True):
        habit.update(trip.features[name] or 0)
    means = tuple(habit.mean.get() for habit in habits)
    variances = tuple(max(habit.get(), 0) for habit in habits)
    return replace(profile, trips=profile.trips + 1, means=means, variances=variances)
