"""Measure the audit, and each of its members alone, on a problem with known answers."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit
from sklearn.metrics import auc, roc_curve

from ...features.track import NamedTrack
from ...features.trip.vector import FEATURES
from ...telemetry.errors import RoadpulseError
from .audit import Auditor
from .ensemble import Verdict
from .fleet import Fleet, Trip, enrol
from .members import whole_trip
from .protocols import Trial
from .routes import path_in, route_groups
from .settings import MEMBER_NAMES, AuditSettings
from .store import Store, open_store


@dataclass(frozen=True)
class Performance:
    name: str
    auc: float  # pooled over all drivers
    cpu_s: float  # a driver, for fitting and matching; as first measured, when results come from the cache
    false_positive_rate: np.ndarray
    true_positive_rate: np.ndarray


@dataclass(frozen=True)
class Route:
    trip_id: str
    raw_m: np.ndarray  # x + iy
    group: int  # shared by trips that match
    p_driver: float


@dataclass(frozen=True)
class Evaluation:
    drivers: int
    genuine: int
    false: int
    members: list[Performance]  # each alone, in one pass
    stages: list[Performance]  # the ensemble, a step at a time; the last is what `audit` does
    importance: dict[str, float]  # each statistic's share of LightGBM's gain, largest first
    routes_of: str  # the driver whose folder `routes` shows
    routes: list[Route]


def evaluate(
    tracks: Iterable[NamedTrack],
    protocol: Callable[[Fleet], Trial],
    settings: AuditSettings = AuditSettings(),  # noqa: B008
) -> Evaluation:
    with open_store(settings.cache) as store:
        fleet, genuine = protocol(enrol(tracks, whole_trip, store, settings.jobs))
        auditor = Auditor(fleet, settings, store)
        if not auditor.folders or len(set(genuine.values())) < 2:
            raise RoadpulseError("too few drivers and trips to evaluate on")
        alone = list(auditor.one_pass(replace(settings, members=MEMBER_NAMES), {}))
        first, final = list(auditor.one_pass(settings, {})), list(auditor.final_pass())
        routes = _routes(auditor.folders[0], auditor.others[0], final[0], store)

    def performance(name: str, scores: Iterable[np.ndarray], cpu_s: float) -> Performance:
        log_odds = auditor.by_trip(scores)
        marked = [log_odds.get(trip, 0.0) for trip in genuine]
        false_rate, true_rate, _ = roc_curve([*genuine.values()], marked)
        return Performance(name, float(auc(false_rate, true_rate)), cpu_s / len(fleet), false_rate, true_rate)

    def cost(verdicts: list[Verdict], *names: str) -> float:
        return sum(verdict.cpu_s[name] for verdict in verdicts for name in names)

    members = [performance(one, (v.members[one] for v in alone), cost(alone, one)) for one in MEMBER_NAMES]
    spent_s = cost(first, *settings.members)
    stages = [performance("blend", (v.blend for v in first), spent_s)]
    if settings.routes:
        spent_s += cost(first, "routes")
        stages.append(performance("+ routes", (v.log_odds for v in first), spent_s))
    if settings.purify:
        spent_s += cost(final, *settings.members)
        stages.append(performance("+ purifying", (v.log_odds for v in final), spent_s))

    gain = np.sum([verdict.importance for verdict in alone if verdict.importance is not None], axis=0)
    importance = {FEATURES[i]: float(gain[i] / (gain.sum() or 1)) for i in np.argsort(-gain, stable=True)}
    counts, driver_id = Counter(genuine.values()), auditor.folders[0][0].driver_id
    return Evaluation(len(fleet), counts[True], counts[False], members, stages, importance, driver_id, routes)


def _routes(folder: list[Trip], others: list[bytes], verdict: Verdict, store: Store) -> list[Route]:
    trips = store.read([trip.key for trip in folder])
    groups = route_groups(trips, store.read(others))[-1]
    each = zip(folder, map(path_in, trips), groups.tolist(), expit(verdict.log_odds).tolist(), strict=True)
    return [Route(trip.trip_id, path, group, p_driver) for trip, path, group, p_driver in each]
