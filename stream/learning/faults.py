"""Keeps the rows of broken sensors out of learning. A change that most of the fleet shares is no fault."""

import numpy as np

from ...models.drowsiness import Drowsiness
from .recent import Row, labels, table

_FAR = 12.0  # spreads from the centre
_STRANGE = 6.0  # times the usual squared distance
_RARE = 0.2  # a channel that stands still in more of the rows is a switch, and not stuck


def sound(model: Drowsiness | None, rows: list[Row]) -> list[Row]:
    """The rows that are neither wild nor stuck in the model's channels, beside the others of their label."""
    if model is None or not model.linear.scales.any():
        return rows
    examples, drowsy, used = [row.example for row in rows], labels(rows), np.flatnonzero(model.linear.scales)
    names = tuple(model.features[i] for i in used)
    spreads = (table(examples, names) - model.linear.centres[used]) * model.linear.scales[used]
    distances = np.nan_to_num(spreads.clip(-_FAR, _FAR) ** 2).mean(axis=1)
    channels, longest_s = sorted({name.rpartition(":")[0] for name in names}), examples[-1].windows_s[-1]
    still = table(examples, tuple(f"{channel}:range_{longest_s}s" for channel in channels)) == 0
    faulty = np.zeros(len(rows), bool)
    for own in filter(np.any, (drowsy, ~drowsy)):
        wild = distances[own] > _STRANGE * max(np.median(distances[own]), 1)
        faulty[own] = wild | (still[own] & (still[own].mean(axis=0) < _RARE)).any(axis=1)
    return [row for row, fault in zip(rows, faulty, strict=True) if not fault] or rows
