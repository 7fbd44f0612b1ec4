"""The batch model: boosted trees, calibrated and given a filter by cross-validation over drivers."""

import contextlib

import lightgbm
import numpy as np
from sklearn.linear_model import LogisticRegression

from ...models.artifact import Artifact
from ...models.drowsiness import Drowsiness, Names, Params, to_artifact
from ...models.trees import Trees
from ...stream.learning.recent import auc, margins
from ...telemetry.errors import RoadpulseError
from .drives import Drive, Sample, folds, sample
from .scoring import pooled, verdicts
from .selection import separation

DWELLS_S = (4.0, 12.0, 30.0, 80.0)
MOST_ROWS = 5000
MOST_FEATURES = 350
INNER_FOLDS = 3
ROUNDS = 100
BLANKED_ROWS = 0.2  # lose half of their channels, so that the trees can do without any one sensor
_LIGHTGBM = {
    "objective": "binary", "num_leaves": 6, "learning_rate": 0.12, "feature_fraction": 0.2,
    "extra_trees": True, "max_bin": 31, "lambda_l2": 1.0,
    "verbose": -1, "num_threads": 1, "force_col_wise": True,
}  # fmt: skip


def train(drives: list[Drive]) -> Artifact:
    """With too few drivers or trials to hold any out, the model is left uncalibrated and has no `auc`."""
    rows = sample(drives, MOST_ROWS)
    features, trees = _boost(rows)
    metrics = {"examples": sum(int(np.isfinite(drive.labels).sum()) for drive in drives), "auc": None}
    held, scores = [], []
    for _, test in folds(drives, INNER_FOLDS):
        with contextlib.suppress(RoadpulseError):
            inner = _boost(rows.where(~np.isin(rows.groups, [drive.group for drive in test])))
            model = Drowsiness(to_artifact(inner[0], Params(trees_weight=1), trees=inner[1]))
            held, scores = held + test, scores + [np.nan_to_num(margins(model, d.examples)) for d in test]
    params, metrics["auc"] = _tuned(held, scores) if held else (Params(trees_weight=1), None)
    return to_artifact(features, params, trees=trees, metrics=metrics)


def _boost(rows: Sample) -> tuple[Names, Trees]:
    """Trees, and the features that they use."""
    if len(set(rows.drowsy.tolist())) < 2:
        raise RoadpulseError("both labels are needed")
    kept = np.arange(len(rows.names))
    if len(kept) > MOST_FEATURES:
        kept = np.sort(np.argsort(-separation(rows), kind="stable")[:MOST_FEATURES])
    values, rng = rows.values[:, kept], np.random.default_rng(0)
    channels, channel_of = np.unique([rows.names[i].rpartition(":")[0] for i in kept], return_inverse=True)
    lost = (rng.random((len(values), len(channels))) < 0.5) & (rng.random((len(values), 1)) < BLANKED_ROWS)
    values[lost[:, channel_of]] = np.nan
    leaf = {"min_data_in_leaf": min(max(len(values) // 100, 5), 40)}
    booster = lightgbm.train(_LIGHTGBM | leaf, lightgbm.Dataset(values, rows.drowsy), ROUNDS)
    trees = Trees.from_lightgbm(booster)
    if not len(used := np.unique(trees.feature[trees.feature >= 0])):
        raise RoadpulseError("nothing to learn: the channels are constant, or the labelled seconds too few")
    feature = np.where(trees.feature >= 0, used.searchsorted(trees.feature), -1).astype(np.int32)
    return tuple(rows.names[i] for i in kept[used]), trees._replace(feature=feature)


def _tuned(drives: list[Drive], scores: list[np.ndarray]) -> tuple[Params, float | None]:
    """Platt's scaling of held-out margins, and the dwell time at which they rank best."""
    drowsy, held_out = pooled(drives, scores)
    if auc(drowsy, held_out) is None:
        return Params(trees_weight=1), None
    platt = LogisticRegression().fit(held_out[:, None], drowsy)
    weight = float(np.clip(platt.coef_.item(), 0.05, 1.5))  # a weak model is quiet, but never upside down
    intercept = float(np.ravel(platt.intercept_)[0])

    def filtered_auc(dwell_s: float) -> float:
        pairs = zip(drives, scores, strict=True)
        p_drowsy = [verdicts(drive, weight * own + intercept, dwell_s)["p_drowsy"] for drive, own in pairs]
        return auc(*pooled(drives, p_drowsy)) or 0.0

    best, dwell_s = max((filtered_auc(dwell_s), dwell_s) for dwell_s in DWELLS_S)
    return Params(intercept, weight, dwell_s=dwell_s), best
