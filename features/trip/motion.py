"""A track as one row a second, whatever its own rate."""

from typing import NamedTuple

import numpy as np

from ..track import Track

MAX_GAP_S = 6.0
MAX_SPEED_MPS = 60.0
MOVING_MPS = 2.0  # below this, a heading is the receiver's noise
MIN_MOVING_S = 10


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
    t_s, x_m, y_m = track if len(track.t_s) else np.zeros((3, 1))
    step_s = np.diff(t_s)
    gap = step_s > MAX_GAP_S
    broken = gap | ~(np.hypot(np.diff(x_m), np.diff(y_m)) <= MAX_SPEED_MPS * np.maximum(step_s, 0.5))
    clock_s = np.append(0.0, np.where(gap, 1.0, step_s).cumsum())
    seconds = np.arange(int(clock_s[-1] + 1e-6) + 1.0)
    x_m, y_m, breaks = (
        np.interp(seconds, clock_s, column) for column in (x_m, y_m, np.append(0, broken.cumsum()))
    )
    vx, vy = np.where(change(breaks) < 1e-6, (change(x_m), change(y_m)), np.nan)
    speed = np.sqrt(vx * vx + vy * vy)
    accel = change(speed)
    heading = np.where(speed > MOVING_MPS, np.arctan2(vy, vx), np.nan)
    turn = wrapped(change(heading))
    return Motion(x_m, y_m, vx, vy, speed, accel, change(accel), heading, turn, speed * turn)


def change(values: np.ndarray, lag: int = 1) -> np.ndarray:
    """Each value less the one `lag` rows before it; NaN where there is none."""
    changes = np.empty(len(values))
    changes[:lag] = np.nan
    np.subtract(values[lag:], values[:-lag], out=changes[lag:])
    return changes


def wrapped(angle_rad: np.ndarray) -> np.ndarray:
    return angle_rad - 2 * np.pi * np.rint(angle_rad / (2 * np.pi))
