"""A drive's margins through the engine's own filter and alert rules."""

import numpy as np

from ...features import sensors, vigilance
from ...models.drowsiness import Drowsiness
from ...stream.learning import recent
from .drives import Drive

_LONGEST_GAP_S = 2


def scored(model: Drowsiness, drive: Drive) -> np.ndarray:
    return verdicts(drive, recent.margins(model, drive.examples), model.params.dwell_s)


def verdicts(drive: Drive, margins: np.ndarray, dwell_s: float) -> np.ndarray:
    """A `VERDICT` for each second of the drive. A gap in it stands for a time when it was parked."""
    at = np.append(0, (np.diff(drive.ts_ms) // 1000).clip(1, _LONGEST_GAP_S).cumsum())
    ticks = np.zeros(at[-1] + 1, sensors.TICK)
    spread, speeds_mps = np.zeros(len(ticks)), np.zeros(len(ticks), np.float32)
    ticks["what"], ticks["features"] = sensors.SECOND, np.arange(len(ticks))
    ticks["ts_ms"][at], spread[at], speeds_mps[at] = drive.ts_ms, margins, np.nan
    state = np.zeros(1, vigilance.VIGILANCE)
    return vigilance.judge(state, ticks, spread, speeds_mps, dwell_s, vigilance.RULES)[at]


def pooled(drives: list[Drive], scores: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The labels and scores of all labelled seconds. A missing score counts as 0.5."""
    labels = np.concatenate([drive.labels for drive in drives])
    known = ~np.isnan(labels)
    return labels[known] == 1, np.nan_to_num(np.concatenate(scores)[known], nan=0.5)
