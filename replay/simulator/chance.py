"""Seeded randomness. Each thing has its own stream, so changing one never changes another."""

import math
import zlib

import numba
import numpy as np


def stream(topic: str, *keys: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(topic.encode()), *keys])


def wander(rng: np.random.Generator, count: int, memory: float) -> np.ndarray:
    """Noise of unit variance that forgets over `memory` samples."""
    keep = math.exp(-1 / memory)
    shocks = rng.standard_normal(count)
    shocks[1:] *= math.sqrt((1 + keep) / (1 - keep))
    return smoothed(shocks, memory)


@numba.njit(cache=True)
def smoothed(values: np.ndarray, memory: float) -> np.ndarray:
    keep = math.exp(-1 / memory)
    out = values.copy()
    for at in range(1, len(out)):
        out[at] = keep * out[at - 1] + (1 - keep) * values[at]
    return out
