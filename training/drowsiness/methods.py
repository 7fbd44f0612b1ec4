"""The study's classifiers. Each takes scaled rows and labels, and returns a function that scores rows."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from ...models.trees import probability

Scorer = Callable[[np.ndarray], np.ndarray]

_FOREST_ROWS = 1000


def hinge(values: np.ndarray, drowsy: np.ndarray) -> Scorer:
    from river import optim

    return _sgd(optim.losses.Hinge(), values, drowsy)


def logistic(values: np.ndarray, drowsy: np.ndarray) -> Scorer:
    from river import optim

    return _sgd(optim.losses.Log(), values, drowsy)


def _sgd(loss: Any, values: np.ndarray, drowsy: np.ndarray) -> Scorer:
    from river import linear_model, optim

    model = _taught(linear_model.LogisticRegression(optim.SGD(0.005), loss), values, drowsy)
    weights = np.array([model.weights[column] for column in range(values.shape[1])])
    return lambda rows: probability(rows @ weights + model.intercept)


def naive_bayes(values: np.ndarray, drowsy: np.ndarray) -> Scorer:
    from river.naive_bayes import GaussianNB

    model = GaussianNB()
    model.learn_many(pl.DataFrame(values, orient="row"), pl.Series(np.where(drowsy, "drowsy", "alert")))

    def score(rows: np.ndarray) -> np.ndarray:
        joint: Any = model.joint_log_likelihood_many(pl.DataFrame(rows, orient="row"))
        return probability((joint["drowsy"] - joint["alert"]).to_numpy())

    return score


def trees(values: np.ndarray, drowsy: np.ndarray) -> Scorer:
    from river.drift import NoDrift
    from river.forest import ARFClassifier

    steady = {"drift_detector": NoDrift(), "warning_detector": NoDrift()}
    forest = ARFClassifier(5, leaf_prediction="mc", seed=0, **steady)  # type: ignore
    _taught(forest, values[:_FOREST_ROWS], drowsy[:_FOREST_ROWS])
    return lambda rows: np.array([forest.predict_proba_one(x).get(True, 0.0) for x in _dicts(rows)])


def neural_net(values: np.ndarray, drowsy: np.ndarray) -> Scorer:
    """River has no neural classifier."""
    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings(action="ignore"):  # it is stopped early on purpose
        net = MLPClassifier((16,), learning_rate_init=0.01, max_iter=15, random_state=0).fit(values, drowsy)
    return lambda rows: np.asarray(net.predict_proba(rows))[:, 1]


def _taught(model: Any, values: np.ndarray, drowsy: np.ndarray) -> Any:
    for x, y in zip(_dicts(values), drowsy.tolist(), strict=True):
        model.learn_one(x, y)
    return model


def _dicts(rows: np.ndarray) -> list[dict[Any, float]]:
    return [dict(enumerate(row)) for row in rows.tolist()]


METHODS = {
    method.__name__.replace("_", "-"): method for method in (hinge, logistic, naive_bayes, trees, neural_net)
}
