"""How a driver starts, stops, cruises and turns: statistics over the events of each kind."""

import numba
import numpy as np

from .describe import Description
from .motion import Motion

STANDING_MPS = 0.5
DRIVING_MPS = 4.0
HIGH_SPEED_MPS = 20.0
TURNING_MPS2 = 1.0
AROUND_HALT_S = (1, 2, 4, 8)

_describe_halts = Description(
    [*(f"{event}_speed_{s}s" for s in AROUND_HALT_S for event in ("start", "stop")), "halt_seconds"],
    (0, 50, 100),
)
_describe_seconds = Description(
    [f"{event}_{series}" for event in ("high_speed", "turn") for series in ("speed", "accel", "lateral")],
    (10, 50, 90, 100),
)

NAMES = [*_describe_halts.names, *_describe_seconds.names]


def event_statistics(motion: Motion) -> np.ndarray:
    speed, lateral = motion.speed_mps, np.abs(motion.lateral_mps2)
    series = np.array([speed, motion.accel_mps2, lateral], np.float32)
    during = np.array([speed > HIGH_SPEED_MPS, lateral > TURNING_MPS2])
    seconds = np.where(during[:, None], series, np.nan).reshape(-1, len(speed))
    return np.concatenate([_describe_halts(_around_halts(speed)), _describe_seconds(seconds)])


def _around_halts(speed: np.ndarray) -> np.ndarray:
    """A column for each halt. Creeping forward in a queue does not end a halt."""
    decided = np.flatnonzero((speed < STANDING_MPS) | (speed > DRIVING_MPS))
    standing = np.concatenate([[False], speed[decided] < STANDING_MPS, [False]])
    edges = np.flatnonzero(standing[1:] != standing[:-1])
    return _speeds_around(speed, decided[edges[::2]], decided[edges[1::2] - 1])


@numba.njit(cache=True)
def _speeds_around(speed: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    halts = np.empty((2 * len(AROUND_HALT_S) + 1, len(first)), np.float32)
    for halt in range(len(first)):
        for k, seconds in enumerate(AROUND_HALT_S):
            after, before = last[halt] + seconds, first[halt] - seconds
            halts[2 * k, halt] = speed[after] if after < len(speed) else np.nan
            halts[2 * k + 1, halt] = speed[before] if before >= 0 else np.nan
        halts[-1, halt] = last[halt] - first[halt] + 1
    return halts
