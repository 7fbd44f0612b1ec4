"""The 56 trip variables: seven statistics of six series, six counts of turns, and eight of the whole path."""

import numpy as np

from .describe import Description
from .motion import Motion, change, wrapped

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
    series = np.array(
        [
            motion.vx_mps,
            motion.vy_mps,
            motion.speed_mps,
            motion.accel_mps2,
            motion.jerk_mps3,
            motion.heading_rad,
        ],
        np.float32,
    )
    series[:, np.isnan(motion.jerk_mps3)] = np.nan
    turns = wrapped(np.array([change(motion.heading_rad, window_s) for window_s in TURN_WINDOWS_S]))
    counts = [
        np.count_nonzero(side)
        for sides in zip(turns > TURN_RAD, turns < -TURN_RAD, strict=True)
        for side in sides
    ]

    east_m, north_m = motion.x_m[-1] - motion.x_m[0], motion.y_m[-1] - motion.y_m[0]
    distance_m, direct_m = motion.speed_mps[motion.speed_mps > 0].sum(), np.hypot(east_m, north_m)
    turn = motion.turn_rad[np.isfinite(motion.turn_rad)]
    net_turn, total_turn = turn.sum(), np.abs(turn).sum()
    path = [len(motion.x_m), distance_m, direct_m, direct_m / distance_m if distance_m else np.nan]
    turning = [
        np.arctan2(north_m, east_m),
        net_turn,
        total_turn,
        net_turn / total_turn if total_turn else np.nan,
    ]
    return np.concatenate([_describe(series), counts + path + turning])
