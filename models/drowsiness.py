"""Serves the drowsiness model: River's logistic regression, over scaled features and a batch of trees."""

import functools
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
import numba
import numpy as np

from .artifact import Artifact
from .trees import Trees

NAME = "drowsiness"
CLIP = 3.0  # spreads from the centre: the most that one reading can say
DWELL_S = 30.0

Weight = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
Names = tuple[str, ...]


class Params(msgspec.Struct, frozen=True):
    """`drivers` holds each driver's own intercept, and `dwell_s` sets the hidden Markov filter."""

    intercept: Weight = 0.0
    trees_weight: Weight = 0.0
    drivers: dict[str, Weight] = {}
    dwell_s: Annotated[float, msgspec.Meta(ge=2, le=3600)] = DWELL_S


class Linear(NamedTuple):
    """An entry for each feature. One that only the trees read has a scale of 0."""

    centres: np.ndarray
    scales: np.ndarray
    weights: np.ndarray


class Drowsiness:
    def __init__(self, artifact: Artifact) -> None:
        self.artifact, self.version, self.features = artifact, artifact.version, tuple(artifact.features)
        self.params, n = artifact.params_as(Params), len(self.features)
        self.linear = Linear(*(artifact.array(name, np.float64, n) for name in Linear._fields))
        self.trees = Trees.from_artifact(artifact, n) if "trees.roots" in artifact.arrays else None
        self._names, self._places = (), np.full(n, -1)

    def margins(self, names: Names, rows: np.ndarray, drivers: Sequence[str | None] = ()) -> np.ndarray:
        """The log-odds of drowsiness for each row; NaN for one that has none of the model's features."""
        if names is not self._names:
            self._names, self._places = names, places(names, self.features)
        own, margins = _gather_and_weigh(rows, self._places, *self.linear)
        margins += self.params.intercept
        if self.trees:
            margins += self.params.trees_weight * self.trees.margin(own)
        if len(drivers):
            margins += [self.params.drivers.get(driver or "", 0.0) for driver in drivers]
        return margins


def to_artifact(
    features: Sequence[str],
    params: Params,
    linear: Linear | None = None,
    trees: Trees | None = None,
    metrics: dict[str, float | None] | None = None,
) -> Artifact:
    linear = linear or Linear(*np.zeros((3, len(features))))
    arrays = linear._asdict() | (trees.to_arrays() if trees else {})
    return Artifact(NAME, list(features), metrics or {}, msgspec.structs.asdict(params), arrays)


@functools.lru_cache(maxsize=256)
def places(names: Names, wanted: Names) -> np.ndarray:
    """Where each of `wanted` is among `names`, or -1."""
    known = {name: place for place, name in enumerate(names)}
    return np.array([known.get(name, -1) for name in wanted], np.int64)


@numba.njit(cache=True)
def _gather_and_weigh(
    rows: np.ndarray, places: np.ndarray, centres: np.ndarray, scales: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The model's own columns, and their weighted sum. A missing feature counts as its centre."""
    own, sums = np.empty((len(rows), len(places)), np.float32), np.empty(len(rows))
    for i in range(len(rows)):
        total, known = 0.0, False
        for j in range(len(places)):
            x = own[i, j] = rows[i, places[j]] if places[j] >= 0 else np.float32(np.nan)
            known |= x == x
            if scales[j] != 0 and x == x:
                total += weights[j] * min(max((x - centres[j]) * scales[j], -CLIP), CLIP)
        sums[i] = total if known else np.nan
    return own, sums
