"""Serves the drowsiness model that River learns: a scaler and a logistic regression over named features."""

from collections.abc import Sequence

import numpy as np

from .artifact import Artifact

CLIP = 6.0  # standard deviations: the most that one reading can say


class Drowsiness:
    def __init__(self, artifact: Artifact) -> None:
        self.version, n = artifact.version, len(artifact.features)
        self._features = artifact.features
        self._means, self._scales, self._weights = (
            artifact.array(name, np.float64, n) for name in ("means", "scales", "weights")
        )
        self._intercept = artifact.array("intercept", np.float64, 1)[0]

    def p_drowsy(self, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """A probability for each row; NaN for one that has none of the model's features."""
        places = {name: i for i, name in enumerate(names)}
        own = [i for i, name in enumerate(self._features) if name in places]
        scaled = (rows[:, [places[self._features[i]] for i in own]] - self._means[own]) * self._scales[own]
        margins = (np.nan_to_num(scaled.clip(-CLIP, CLIP)) * self._weights[own]).sum(axis=1) + self._intercept
        return np.where(np.isnan(scaled).all(axis=1), np.nan, 0.5 + 0.5 * np.tanh(margins / 2))
