"""A route as text: the straight segments that it simplifies to, or the directions that one would give."""

import numba
import numpy as np

from .path import STEP_M, turns_along

TOLERANCE_M = 13.0
TURN_RAD = np.radians(35)


def segment_words(path: np.ndarray) -> np.ndarray:
    """Each segment's length, and the angle to the next."""
    segments = np.diff(simplified(path, TOLERANCE_M))
    angles = np.abs(np.angle(segments[1:] * segments[:-1].conj()))
    return (_length_class(np.abs(segments[:-1])) * 8 + angles // np.radians(30)).astype(np.uint16)


def direction_words(path: np.ndarray) -> np.ndarray:
    """How far to go, and which way to turn then: left in odd words, right in even ones."""
    at, turns = turns_along(path, TURN_RAD)
    return (_length_class(np.diff(at, prepend=0) * STEP_M) * 2 + (turns > 0)).astype(np.uint16)


def _length_class(length_m: np.ndarray) -> np.ndarray:
    return np.floor(4 * np.log1p(length_m / 50))


def simplified(path: np.ndarray, tolerance_m: float) -> np.ndarray:
    """The points that Ramer-Douglas-Peucker keeps."""
    keep = np.zeros(len(path), bool)
    keep[:1] = keep[-1:] = True
    _split(path, tolerance_m, keep)
    return path[keep]


@numba.njit(cache=True)
def _split(path: np.ndarray, tolerance_m: float, keep: np.ndarray) -> None:
    start = 0
    while start < len(path) - 1:
        end = start + 1
        while not keep[end]:
            end += 1
        chord, farthest, most = path[end] - path[start], 0, tolerance_m**2
        for i in range(start + 1, end):
            offset = path[i] - path[start]
            along = (offset * chord.conjugate()).real / (chord.real**2 + chord.imag**2 + 1e-9)
            offset -= chord * min(max(along, 0.0), 1.0)
            if offset.real**2 + offset.imag**2 > most:
                farthest, most = i, offset.real**2 + offset.imag**2
        if farthest:
            keep[farthest] = True
        else:
            start = end
