"""What a driver does at a given speed, and how steadily: statistics that depend little on the route."""

from itertools import pairwise

import numba
import numpy as np

from .motion import MOVING_MPS, Motion, change

SPEED_BANDS_MPS = (MOVING_MPS, 6, 11, 17, np.inf)
BANDED = ("speeding_up", "slowing_down", "jerk", "lateral", "lateral_jerk", "cornering")
CORRELATED = ("accel", "lateral", "jerk", "lateral_jerk")
LAGS_S = (1, 2, 3, 5)
LIMIT_MPS2 = 4.0  # so that one bad fix cannot own a mean

_EDGES_MPS = np.array(SPEED_BANDS_MPS)

NAMES = [
    *(
        f"{name}_{statistic}_at_{low:g}_to_{top:g}"
        for name in BANDED
        for low, top in pairwise(SPEED_BANDS_MPS)
        for statistic in ("mean_root", "rms")
    ),
    *(f"{name}_autocorrelation_{lag_s}s" for name in CORRELATED for lag_s in LAGS_S),
]


def habits(motion: Motion) -> np.ndarray:
    lateral, accel = motion.lateral_mps2, change(motion.speed_mps, 3) / 3
    lateral_jerk = change(lateral)
    cornering = lateral - lateral_jerk + change(lateral_jerk) / 3
    band = _EDGES_MPS.searchsorted(motion.speed_mps) - 1
    series = np.array([accel, -accel, motion.jerk_mps3, lateral, lateral_jerk, cornering, motion.accel_mps2])
    series.clip(-LIMIT_MPS2, LIMIT_MPS2, out=series)
    correlations = _autocorrelations(series[[6, 3, 2, 4]], band)
    np.abs(series[2:], out=series[2:])
    return np.concatenate([_by_band(series[:6], band).ravel(), correlations.ravel()])


@numba.njit(cache=True)
def _by_band(series: np.ndarray, band: np.ndarray) -> np.ndarray:
    """Of the values that are not negative: the mean root, which the small ones move, and the rms."""
    statistics = np.empty((len(series), len(SPEED_BANDS_MPS) - 1, 2))
    for row in range(len(series)):
        for wanted in range(len(SPEED_BANDS_MPS) - 1):
            n, roots, squares = 0, 0.0, 0.0
            for i in range(len(band)):
                value = series[row, i]
                if band[i] == wanted and value >= 0:
                    n, roots, squares = n + 1, roots + np.sqrt(value), squares + value * value
            statistics[row, wanted, 0] = roots / n if n else np.nan
            statistics[row, wanted, 1] = np.sqrt(squares / n) if n else np.nan
    return statistics


@numba.njit(cache=True)
def _autocorrelations(series: np.ndarray, band: np.ndarray) -> np.ndarray:
    correlations = np.empty((len(series), len(LAGS_S)))
    for row in range(len(series)):
        for k, lag_s in enumerate(LAGS_S):
            products, squares = 0.0, 0.0
            for i in range(lag_s, len(band)):
                now, before = series[row, i], series[row, i - lag_s]
                if band[i] > 0 and not np.isnan(now + before):
                    products, squares = products + now * before, squares + now * now + before * before
            correlations[row, k] = 2 * products / squares if squares else np.nan
    return correlations
