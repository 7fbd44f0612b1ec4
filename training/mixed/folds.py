"""Cross-validation."""

from collections.abc import Callable

import numpy as np

from ...telemetry.errors import RoadpulseError


def stratified(events: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A fold for each row, at random, with the events spread evenly."""
    if not 2 <= count <= events.sum():
        raise RoadpulseError(f"--folds is from 2 to the {events.sum()} rows with an event, not {count}")
    order = np.lexsort([np.random.default_rng(seed).random(len(events)), events])
    return order.argsort() % count


def out_of_fold(folds: np.ndarray, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Each row's prediction by `predict(training rows, test rows)`."""
    predictions = np.empty(len(folds))
    for fold in np.unique(folds):
        test = folds == fold
        try:
            predictions[test] = predict(np.flatnonzero(~test), np.flatnonzero(test))
        except RoadpulseError as error:
            raise RoadpulseError(f"with fold {fold} held out, {error}") from None
    return predictions
