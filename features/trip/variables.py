"""The 56 trip variables: seven statistics of six series, six counts of turns, and eight of the whole path."""

import numba
import numpy as np

from .describe import Description
from .motion import Motion

TURN_RAD = np.radians(45)
TURN_WINDOWS_S = (1, 2, 3)

_describe = Description(["vx", "vy", "speed", "accel", "jerk", "heading"], (0, 25, 50, 75, 100))

NAMES = [
    *_describe.names,
    *(f"turns_{side}_{window_s}s" for window_s in TURN_WINDOWS_S for side in ("left", "right")),
    *("seconds", "distance_m", "direct_distance_m", "path_efficiency"),
    *("bearing_to_end", "net_turn", "total_turn", "turn_efficiency"),
]


def trip_variables(motion: Motion) -> np.ndarray:
    velocity = motion.vx_mps, motion.vy_mps, motion.speed_mps
    series = np.array([*velocity, motion.accel_mps2, motion.jerk_mps3, motion.heading_rad], np.float32)
    np.copyto(series, np.nan, where=np.isnan(motion.jerk_mps3))
    turns = [count for window_s in TURN_WINDOWS_S for count in _turns(motion.heading_rad, window_s)]
    path = _whole_path(motion.x_m, motion.y_m, motion.speed_mps, motion.turn_rad)
    return np.concatenate([_describe(series), (*turns, *path)])


@numba.njit(cache=True)
def _turns(heading: np.ndarray, window_s: int) -> tuple[int, int]:
    left = right = 0
    for i in range(window_s, len(heading)):
        turn = heading[i] - heading[i - window_s]
        if TURN_RAD < abs(turn) < 2 * np.pi - TURN_RAD:
            leftwards = (turn > 0) == (abs(turn) < np.pi)
            left, right = left + leftwards, right + (not leftwards)
    return left, right


@numba.njit(cache=True)
def _whole_path(x_m: np.ndarray, y_m: np.ndarray, speed: np.ndarray, turn: np.ndarray) -> tuple[float, ...]:
    distance_m = net_turn = total_turn = 0.0
    for i in range(len(speed)):
        if not np.isnan(speed[i]):
            distance_m += speed[i]
        if not np.isnan(turn[i]):
            net_turn, total_turn = net_turn + turn[i], total_turn + abs(turn[i])
    east_m, north_m = x_m[-1] - x_m[0], y_m[-1] - y_m[0]
    direct_m, bearing = np.hypot(east_m, north_m), np.arctan2(north_m, east_m)
    path_efficiency = direct_m / distance_m if distance_m else np.nan
    turn_efficiency = net_turn / total_turn if total_turn else np.nan
    seconds = float(len(speed))
    return seconds, distance_m, direct_m, path_efficiency, bearing, net_turn, total_turn, turn_efficiency
