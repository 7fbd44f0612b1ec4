"""A track as one row a second, whatever its own rate."""

from typing import NamedTuple

import numba
import numpy as np

from ..track import Track

MAX_GAP_S = 6.0
MAX_SPEED_MPS = 60.0
MOVING_MPS = 2.0  # below this, a heading is the receiver's noise
MIN_MOVING_S = 10
_ROUNDING_S = 1e-6


class Motion(NamedTuple):
    """Row i describes the second that ends at position i. A gap or jump is a row of NaN."""

    x_m: np.ndarray
    y_m: np.ndarray
    vx_mps: np.ndarray
    vy_mps: np.ndarray
    speed_mps: np.ndarray
    accel_mps2: np.ndarray
    jerk_mps3: np.ndarray
    heading_rad: np.ndarray  # NaN while standing
    turn_rad: np.ndarray  # positive to the left
    lateral_mps2: np.ndarray

    @property
    def moves(self) -> bool:
        """Whether there is enough driving here to say anything about the driver."""
        return bool(np.count_nonzero(self.speed_mps > MOVING_MPS) >= MIN_MOVING_S)


def motion_of(track: Track) -> Motion:
    t_s, x_m, y_m = np.array(track, float) if len(track.t_s) else np.zeros((3, 1))
    x_m, y_m, vx, vy = _each_second(t_s, x_m, y_m)
    speed = np.sqrt(vx * vx + vy * vy)
    accel = change(speed)
    heading = np.where(speed > MOVING_MPS, np.arctan2(vy, vx), np.nan)
    turn = wrapped(change(heading))
    return Motion(x_m, y_m, vx, vy, speed, accel, change(accel), heading, turn, speed * turn)


@numba.njit(cache=True)
def _each_second(t_s: np.ndarray, x_m: np.ndarray, y_m: np.ndarray) -> np.ndarray:
    """Rows of position and velocity, interpolated. A gap of any length takes one second."""
    most = int(min(t_s[-1] - t_s[0], MAX_GAP_S * len(t_s))) + 2
    rows = np.empty((4, most))
    x, y, vx, vy = rows[0], rows[1], rows[2], rows[3]
    x[0], y[0], vx[0], vy[0] = x_m[0], y_m[0], np.nan, np.nan
    n, clock_s, broken_until_s = 1, 0.0, 0.0
    for i in range(1, len(t_s)):
        step_s, east_m, north_m = t_s[i] - t_s[i - 1], x_m[i] - x_m[i - 1], y_m[i] - y_m[i - 1]
        gap = step_s > MAX_GAP_S
        step_s = 1.0 if gap else step_s
        clock_s += step_s
        if gap or east_m**2 + north_m**2 > (MAX_SPEED_MPS * max(step_s, 0.5)) ** 2:
            broken_until_s = clock_s
        while step_s > 0 and n < most and n <= clock_s + _ROUNDING_S:
            back = (clock_s - n) / step_s
            x[n], y[n] = x_m[i] - back * east_m, y_m[i] - back * north_m
            whole = n - 1 + _ROUNDING_S >= broken_until_s
            vx[n], vy[n] = (x[n] - x[n - 1], y[n] - y[n - 1]) if whole else (np.nan, np.nan)
            n += 1
    return rows[:, :n]


def change(values: np.ndarray, lag: int = 1) -> np.ndarray:
    """Each value less the one `lag` rows before it; NaN where there is none."""
    changes = np.empty(len(values))
    changes[:lag] = np.nan
    np.subtract(values[lag:], values[:-lag], out=changes[lag:])
    return changes


def wrapped(angle_rad: np.ndarray) -> np.ndarray:
    return angle_rad - 2 * np.pi * np.rint(angle_rad / (2 * np.pi))
