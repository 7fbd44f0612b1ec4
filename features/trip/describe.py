"""Means, deviations and percentiles of many series at once."""

from collections.abc import Iterable

import numba
import numpy as np


class Description:
    """Names and computes the same statistics for each of some series, in which NaN means absent."""

    def __init__(self, series: Iterable[str], percentiles: tuple[int, ...]) -> None:
        statistics = ["mean", "sd", *(f"p{percentile}" for percentile in percentiles)]
        self.names = [f"{name}_{statistic}" for name in series for statistic in statistics]
        self._quantiles = np.array(percentiles) / 100

    def __call__(self, series: np.ndarray) -> np.ndarray:
        return self.ordered(np.sort(series.astype(np.float32, copy=False)))

    def ordered(self, series: np.ndarray) -> np.ndarray:
        """The same, for rows that are sorted already."""
        return _describe(series, self._quantiles).ravel()


@numba.njit(cache=True)
def _describe(ordered: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    statistics = np.empty((len(ordered), 2 + len(quantiles)))
    for row in range(len(ordered)):
        values, out = ordered[row], statistics[row]
        n, total, squares = 0, 0.0, 0.0
        while n < len(values) and not np.isnan(values[n]):
            above_least = np.float64(values[n]) - values[0]
            n, total, squares = n + 1, total + above_least, squares + above_least * above_least
        out[0] = values[0] + total / n if n else np.nan
        out[1] = np.sqrt(abs(squares - total * total / n) / (n - 1)) if n > 1 else np.nan
        for i in range(len(quantiles)):
            at = quantiles[i] * (n - 1)
            below, above = int(at), int(np.ceil(at))
            out[2 + i] = values[below] + (at - below) * (values[above] - values[below]) if n else np.nan
    return statistics
