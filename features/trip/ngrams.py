"""Movement as text: a word for each second, and the n-grams of any such text."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import savgol_coeffs
from scipy.sparse import csr_array

from .motion import MOVING_MPS, Motion

STRIDE_S = 3
HASH_BITS = 20

_SMOOTHING = savgol_coeffs(7, 3)
_TURN_EDGES_RAD = np.radians([2, 5, 10, 20, 40])
_ACCEL_EDGES_MPS2 = (-1.5, -0.8, -0.4, -0.15, 0.15, 0.4, 0.8, 1.5)
_LATERAL_EDGES_MPS2 = (0.15, 0.4, 0.8, 1.3, 2)


def movement_words(motion: Motion) -> np.ndarray:
    """The distance and the turn over 3 s of the path, smoothed by a Savitzky-Golay filter."""
    smooth = np.convolve(motion.vx_mps + 1j * motion.vy_mps, _SMOOTHING)
    velocity = np.convolve(smooth, np.full(STRIDE_S, 1 / STRIDE_S))
    now, before = velocity[STRIDE_S:], velocity[:-STRIDE_S]
    turn = np.abs(np.angle(now * before.conj())) * (np.abs(now) > MOVING_MPS / 2)
    return _words(np.abs(now) / 1.5, (turn, _TURN_EDGES_RAD))


def second_words(motion: Motion) -> np.ndarray:
    """Speed and both accelerations, unsmoothed: the texture that the filter takes away."""
    lateral = np.abs(np.nan_to_num(motion.lateral_mps2))
    return _words(
        motion.speed_mps / 5, (motion.accel_mps2, _ACCEL_EDGES_MPS2), (lateral, _LATERAL_EDGES_MPS2)
    )


def _words(level: np.ndarray, *binned: tuple[np.ndarray, Sequence[float] | np.ndarray]) -> np.ndarray:
    words = np.floor(level)
    for values, edges in binned:
        words = words * (len(edges) + 1) + np.where(np.isnan(values), np.nan, np.digitize(values, edges))
    return words[np.isfinite(words)].astype(np.uint16)


def ngram_counts(texts: Sequence[np.ndarray], longest: int) -> csr_array:
    """A row for each text, and a hashed column for each run of 1 to `longest` words."""
    words = np.concatenate(texts).astype(np.uint64) + 1
    rows = np.repeat(np.arange(len(texts), dtype=np.uint64), [len(text) for text in texts])
    hashes, cells = np.zeros_like(words), []
    for n in range(longest):
        last_words = words[n:]
        hashes = (hashes[: len(last_words)] + last_words) * 0x9E3779B97F4A7C15
        hashes ^= hashes >> 29
        cells.append((rows[n:] << HASH_BITS | hashes >> 64 - HASH_BITS)[rows[n:] == rows[: len(last_words)]])
    cell, counts = np.unique(np.concatenate(cells).view(np.int64), return_counts=True)
    starts = np.searchsorted(cell, np.arange(len(texts) + 1) << HASH_BITS)
    return csr_array((counts.astype(float), cell % 2**HASH_BITS, starts), shape=(len(texts), 2**HASH_BITS))
