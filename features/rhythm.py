"""How much each channel moves at five time scales, from its readings a second at a time.

Movements are averaged as square roots, so that one lane change or pothole counts for little beside steady
weaving. The averages fade exponentially, and start afresh when a channel has been silent for `FORGET_S`.
"""

from itertools import pairwise

import numpy as np

from .kernel import part
from .windows import BLOCK_ROWS, CENTRE, COUNT, MAX_READING, SQUARES, Float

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
_NAN = Float(np.nan)


@part
def add_sample(state: np.ndarray, values: np.ndarray) -> None:
    raw = state[PRESENCE, RAW]
    for c in range(len(values)):
        new, old = values[c], raw[c]
        raw[c] = new if abs(new) < MAX_READING else old


@part
def close_second(state: np.ndarray, second: np.ndarray, elapsed_s: int, scratch: np.ndarray) -> None:
    """Take the block of a finished second. Each loop over channels is short, so that it is vectorised."""
    levels, presence, means, channels = state[LEVELS], state[PRESENCE], second[CENTRE], second.shape[1]
    moves, ages_s, values, samples = scratch, scratch[_MOVES], scratch[_MOVES + 1], Float(1)
    for c in range(channels):
        samples = max(samples, second[COUNT, c])
    for c in range(channels):
        heard, silent_s = second[COUNT, c] > 0, presence[SILENT_S, c] + Float(elapsed_s)
        seconds = presence[SECONDS, c] * Float(silent_s <= FORGET_S) + Float(heard)
        presence[SECONDS, c], presence[SILENT_S, c] = seconds, Float(0) if heard else silent_s
        ages_s[c], values[c] = seconds if heard else _NAN, second[COUNT, c] / samples
    _fade(presence[COVERAGE], values, presence[SECONDS], LONG_S)

    for c in range(channels):
        change = moves[STEP, c] = means[c] - levels[MEAN_1S, c]
        moves[JERK, c] = change - levels[CHANGE, c]
    _fade(levels[CHANGE], moves[STEP], ages_s, 1)
    for level, memory_s in ((MEAN_1S, 1), (MEAN_2S, 2), (MEAN_4S, 4), (MEAN_12S, 12)):
        _fade(levels[level], means, ages_s, memory_s)
    for c in range(channels):
        moves[SWAY, c] = levels[MEAN_2S, c] - levels[MEAN_4S, c]
        moves[DRIFT, c] = levels[MEAN_4S, c] - levels[MEAN_12S, c]
    for c in range(channels):
        moves[JITTER, c] = np.sqrt(second[SQUARES, c] / second[COUNT, c])
        ages_s[c] -= Float(_WARM_UP_S)

    for m in range(_MOVES):
        for c in range(channels):
            values[c], moves[m, c] = np.sqrt(abs(moves[m, c])), moves[m, c] * moves[m, c]
        for block, memory_s in ((SHORT, SHORT_S), (LONG, LONG_S), (OWN, OWN_S)):
            _fade(state[block, m], values, ages_s, memory_s)
        _fade(state[POWER, m], moves[m], ages_s, LONG_S)


@part
def read(state: np.ndarray, features: np.ndarray) -> None:
    """Fill `features[feature, channel]`. Two averages are compared as the first's share of their sum."""
    presence = state[PRESENCE]
    for m in range(_MOVES):
        short, long, burst = features[4 * m], features[4 * m + 1], features[4 * m + 2]
        _copy(short, state[SHORT, m], presence[SECONDS], _WARM_UP_S)
        _copy(long, state[LONG, m], presence[SECONDS], _WARM_UP_S)
        for c in range(len(burst)):
            power = np.sqrt(np.sqrt(state[POWER, m, c]))
            burst[c] = power / (power + long[c])
        _share(features[4 * m + 3], short, state[OWN, m])
        if m:
            _share(features[_RATIOS_AT + m - 1], long, state[LONG, m - 1])
    _copy(features[_RAW_AT], presence[RAW], presence[SECONDS], 0)
    _copy(features[_RAW_AT + 1], presence[COVERAGE], presence[SECONDS], 0)


@part
def _fade(averages: np.ndarray, values: np.ndarray, ages_s: np.ndarray, memory_s: int) -> None:
    """A plain mean of the first values, and an exponential one from `memory_s` on. A NaN age skips one."""
    for c in range(len(averages)):
        old, new, age_s = averages[c], values[c], ages_s[c]
        span_s = min(age_s, Float(memory_s))
        faded = old + (new - old) / span_s if span_s > 1 else new
        averages[c] = faded if age_s == age_s else old


@part
def _copy(into: np.ndarray, values: np.ndarray, seconds: np.ndarray, warm_up_s: int) -> None:
    for c in range(len(into)):
        into[c] = values[c] + (Float(0) if seconds[c] > Float(warm_up_s) else _NAN)


@part
def _share(into: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for c in range(len(into)):
        into[c] = first[c] / (first[c] + second[c])
