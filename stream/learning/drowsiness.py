"""Trains the drowsiness model with River, from labelled feature rows."""

import msgspec
import numpy as np

from ...features.windows import feature_names
from ...models.artifact import Artifact
from ...models.drowsiness import CLIP
from ...models.service import Models
from .labels import Labelled

MIN_OF_EACH = 20


class DrowsinessState(msgspec.Struct):
    moments: dict[str, tuple[float, float, float]] = {}  # count, mean, variance
    weights: dict[str, float] = {}
    intercept: float = 0.0
    drowsy: int = 0
    alert: int = 0


class DrowsinessLearner:
    def __init__(self, models: Models) -> None:
        self._state = DrowsinessState()

    def learn(self, labelled: list[Labelled]) -> list[Artifact]:
        if not labelled:
            return []
        from river import linear_model, optim, preprocessing

        state, scaler = self._state, preprocessing.StandardScaler()
        model = linear_model.LogisticRegression(optim.SGD(0.003), intercept_init=state.intercept)
        for name, (count, mean, variance) in state.moments.items():
            scaler.counts[name], scaler.means[name], scaler.vars[name] = int(count), mean, variance
            model._weights[name] = state.weights.get(name, 0.0)
        for example, drowsy in labelled:
            values = np.frombuffer(example.row, "<f4").tolist()
            row = {
                name: x
                for name, x in zip(feature_names(example.windows_s, example.channels), values, strict=True)
                if x == x
            }
            scaler.learn_one(row)
            model.learn_one(
                {name: min(max(z, -CLIP), CLIP) for name, z in scaler.transform_one(row).items()}, drowsy
            )
            state.drowsy, state.alert = state.drowsy + drowsy, state.alert + (not drowsy)
        state.moments = {
            name: (count, scaler.means[name], scaler.vars[name]) for name, count in scaler.counts.items()
        }
        state.weights, state.intercept = dict(model.weights), model.intercept
        if min(state.drowsy, state.alert) < MIN_OF_EACH:
            return []
        names = sorted(state.moments)
        _, means, variances = np.array([state.moments[name] for name in names]).T
        arrays = {
            "means": means,
            "scales": np.divide(1, np.sqrt(variances), out=np.zeros(len(names)), where=variances > 0),
            "weights": np.array([state.weights.get(name, 0.0) for name in names]),
            "intercept": np.array([state.intercept]),
        }
        return [Artifact("drowsiness", names, {"examples": state.drowsy + state.alert}, arrays=arrays)]

    def state(self) -> DrowsinessState:
        return self._state

    def restore(self, state: DrowsinessState) -> None:
        self._state = state
