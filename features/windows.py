"""Min, max, range, mean and standard deviation of every channel, over windows built from blocks.

A window is made of blocks as long as the window before it, and the first of one-second blocks. Blocks lie on
multiples of their length, and the newest may be partly filled: the 30 s window of (5, 30) spans 26 to 30 s.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from .kernel import part, record

STATISTICS = ("min", "max", "range", "mean", "std")
MIN, MAX, RANGE, MEAN, STD = range(_STATISTICS := len(STATISTICS))

# A block has these rows, and a column per channel. All zeros is an empty one.
BLOCK_ROWS = 5
COUNT, CENTRE, SQUARES, LOW, HIGH = range(BLOCK_ROWS)
OPEN_SECOND = 0  # the block that samples go into

TIER = record(first_block="i8", blocks="i8", block_s="i8")
Float = np.float32
MAX_READING = Float(1e15)  # its square must fit a float32


def tiers(windows_s: Sequence[int]) -> np.ndarray:
    """Where each window's ring lies among a vehicle's blocks."""
    shapes = [(long // short, short) for short, long in pairwise((1, *windows_s))]
    firsts = accumulate((blocks for blocks, _ in shapes), initial=OPEN_SECOND + 1)
    return np.array([(first, *shape) for first, shape in zip(firsts, shapes, strict=False)], TIER)


@part
def add_sample(blocks: np.ndarray, values: np.ndarray) -> None:
    """Add a sample to the open second, leaving out its missing and absurd readings."""
    block = blocks[OPEN_SECOND]
    for c in range(len(values)):
        sound = abs(values[c]) < MAX_READING
        x = values[c] if sound else np.float32(0)
        _merge_column(block, c, np.float32(sound), x, np.float32(0), x, x)


@part
def close_second(blocks: np.ndarray, tiers: np.ndarray, second: int, previous_second: int) -> None:
    """Fold the open second into every window, dropping the blocks that aged out since the previous one."""
    for w in range(len(tiers)):
        tier = tiers[w]
        newest = second // tier.block_s
        for block in range(max(previous_second // tier.block_s, newest - tier.blocks) + 1, newest + 1):
            clear(blocks[tier.first_block + block % tier.blocks])
        _merge(blocks[tier.first_block + newest % tier.blocks], blocks[OPEN_SECOND])
    clear(blocks[OPEN_SECOND])


@part
def read(blocks: np.ndarray, tiers: np.ndarray, features: np.ndarray) -> None:
    """Fill `features[feature, channel]`, NaN where there is no reading. No second may be open."""
    total = blocks[OPEN_SECOND]
    for w in range(len(tiers)):
        for block in range(tiers[w].first_block, tiers[w].first_block + tiers[w].blocks):
            _merge(total, blocks[block])
        own = features[w * _STATISTICS :]
        for c in range(total.shape[1]):
            known = np.float32(0 if total[COUNT, c] > 0 else math.nan)
            own[MIN, c], own[MAX, c] = total[LOW, c] + known, total[HIGH, c] + known
            own[RANGE, c] = total[HIGH, c] - total[LOW, c] + known
            own[MEAN, c] = total[CENTRE, c] + known
            own[STD, c] = np.sqrt(total[SQUARES, c] / total[COUNT, c])
        clear(total)


@part
def clear(block: np.ndarray) -> None:
    for row in range(BLOCK_ROWS):
        for c in range(block.shape[1]):
            block[row, c] = 0


@part
def _merge(into: np.ndarray, block: np.ndarray) -> None:
    for c in range(into.shape[1]):
        _merge_column(
            into, c, block[COUNT, c], block[CENTRE, c], block[SQUARES, c], block[LOW, c], block[HIGH, c]
        )


@part
def _merge_column(
    into: np.ndarray, c: int, count: Float, centre: Float, squares: Float, low: Float, high: Float
) -> None:
    """Chan's update, which stays accurate where a channel's spread is small beside its level.

    It has no branch, so that loops over channels compile to vector instructions.
    """
    had, gap, lowest, highest = into[COUNT, c], centre - into[CENTRE, c], into[LOW, c], into[HIGH, c]
    share, some, first = count / max(had + count, Float(1)), count > 0, had == 0
    into[COUNT, c] = had + count
    into[CENTRE, c] += gap * share
    into[SQUARES, c] += squares + gap * gap * share * had
    into[LOW, c] = low if some & (first | (low < lowest)) else lowest
    into[HIGH, c] = high if some & (first | (high > highest)) else highest
