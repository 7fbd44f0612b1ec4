"""How the default model does on drivers that it has never seen, second by second and alert by alert."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ...features.episodes import START
from ...features.vigilance import DROWSY
from ...models.drowsiness import Drowsiness
from ...models.label_free import FEATURES, label_free
from ...stream.learning.recent import auc, table
from ...telemetry.errors import RoadpulseError
from .drives import Drive, folds
from .feedback import follow
from .scoring import scored
from .study import Entry, compare, tabulate
from .train import train

LEAVE_ONE_OUT = 8  # up to this many drivers; more go into `FOLDS`
FOLDS = 3

Split = tuple[list[Drive], list[Drive]]


@dataclass
class Evaluation:
    """`summary` and `drivers` are of every labelled second; `methods` and `roc` of an even sample of them."""

    summary: dict[str, float | None]
    drivers: pl.DataFrame  # driver, and the summary's fields
    methods: pl.DataFrame  # method, features, train_error, error, auc, missed, false_alarms
    roc: pl.DataFrame  # method, features, false_positive_rate, true_positive_rate
    importance: pl.DataFrame  # feature, share of the trees' splits
    timeline: pl.DataFrame  # driver, trip, ts_ms, drowsy, p_drowsy, label_free, alerting, alert


def splits(drives: list[Drive], count: int | None = None) -> list[Split]:
    count = count or (LEAVE_ONE_OUT if len({drive.group for drive in drives}) <= LEAVE_ONE_OUT else FOLDS)
    if len(found := folds(drives, count)) < 2:
        raise RoadpulseError("evaluation needs labels from at least two drivers, vehicles or trials")
    return found


def evaluate(
    splits: list[Split], entries: Sequence[Entry] = (), feedback_delay_s: float | None = None
) -> Evaluation:
    """Everything is fitted and chosen on a split's training drives alone."""
    timelines, answers, used = [], [], []
    for training, test in splits:
        if all(np.isnan(drive.labels).all() for drive in test):
            raise RoadpulseError("the test data has no labels; for Ford's, give --solution")
        model = Drowsiness(train(training))
        assert model.trees
        used += [model.features[i] for i in model.trees.feature if i >= 0]
        timeline = pl.concat(_timeline(model, drive) for drive in test)
        if feedback_delay_s is not None:
            timeline = timeline.hstack(follow(model, test, feedback_delay_s))
        timelines.append(timeline)
        answers.append(compare(model, training, test, entries, len(splits)))
    timeline = pl.concat(timelines, rechunk=True).cast({"drowsy": pl.Boolean})
    drivers = [{"driver": own["driver"][0], **summarise(own)} for own in timeline.partition_by("driver")]
    importance = pl.Series("feature", used).value_counts(name="share", normalize=True)
    return Evaluation(
        summarise(timeline),
        pl.DataFrame(drivers, infer_schema_length=None).sort("driver"),
        *tabulate(pl.concat(answers)),
        importance.sort("share", "feature", descending=[True, False]),
        timeline,
    )


def summarise(timeline: pl.DataFrame) -> dict[str, float | None]:
    """A spell is a run of drowsy seconds in a trip. It is caught if an alert is on at any time in it."""
    timeline = timeline.drop_nulls("drowsy")
    drowsy, ts_ms, trip, alerting, alert = (
        timeline[name].to_numpy() for name in ("drowsy", "ts_ms", "trip", "alerting", "alert")
    )
    scores = {"auc": "p_drowsy", "label_free_auc": "label_free"}
    scores |= {f"{name}_auc": name for name in ("with_feedback", "last_label") if name in timeline.columns}
    changes = np.flatnonzero((drowsy[1:] != drowsy[:-1]) | (trip[1:] != trip[:-1])) + 1
    spells = [run for run in np.split(np.arange(len(drowsy)), changes) if drowsy[run].any()]
    caught = [run for run in spells if alerting[run].any()]
    delays_s = [(ts_ms[run[alerting[run]][0]] - ts_ms[run[0]]) / 1000 for run in caught]
    alert_hours = (~drowsy).sum() / 3600
    return {
        **{name: _auc(drowsy, timeline[own]) for name, own in scores.items()},
        "spells": len(spells),
        "caught": len(delays_s),
        "first_alert_s": float(np.median(delays_s)) if delays_s else None,
        "false_alerts_per_h": float((alert & ~drowsy).sum() / alert_hours) if alert_hours else None,
    }


def _auc(drowsy: np.ndarray, scores: pl.Series) -> float | None:
    """A missing score counts as 0.5, but with none at all there is nothing to measure."""
    return auc(drowsy, scores.fill_null(0.5).to_numpy()) if scores.count() else None


def _timeline(model: Drowsiness, drive: Drive) -> pl.DataFrame:
    seconds = scored(model, drive)
    columns = {
        "driver": [drive.group] * len(seconds),
        "trip": [drive.name] * len(seconds),
        "ts_ms": drive.ts_ms,
        "drowsy": drive.labels,
        "p_drowsy": seconds["p_drowsy"],
        "label_free": label_free(FEATURES, table(drive.examples, FEATURES)),
        "alerting": seconds["state"] == DROWSY,
        "alert": seconds["phase"] == START,
    }
    return pl.DataFrame(columns, nan_to_null=True)
