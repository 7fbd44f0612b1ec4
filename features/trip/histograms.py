"""Percentiles and histograms of speed, acceleration, jerk and turning, over windows of several lengths."""

from itertools import pairwise

import numba
import numpy as np

from .describe import Description
from .motion import MOVING_MPS, Motion

WINDOWS_S = (1, 3, 8)
SERIES = ("speed", "accel", "jerk", "turn", "lateral")
EDGES = {
    "speed_1s": (4, 6, 8, 10, 12, 14, 16, 18, 20, 23, 26, 30),
    "accel_1s": (-2.5, -1.7, -1.2, -0.8, -0.5, -0.3, -0.15, -0.05, 0.05, 0.15, 0.3, 0.5, 0.8, 1.2, 1.7, 2.5),
    "jerk_1s": (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.4, 2, 3),
    "lateral_1s": (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1.1, 1.3, 1.6, 2, 3),
    "accel_3s": (-1.5, -1, -0.5, -0.15, 0.15, 0.5, 1, 1.5),
    "turn_3s": (0.005, 0.01, 0.02, 0.05, 0.1, 0.2),
    "slow": (0.01, 0.2, 0.5, 1, MOVING_MPS),
}

_rows = [*(f"{name}_{window_s}s" for window_s in WINDOWS_S for name in SERIES), "slow"]
_describe = Description(_rows[:-1], (2, 10, 25, 50, 75, 90, 98))
_bins = [(name, *ends) for name, edges in EDGES.items() for ends in pairwise([-np.inf, *edges, np.inf])]
_bin_rows = np.array([_rows.index(name) for name, _, _ in _bins])
_bin_tops = np.array([top for _, _, top in _bins])

NAMES = [*_describe.names, *(f"{name}_share_{low:g}_to_{top:g}" for name, low, top in _bins)]


def distributions(motion: Motion) -> np.ndarray:
    series = np.full((len(_rows), len(motion.x_m)), np.nan, np.float32)
    for k, window_s in enumerate(WINDOWS_S):
        own = series[k * len(SERIES) : (k + 1) * len(SERIES)]
        _over_window(motion.speed_mps, motion.heading_rad, window_s, *own)
    series[-1] = motion.speed_mps
    series.sort()
    return np.concatenate([_describe.ordered(series[:-1]), _shares(series, _bin_rows, _bin_tops)])


@numba.njit(cache=True)
def _over_window(
    speeds: np.ndarray,
    headings: np.ndarray,
    window_s: int,
    speed: np.ndarray,
    accel: np.ndarray,
    jerk: np.ndarray,
    turn: np.ndarray,
    lateral: np.ndarray,
) -> None:
    """Fill in each of `SERIES` for the windows that end while moving. Jerk and turns lose their sign."""
    for i in range(window_s, len(speeds)):
        if speeds[i] > MOVING_MPS:
            distance = 0.0
            for back in range(window_s):
                distance += speeds[i - back]
            speed[i] = distance / window_s
            accel[i] = (speeds[i] - speeds[i - window_s]) / window_s
            jerk[i] = abs(accel[i] - accel[i - window_s]) / window_s
            turn[i] = (np.pi - abs(np.pi - abs(headings[i] - headings[i - window_s]))) / window_s
            lateral[i] = turn[i] * speed[i]


@numba.njit(cache=True)
def _shares(ordered: np.ndarray, rows: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """The share of a row's values in each of its bins. A row's last bin has an infinite top."""
    shares, first_bin, n = np.empty(len(rows)), 0, 0
    for k in range(len(rows)):
        values, start = ordered[rows[k]], n
        while n < len(values) and values[n] < tops[k]:
            n += 1
        shares[k] = n - start
        if tops[k] == np.inf:
            for each in range(first_bin, k + 1):
                shares[each] = shares[each] / n if n else np.nan
            first_bin, n = k + 1, 0
    return shares
