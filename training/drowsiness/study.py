"""Simple methods on named feature sets, in one table with the default model."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_curve

from ...models.drowsiness import Drowsiness
from ...stream.learning.pupil import centres_and_scales, scaled
from ...stream.learning.recent import auc
from ...telemetry.errors import RoadpulseError
from .drives import Drive, sample, thinned
from .methods import METHODS
from .scoring import pooled, scored
from .selection import FEATURE_SETS, feature_set

TRAIN_ROWS = 3000
TEST_ROWS = 6000  # over all folds
_TRAIN_DRIVES = 50  # for the default's training error
_ROC_POINTS = 200


class Entry(NamedTuple):
    method: str
    features: str


DEFAULT = Entry("default", "all")
STUDY = tuple(
    Entry(*entry.split())
    for entry in (
        *("hinge e8-e9-v11", "logistic e8-e9-v11", "logistic winner", "hinge basic", "logistic univariate"),
        *("logistic time-change", "logistic no-physiology", "naive-bayes time-change", "naive-bayes l1"),
        *("trees l1", "neural-net raw"),
    )
)


def entries(methods: Sequence[str], feature_sets: Sequence[str]) -> Sequence[Entry]:
    """The study's own table, unless some methods or sets are asked for: then every pairing of those."""
    for kind, names, known in (("method", methods, METHODS), ("feature set", feature_sets, FEATURE_SETS)):
        if unknown := [name for name in names if name not in known]:
            raise RoadpulseError(f"{unknown[0]!r} is not a {kind}; choose from {', '.join(known)}")
    if not (methods or feature_sets):
        return STUDY
    pairs = product(methods or METHODS, feature_sets or FEATURE_SETS)
    return [Entry(*pair) for pair in dict.fromkeys(pairs)]


def compare(
    model: Drowsiness, training: list[Drive], test: list[Drive], entries: Sequence[Entry], folds: int
) -> pl.DataFrame:
    """Each entry's scores for the same test rows, and some training rows, if its channels are there."""

    def answers(entry: Entry, tested: bool, drowsy: np.ndarray, p: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame({**entry._asdict(), "tested": tested, "drowsy": drowsy, "p": p.astype(float)})

    found, shown = [], TEST_ROWS // folds
    for tested, drives in ((False, thinned(training, _TRAIN_DRIVES)), (True, test)):
        drowsy, p = pooled(drives, [scored(model, drive)["p_drowsy"] for drive in drives])
        found.append(answers(DEFAULT, tested, thinned(drowsy, shown), thinned(p, shown)))
    if not entries:
        return pl.concat(found)
    rows, held = sample(training, TRAIN_ROWS), sample(test, shown, both_labels=False)
    rows = rows.where(np.random.default_rng(0).permutation(len(rows.drowsy)))
    chosen = {name: feature_set(name, rows) for name in {entry.features for entry in entries}}
    for entry in entries:
        if names := chosen[entry.features]:
            own = rows.only(names).values
            scaling = centres_and_scales(own)
            score = METHODS[entry.method](scaled(own, *scaling), rows.drowsy)
            found.append(answers(entry, False, rows.drowsy[:shown], score(scaled(own[:shown], *scaling))))
            found.append(answers(entry, True, held.drowsy, score(scaled(held.only(names).values, *scaling))))
    return pl.concat(found)


def tabulate(answers: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table and the ROC curves. `missed` is a share of drowsy rows, and `false_alarms` of the rest."""
    rows, curves = [], []
    answers = answers.with_columns(pl.col("p").fill_nan(0.5))
    answers = answers.with_columns(wrong=(pl.col("p") > 0.5) != pl.col("drowsy"))
    for own in answers.partition_by(*Entry._fields):
        entry, test = own.select(Entry._fields).row(0, named=True), own.filter("tested")
        drowsy, p = test["drowsy"].to_numpy(), test["p"].to_numpy()
        if (area := auc(drowsy, p)) is None:
            raise RoadpulseError("the test drives need both drowsy and alert labels")
        figures = {
            "train_error": own.filter(~pl.col("tested"))["wrong"].mean(),
            "error": test["wrong"].mean(),
            "auc": area,
            "missed": test.filter(drowsy)["wrong"].mean(),
            "false_alarms": test.filter(~drowsy)["wrong"].mean(),
        }
        rows.append(entry | figures)
        false, true = (np.append(thinned(rates, _ROC_POINTS), 1.0) for rates in roc_curve(drowsy, p)[:2])
        curves.append(pl.DataFrame(entry | {"false_positive_rate": false, "true_positive_rate": true}))
    return pl.DataFrame(rows), pl.concat(curves)
