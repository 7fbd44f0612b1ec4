"""The River model in training, to and from the artifact that serves it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...models.artifact import Artifact
from ...models.drowsiness import CLIP, Drowsiness, Linear, Names, Params, to_artifact
from ...telemetry.results import SensorExample
from .recent import Row, all_names, labels, table

MOST_FEATURES = 64
MOST_DRIVERS = 5000
LEARNING_RATE = 0.004
INTERCEPT_RATE = 0.02
L2 = 0.03
_INCUMBENCY = 1.25  # how much better a feature must be to displace one in use
_TREES = ("trees",)  # River's features are names, a driver's id in a tuple of two, and this


class Pupil:
    def __init__(self, model: Drowsiness | None) -> None:
        from river import linear_model, optim

        self._params, self._trees = (model.params, model.trees) if model else (Params(), None)
        features = model.features if model else ()
        linear = model.linear if model else Linear(*np.zeros((3, 0)))
        self._tree_features = features[: self._trees.feature.max(initial=-1) + 1] if self._trees else ()
        used = np.flatnonzero(linear.scales)
        self._names: Names = tuple(features[i] for i in used)
        self._centres, self._scales = linear.centres[used], linear.scales[used]

        self.river = linear_model.LogisticRegression(
            optim.SGD(LEARNING_RATE), intercept_init=self._params.intercept, intercept_lr=INTERCEPT_RATE
        )
        self._weights: Any = self.river._weights  # River has no public way to set them
        self._weights[_TREES] = self._params.trees_weight
        for name, weight in zip(self._names, linear.weights[used].tolist(), strict=True):
            self._weights[name] = weight
        for driver_id, weight in self._params.drivers.items():
            self._weights["driver", driver_id] = weight

    def inputs(self, examples: Sequence[SensorExample]) -> list[dict[Any, float]]:
        """Each example as River sees it."""
        values = scaled(table(examples, self._names), self._centres, self._scales)
        inputs: list[dict[Any, float]] = [dict(zip(self._names, row, strict=True)) for row in values.tolist()]
        if self._trees:
            margins = self._trees.margin(table(examples, self._tree_features)).tolist()
            for x, margin in zip(inputs, margins, strict=True):
                x[_TREES] = margin
        for x, example in zip(inputs, examples, strict=True):
            if example.driver_id:
                x["driver", example.driver_id] = 1.0
        return inputs

    def learn(self, rows: Sequence[Row], reweigh_trees: bool) -> None:
        """A step for each row. The features' weights then shrink a little; the trees' does not."""
        trees_weight = self._weights[_TREES]
        for x, row in zip(self.inputs([row.example for row in rows]), rows, strict=True):
            self.river.learn_one(x, row.drowsy)
        kept = (1 - LEARNING_RATE * L2) ** len(rows)
        for name in self._names:
            self._weights[name] = self._weights.get(name, 0.0) * kept
        if not reweigh_trees:
            self._weights[_TREES] = trees_weight

    def choose_features(self, rows: Sequence[Row]) -> None:
        """Take those that best tell these rows apart, and scale them by their quartiles."""
        examples, drowsy = [row.example for row in rows], labels(rows)
        names = all_names(examples)
        values = table(examples, names)
        centres, scales = centres_and_scales(values)
        values = scaled(values, centres, scales)
        gaps = np.abs(values[drowsy].mean(axis=0) - values[~drowsy].mean(axis=0))
        merits = gaps / (values.std(axis=0) + 0.1) * np.where(np.isin(names, self._names), _INCUMBENCY, 1)
        best = np.sort(np.argsort(-merits, kind="stable")[: min(MOST_FEATURES, np.count_nonzero(merits))])
        before, self._names = self._names, tuple(names[i] for i in best)
        self._centres, self._scales = centres[best].astype(float), scales[best].astype(float)
        for name in set(before) - set(self._names):
            del self._weights[name]

    def artifact(self) -> Artifact:
        weights = self.river.weights
        features = tuple(dict.fromkeys(self._tree_features + self._names))
        linear, at = Linear(*np.zeros((3, len(features)))), [features.index(name) for name in self._names]
        linear.centres[at], linear.scales[at] = self._centres, self._scales
        linear.weights[at] = [weights.get(name, 0.0) for name in self._names]
        drivers = [(key[1], w) for key, w in weights.items() if isinstance(key, tuple) and key != _TREES]
        params = replace(
            self._params,
            intercept=self.river.intercept,
            trees_weight=weights[_TREES],
            drivers=dict(sorted(drivers, key=lambda pair: (-abs(pair[1]), pair[0]))[:MOST_DRIVERS]),
        )
        return to_artifact(features, params, linear, self._trees)


def scaled(values: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = values - centres
        values *= scales
    values.clip(-CLIP, CLIP, out=values)
    values[np.isnan(values)] = 0
    return values


def centres_and_scales(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Medians, and one over the spread. Where the quartiles meet, as in a switch, the range stands in."""
    ordered, counts = np.sort(values.T, axis=1), (values == values).sum(axis=0)
    ranks = (np.outer(np.maximum(counts - 1, 0), (0, 0.25, 0.5, 0.75, 1))).round().astype(int)
    least, low, centres, high, most = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=1).T)
    spreads = np.where(high > low, (high - low) / 1.35, (most - least) / CLIP)
    return centres, np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-30)
