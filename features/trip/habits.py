"""What a driver does at a given speed, and how steadily: statistics that depend little on the route."""

from itertools import pairwise

import numba
import numpy as np

from .motion import MOVING_MPS, Motion, change

SPEED_BANDS_MPS = (MOVING_MPS, 6.0, 11.0, 17.0, np.inf)
BANDED = ("lateral", "jerk", "lateral_jerk", "cornering", "speeding_up", "slowing_down")
CORRELATED = ("accel", "lateral", "jerk", "lateral_jerk")
LAGS_S = (1, 2, 3, 5)
CRUISING_MPS = 6.0
LIMIT_MPS2 = 4.0  # so that one bad fix cannot own a mean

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
    cornering = lateral - lateral_jerk + change(lateral_jerk) / 3  # the mean of three seconds
    series = np.array([motion.accel_mps2, lateral, motion.jerk_mps3, lateral_jerk, cornering, accel, -accel])
    series.clip(-LIMIT_MPS2, LIMIT_MPS2, out=series)
    correlations = _autocorrelations(series[: len(CORRELATED)], motion.speed_mps)
    np.abs(series[:-2], out=series[:-2])
    return np.concatenate([_by_band(series[1:], motion.speed_mps).ravel(), correlations.ravel()])


@numba.njit(cache=True)
def _by_band(series: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """Of the values that are not negative: the mean root, which the small ones move, and the rms."""
    statistics = np.empty((len(series), len(SPEED_BANDS_MPS) - 1, 2))
    seconds = np.empty(len(speed), np.uint32)
    for band in range(len(SPEED_BANDS_MPS) - 1):
        count, low, top = 0, SPEED_BANDS_MPS[band], SPEED_BANDS_MPS[band + 1]
        for i in range(len(speed)):
            if low < speed[i] <= top:
                seconds[count], count = i, count + 1
        for row in range(len(series)):
            n, roots, squares = 0, 0.0, 0.0
            for k in range(count):
                value = series[row, seconds[k]]
                if value >= 0:
                    n, roots, squares = n + 1, roots + np.sqrt(value), squares + value * value
            statistics[row, band, 0] = roots / n if n else np.nan
            statistics[row, band, 1] = np.sqrt(squares / n) if n else np.nan
    return statistics


@numba.njit(cache=True, fastmath={"reassoc"})
def _autocorrelations(series: np.ndarray, speed: np.ndarray) -> np.ndarray:
    correlations = np.empty((len(series), len(LAGS_S)))
    for row in range(len(series)):
        for k, lag_s in enumerate(LAGS_S):
            now, before, speeds = series[row, lag_s:], series[row], speed[lag_s:]
            products, squares = 0.0, 0.0
            for i in range(len(now)):
                product, square = now[i] * before[i], now[i] ** 2 + before[i] ** 2
                counts = (speeds[i] > CRUISING_MPS) & (square >= 0)
                products += product if counts else 0.0
                squares += square if counts else 0.0
            correlations[row, k] = 2 * products / squares if squares else np.nan
    return correlations
