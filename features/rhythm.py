"""How much each channel moves at five time scales, from its readings a second at a time.

Movements are averaged as square roots, so that one lane change or pothole counts for little beside steady
weaving. The averages fade exponentially, and start afresh when a channel has been silent for `FORGET_S`.
"""

import math
from itertools import pairwise

import numpy as np

from .kernel import part
from .windows import BLOCK_ROWS, CENTRE, COUNT, MAX_READING, SQUARES

# Within a second; from one second to the next; the change in that; 2 s against 4 s; 4 s against 12 s.
MOVES = ("jitter", "jerk", "step", "sway", "drift")
JITTER, JERK, STEP, SWAY, DRIFT = range(len(MOVES))
_VIEWS = ("20s", "60s", "burst", "vs_own")
FEATURES = (
    *(f"{move}_{view}" for move in MOVES for view in _VIEWS),
    *(f"{slow}_vs_{fast}" for fast, slow in pairwise(MOVES)),
    *("raw", "coverage"),
)
_MOVES, _RATIOS_AT, _RAW_AT = len(MOVES), len(MOVES) * len(_VIEWS), FEATURES.index("raw")

# The state has the shape of the windows' blocks. Four have a row a move, and two hold the rest.
BLOCKS = 6
SHORT, LONG, POWER, OWN, LEVELS, PRESENCE = range(BLOCKS)
MEAN_1S, CHANGE, MEAN_2S, MEAN_4S, MEAN_12S = range(BLOCK_ROWS)
SECONDS, SILENT_S, COVERAGE, RAW = range(4)
SHORT_S, LONG_S, OWN_S, FORGET_S = 20, 60, 600, 30
_WARM_UP_S = 2  # a jerk needs two earlier seconds


@part
def add_sample(state: np.ndarray, values: np.ndarray) -> None:
    raw = state[PRESENCE, RAW]
    for c in range(len(values)):
        new, old = values[c], raw[c]
        raw[c] = new if abs(new) < MAX_READING else old


@part
def close_second(state: np.ndarray, second: np.ndarray, elapsed_s: int) -> None:
    """Take the block of a finished second."""
    levels, presence, samples = state[LEVELS], state[PRESENCE], 1.0
    for count in second[COUNT]:
        samples = max(samples, count)
    for c in range(second.shape[1]):
        count, mean = second[COUNT, c], np.float64(second[CENTRE, c])
        presence[SILENT_S, c] += elapsed_s
        if presence[SILENT_S, c] > FORGET_S:
            presence[SECONDS, c] = 0
        n = presence[SECONDS, c] = presence[SECONDS, c] + (count > 0)
        presence[COVERAGE, c] = _fade(presence[COVERAGE, c], count / samples, n, LONG_S)
        if count == 0:
            continue
        presence[SILENT_S, c] = 0
        change = mean - levels[MEAN_1S, c]
        jerk = change - levels[CHANGE, c]
        levels[MEAN_1S, c], levels[CHANGE, c] = mean, change
        quick = levels[MEAN_2S, c] = _fade(levels[MEAN_2S, c], mean, n, 2)
        steady = levels[MEAN_4S, c] = _fade(levels[MEAN_4S, c], mean, n, 4)
        slow = levels[MEAN_12S, c] = _fade(levels[MEAN_12S, c], mean, n, 12)
        jitter = math.sqrt(np.float64(second[SQUARES, c]) / count)
        moves = (jitter, jerk, change, quick - steady, steady - slow)
        n -= _WARM_UP_S
        for m in range(_MOVES):
            root = math.sqrt(abs(moves[m]))
            state[SHORT, m, c] = _fade(state[SHORT, m, c], root, n, SHORT_S)
            state[LONG, m, c] = _fade(state[LONG, m, c], root, n, LONG_S)
            state[OWN, m, c] = _fade(state[OWN, m, c], root, n, OWN_S)
            state[POWER, m, c] = _fade(state[POWER, m, c], moves[m] ** 2, n, LONG_S)


@part
def read(state: np.ndarray, features: np.ndarray) -> None:
    """Fill `features[feature, channel]`. Two averages are compared as the first's share of their sum."""
    presence = state[PRESENCE]
    for m in range(_MOVES):
        for c in range(features.shape[1]):
            known = np.float32(0 if presence[SECONDS, c] > _WARM_UP_S else math.nan)
            short, long = state[SHORT, m, c] + known, state[LONG, m, c] + known
            power = np.sqrt(np.sqrt(state[POWER, m, c]))
            features[4 * m, c], features[4 * m + 1, c] = short, long
            features[4 * m + 2, c] = power / (power + long)
            features[4 * m + 3, c] = short / (short + state[OWN, m, c])
            if m:
                features[_RATIOS_AT + m - 1, c] = long / (long + state[LONG, m - 1, c])
    for c in range(features.shape[1]):
        known = np.float32(0 if presence[SECONDS, c] > 0 else math.nan)
        features[_RAW_AT, c] = presence[RAW, c] + known
        features[_RAW_AT + 1, c] = presence[COVERAGE, c] + known


@part
def _fade(average: float, value: float, count: float, memory_s: int) -> float:
    """A plain mean of the first values, and an exponential one from `memory_s` of them on."""
    return value if count <= 1 else average + (value - average) / min(count, memory_s)
