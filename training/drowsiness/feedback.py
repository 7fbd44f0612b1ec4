"""The online model on test drives whose labels come late, and "repeat the last label" beside it."""

from collections import defaultdict

import numpy as np
import polars as pl

from ...features.vigilance import EXAMPLE_EVERY_MS
from ...models.drowsiness import NAME, Drowsiness
from ...models.service import Models
from ...stream.learning.drowsiness import DrowsinessLearner
from ...stream.learning.recent import margins
from ...stream.local import STEP_MS
from .drives import Drive
from .scoring import verdicts


def follow(model: Drowsiness, drives: list[Drive], delay_s: float) -> pl.DataFrame:
    """`with_feedback` and `last_label` for every second. A driver's trips run in turn, drivers at once."""
    models, delay_ms, ends_ms, clocks = Models(), round(delay_s * 1000), defaultdict(int), []
    models.serve(model.artifact)
    learner, due = DrowsinessLearner(models), defaultdict(list)
    for drive in drives:
        clocks.append(ends_ms[drive.group] + 1000 * np.arange(1, len(drive.ts_ms) + 1))
        ends_ms[drive.group] = clocks[-1][-1]
        for i in np.flatnonzero((drive.ts_ms % EXAMPLE_EVERY_MS == 0) & ~np.isnan(drive.labels)):
            due[(clocks[-1][i] + delay_ms) // STEP_MS].append((drive.examples[i], bool(drive.labels[i])))
    scores = [[] for _ in drives]
    for step in range(max(ends_ms.values()) // STEP_MS + 1):
        for drive, clock, own in zip(drives, clocks, scores, strict=True):
            first, stop = clock.searchsorted([step * STEP_MS, (step + 1) * STEP_MS])
            own.extend(margins(models.get(NAME), drive.examples[first:stop]) if stop > first else ())
        for artifact in learner.learn(due[step]):
            models.serve(artifact)
    tables = []
    for drive, own in zip(drives, scores, strict=True):
        p_drowsy = verdicts(drive, np.array(own), model.params.dwell_s)["p_drowsy"]
        last_label = np.append(np.nan, drive.labels)[drive.ts_ms.searchsorted(drive.ts_ms - delay_ms)]
        tables.append(pl.DataFrame({"with_feedback": p_drowsy, "last_label": last_label}, nan_to_null=True))
    return pl.concat(tables)
