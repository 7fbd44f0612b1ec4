"""The safety score: 100, less the points that each factor costs."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from ..features import events, totals
from ..features.kernel import Records, kernel, part
from ..telemetry.results import Trip
from .artifact import Artifact

Amount = Annotated[float, Meta(ge=0, le=1e12)]

# The most points that each factor can cost, and its rate per km until the fleet's own is known.
EVENT_FACTORS = ("harsh_acceleration", "harsh_brake", "harsh_corner", "speeding")
EVENT_POINTS = (15.0, 25.0, 20.0, 30.0)
PRIOR_PER_KM = (0.02, 0.03, 0.03, 0.05)
UNUSUAL_POINTS = 10.0
FACTORS = (*EVENT_FACTORS, "unusual")

HABITS = ("mean_speed_mps", "std_acceleration_mps2", "std_jerk_mps3", "std_lateral_mps2")
MIN_DISTANCE_M = 500.0
MIN_PROFILE_TRIPS = 5

_KINDS = tuple(map(events.KINDS.index, EVENT_FACTORS))
_HABITS = tuple(map(totals.SUMMARY_NAMES.index, HABITS))
_SPEEDING = EVENT_FACTORS.index("speeding")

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
    """One driver: the mean and variance of each of `HABITS`, a rolling score, and what ratings taught."""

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


def points(reports: np.ndarray, norms: Norms, profiles: list[Profile]) -> np.ndarray:
    """For each GPS report, what each of `FACTORS` costs and then the score; NaN for too short a trip."""
    usual, out = np.full((len(reports), 2 * len(HABITS)), np.nan), np.empty((len(reports), len(FACTORS) + 1))
    if known := [i for i, profile in enumerate(profiles) if profile.trips >= MIN_PROFILE_TRIPS]:
        usual[known] = [profiles[i].means + profiles[i].variances for i in known]
    _points(reports, np.array(norms.per_km, float), usual, out)
    return out


def exposure(trip: Trip) -> tuple[list[float], float]:
    """How much of each event factor a finished trip had, and the km of it that were seen."""
    speeding_m = trip.features["speeding_m"] or 0
    amounts = [_amount(factor, trip.events[kind], speeding_m) for factor, kind in enumerate(EVENT_FACTORS)]
    return amounts, ((trip.distance_m or 0) - (trip.unseen_distance_m or 0)) / 1000


def rescore(trip: Trip, norms: Norms) -> None:
    """Bring a trip's score up to date with its `events`."""
    if trip.safety_score is not None:
        amounts, km = exposure(trip)
        costs = [round(_cost(i, amount, km * norms.per_km[i]), 1) for i, amount in enumerate(amounts)]
        trip.factors = trip.factors | dict(zip(EVENT_FACTORS, costs, strict=True))
        trip.safety_score = round(100 - sum(trip.factors.values()), 1)


def _amount(factor: int, episodes: int, speeding_m: float) -> float:
    return episodes + speeding_m / 1000 * (factor == _SPEEDING)


def _cost(factor: int, amount: float, expected: float) -> float:
    """A long trip at the fleet's rate loses about a fifth of a factor's points.

    The 2 in the divisor keeps one event early in a trip from costing them all.
    """
    return EVENT_POINTS[factor] * (1 - math.exp(-amount / (4 * expected + 2)))


_compiled_amount, _compiled_cost = part(_amount), part(_cost)


@kernel
def _points(reports: Records, per_km: np.ndarray, usual: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(reports)):
        trip, score = reports[i].totals, 100.0
        km = (trip.distance_m - trip.unseen_m) / 1000
        for factor in range(len(FACTORS)):
            if factor < len(EVENT_FACTORS):
                amount = _compiled_amount(factor, trip.counts[_KINDS[factor]], trip.speeding_m)
                cost = _compiled_cost(factor, amount, km * per_km[factor])
            else:
                cost = UNUSUAL_POINTS * _strangeness(reports[i].summary, usual[i]) * min(km / 5, 1.0)
            out[i, factor] = np.rint(10 * cost) / 10 if 1000 * km >= MIN_DISTANCE_M else math.nan
            score -= out[i, factor]
        out[i, len(FACTORS)] = np.rint(10 * score) / 10


@part
def _strangeness(summary: np.ndarray, usual: np.ndarray) -> float:
    """0 within 1.5 standard deviations of the driver's habits, rising to 1 at 4; 0 without a profile."""
    squares = 0.0
    for habit in range(len(HABITS)):
        mean, variance = usual[habit], usual[len(HABITS) + habit]
        off = summary[_HABITS[habit]] - mean
        squares += off * off / (variance + 0.01 * mean * mean + 1e-4)
    deviations = math.sqrt(squares / len(HABITS))
    return min((deviations - 1.5) / 2.5, 1.0) if deviations > 1.5 else 0.0
