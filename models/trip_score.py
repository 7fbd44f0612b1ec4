"""The safety score: 100, less the points that each factor costs."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from ..telemetry.results import Trip
from .artifact import Artifact

Amount = Annotated[float, Meta(ge=0, le=1e12)]

# The most points that each factor can cost, and its rate per km until the fleet's own is known.
EVENT_FACTORS = ("harsh_acceleration", "harsh_brake", "harsh_corner", "speeding")
EVENT_POINTS = np.array([15.0, 25.0, 20.0, 30.0])
PRIOR_PER_KM = (0.02, 0.03, 0.03, 0.05)
_PER_METRE = (np.array(EVENT_FACTORS) == "speeding") / 1000
UNUSUAL_POINTS = 10.0
FACTORS = (*EVENT_FACTORS, "unusual")

HABITS = ("mean_speed_mps", "std_acceleration_mps2", "std_jerk_mps3", "std_lateral_mps2")
MIN_DISTANCE_M = 500.0
MIN_PROFILE_TRIPS = 5

Four = tuple[Amount, Amount, Amount, Amount]


class Norms(Struct, frozen=True):
    """The fleet's rate of each event factor, and its mean score."""

    per_km: Four = PRIOR_PER_KM
    mean_score: Amount = 90.0
    version: str | None = None

    @classmethod
    def from_artifact(cls, artifact: Artifact) -> "Norms":
        norms = artifact.params_as(cls)
        return cls(norms.per_km, norms.mean_score, artifact.version)


class Profile(Struct, frozen=True, gc=False):
    """One driver: the mean and variance of each of `HABITS`, a rolling score, and what their ratings taught."""

    trips: Amount = 0
    means: Four = (0, 0, 0, 0)
    variances: Four = (0, 0, 0, 0)
    score: Amount | None = None
    recent_km: Amount = 0
    recent_mean_score: Amount = 0
    last_ms: int = 0
    rating_version: str | None = None
    rating_shift: float = 0
    rating_precision: Amount = 0
    version: str | None = None

    @classmethod
    def from_artifact(cls, artifact: Artifact) -> "Profile":
        return Artifact(artifact.name, params=artifact.params | {"version": artifact.version}).params_as(cls)


def amounts(counts: np.ndarray, speeding_m: np.ndarray) -> np.ndarray:
    """How much of each event factor trips had: episodes, and for speeding one more for each km of it."""
    return counts + speeding_m[:, None] * _PER_METRE


def points(
    amounts: np.ndarray, seen_m: np.ndarray, habits: np.ndarray, norms: Norms, profiles: list[Profile]
) -> np.ndarray:
    """The points that each of `FACTORS` costs each trip; NaN for a trip too short to judge."""
    for_events = _event_points(amounts, seen_m, norms)
    for_habits = UNUSUAL_POINTS * _strangeness(habits, profiles) * np.minimum(seen_m / 5000, 1)
    return np.where(
        seen_m[:, None] >= MIN_DISTANCE_M, np.column_stack([for_events, for_habits]), np.nan
    ).round(1)


def exposure(trip: Trip) -> tuple[np.ndarray, np.ndarray]:
    """A finished trip's `amounts` and the metres of it that were seen, as a batch of one."""
    counts = np.array([[trip.events[kind] for kind in EVENT_FACTORS]])
    seen_m = (trip.distance_m or 0) - (trip.unseen_distance_m or 0)
    return amounts(counts, np.array([trip.features["speeding_m"]])), np.array([seen_m])


def rescore(trip: Trip, norms: Norms) -> None:
    """Bring a trip's score up to date with its `events`."""
    if trip.safety_score is not None:
        costs = _event_points(*exposure(trip), norms)[0].round(1).tolist()
        trip.factors = trip.factors | dict(zip(EVENT_FACTORS, costs, strict=True))
        trip.safety_score = round(100 - sum(trip.factors.values()), 1)


def _event_points(amounts: np.ndarray, seen_m: np.ndarray, norms: Norms) -> np.ndarray:
    """A long trip at the fleet's rate loses about a fifth of a factor's points.

    The 2 in the divisor keeps one event early in a trip from costing them all.
    """
    return EVENT_POINTS * -np.expm1(-amounts / (seen_m[:, None] * norms.per_km / 250 + 2))


def _strangeness(habits: np.ndarray, profiles: list[Profile]) -> np.ndarray:
    """0 within 1.5 standard deviations of the driver's habits, rising to 1 at 4; 0 without a profile."""
    strangeness = np.zeros(len(habits))
    if known := [i for i, profile in enumerate(profiles) if profile.trips >= MIN_PROFILE_TRIPS]:
        means, variances = (
            np.array([profiles[i].means + profiles[i].variances for i in known])
            .reshape(-1, 2, 4)
            .swapaxes(0, 1)
        )
        squares = (habits[known] - means) ** 2 / (variances + (0.1 * means) ** 2 + 1e-4)
        strangeness[known] = np.nan_to_num(np.sqrt(squares.mean(axis=1)) - 1.5).clip(0, 2.5) / 2.5
    return strangeness
