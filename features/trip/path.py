"""The road that a trip took, without its timing: complex positions at even steps."""

import numpy as np
from scipy.signal import find_peaks

from .motion import MOVING_MPS, Motion

STEP_M = 10.0
BEND_STEPS = 5
MAX_LEAP_M = 300.0  # a longer one gets no more points, so that a wild position cannot fill the memory


def path_of(motion: Motion) -> np.ndarray:
    points = (motion.x_m + 1j * motion.y_m)[motion.speed_mps > MOVING_MPS / 2]
    if len(points) < 2:
        return points
    along_m = np.append(0, np.minimum(np.abs(np.diff(points)), MAX_LEAP_M).cumsum())
    return np.interp(np.arange(0, along_m[-1], STEP_M), along_m, points - points[0])


def bending(path: np.ndarray) -> np.ndarray:
    """At each point, the angle from the 50 m before it to the 50 m after, positive to the left."""
    chords = path[BEND_STEPS:] - path[:-BEND_STEPS]
    angles = np.zeros(len(path))
    angles[BEND_STEPS:-BEND_STEPS] = np.angle(chords[BEND_STEPS:] * chords[:-BEND_STEPS].conj())
    return np.nan_to_num(angles)


def turns_along(path: np.ndarray, least_rad: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each bend is sharpest, and its angle there."""
    angles = bending(path)
    at, _ = find_peaks(np.abs(angles), height=least_rad, distance=BEND_STEPS)
    return at, angles[at]


def aligned(path: np.ndarray) -> np.ndarray:
    """Rotate the farthest point onto the x axis, and mirror most of the path above it."""
    path = path * np.exp(-1j * np.angle(path[np.abs(path).argmax()]))
    return path if np.imag(path).sum() >= 0 else path.conj()
