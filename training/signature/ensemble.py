"""Score one driver's trips against other drivers', each by models that were not fitted to it."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import ElasticNet
from threadpoolctl import threadpool_limits

from .members import MEMBERS, Member, balanced, margins
from .routes import pooled, route_groups
from .settings import AuditSettings
from .store import Arrays, Store, key_of

FOLDS = 5
MOST_SLOPE = 6.0  # log-odds between other drivers' mean and the driver's; unseen drivers allow no more


class Problem(NamedTuple):
    own: list[bytes]
    others: list[bytes]
    weights: np.ndarray  # of both, in that order; 0 for a trip that is only scored


class Verdict(NamedTuple):
    """Log-odds at even prior odds, of the driver's own trips."""

    log_odds: np.ndarray
    blend: np.ndarray  # before routes are pooled
    members: dict[str, np.ndarray]
    cpu_s: dict[str, float]
    importance: np.ndarray | None  # LightGBM's gain for each statistic, if it is a member


def judge(problem: Problem, settings: AuditSettings, store: Store) -> Verdict:
    n, keys = len(problem.own), problem.own + problem.others
    own = np.arange(len(keys)) < n
    trips = cache(lambda: store.read(keys))

    def cached(compute: Callable[[], Arrays], *inputs: object) -> Arrays:
        def timed(_: int) -> Arrays:
            trips()
            start_s = time.thread_time()
            return compute() | {"cpu_s": np.array(time.thread_time() - start_s)}

        return store.remember([key_of(problem.own, problem.others, *inputs)], timed)[0]

    def run(name: str) -> Arrays:
        inputs = own, problem.weights, settings.ratios
        return cached(lambda: _out_of_fold(MEMBERS[name], trips(), *inputs), name, *inputs)

    with threadpool_limits(1):
        results = {name: run(name) for name in settings.members}
    weights = balanced(own, problem.weights)
    columns = {name: result["scores"] for name, result in results.items()}
    blend, slope = _on_unit_scale(_blend(np.array([*columns.values()]).T, own, weights), own, problem.weights)
    final = blend = blend[:n]
    if settings.routes:
        results["routes"] = cached(lambda: {"groups": route_groups(trips()[:n], trips()[n:])}, "routes")
        final = pooled(blend, results["routes"]["groups"])
    alone = {name: _on_unit_scale(scores, own, problem.weights) for name, scores in columns.items()}
    return Verdict(
        slope * (final - 0.5),
        slope * (blend - 0.5),
        {name: steepness * (scores[:n] - 0.5) for name, (scores, steepness) in alone.items()},
        {name: float(result["cpu_s"]) for name, result in results.items()},
        results.get("lightgbm", {}).get("importance"),
    )


def _out_of_fold(
    member: Member, trips: Sequence[Arrays], own: np.ndarray, weights: np.ndarray, ratios: Sequence[int]
) -> Arrays:
    rows, place = member.view(trips), np.arange(len(trips))
    fold = np.where(weights > 0, np.cumsum(weights > 0), place) % FOLDS
    scores, importance = np.zeros(len(trips)), np.zeros(1)
    for end in sorted({min((1 + ratio) * own.sum(), len(trips)) for ratio in ratios}):
        for k in range(FOLDS):
            fitted = (fold != k) & (weights > 0) & (place < end)
            classifier = member.classifier()
            seen = rows[:, fitted] if classifier.__sklearn_tags__().input_tags.pairwise else rows
            classifier.fit(seen[fitted], own[fitted], sample_weight=balanced(own[fitted], weights[fitted]))
            scores[fold == k] += margins(classifier, seen[fold == k])
            importance = importance + getattr(classifier, "feature_importances_", 0)
    return {"scores": scores, "importance": importance}


def _blend(columns: np.ndarray, own: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A non-negative lasso, with a ridge term: even weights carry over better to impostors never seen."""
    columns = columns / np.maximum(columns.std(0), 1e-9)
    return ElasticNet(0.3, l1_ratio=0.05, positive=True).fit(columns, own, weights).predict(columns)


def _on_unit_scale(scores: np.ndarray, own: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Scores with the others' mean at 0 and the driver's at 1, and the log-odds that one unit is worth."""
    ours, theirs = scores[own & (weights > 0)], scores[~own]
    if (gap := ours.mean() - theirs.mean()) < 1e-9:
        return np.full(len(scores), 0.5), 0.0
    return (scores - theirs.mean()) / gap, gap**2 / max((ours.var() + theirs.var()) / 2, gap**2 / MOST_SLOPE)
