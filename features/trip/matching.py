"""Find the stretches of road that trips share, however they were rotated, mirrored, reversed or trimmed.

Each bend gets a shape that none of those change. A k-d tree pairs similar bends, and only those pairs are
followed along the road, for as long as one rigid motion keeps the two paths together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy.spatial import KDTree

from .path import BEND_STEPS, STEP_M, bending, turns_along

BEND_RAD = np.radians(12)
REACH = 15  # steps on each side of a bend that make its shape
SHAPE_TOLERANCE_M = 25.0
CANDIDATES = 16
ROAD_WIDTH_M = 12.0
MAX_MISSES = 5


class _Bends(NamedTuple):
    points: np.ndarray  # all paths, with NaN around each
    turning: np.ndarray  # radians at each point
    at: np.ndarray
    path: np.ndarray
    left: np.ndarray
    shape: np.ndarray


def match_scores(paths: Sequence[np.ndarray], known: Sequence[np.ndarray]) -> np.ndarray:
    """For each path and each known one, the root of metres times radians of the best stretch they share.

    Unrelated roads reach about 50 by chance, and a straight one proves nothing however long it is.
    """
    ours, theirs = _bends(paths), _bends([*known, *(path[::-1] for path in known)])
    tree = KDTree(theirs.shape)
    distance, nearest = tree.query(ours.shape, CANDIDATES, distance_upper_bound=SHAPE_TOLERANCE_M)
    scores = np.zeros((len(paths), 2 * len(known)))
    our_bends, rank = np.nonzero(np.isfinite(distance))
    _score_pairs(ours, theirs, theirs.points.conj(), our_bends, np.asarray(nearest)[our_bends, rank], scores)
    return np.maximum(*np.hsplit(scores, 2))


def _bends(paths: Sequence[np.ndarray]) -> _Bends:
    margin = np.full(REACH, np.nan + 0j)
    points = np.concatenate([margin, *(part for path in paths for part in (path, margin))])
    at, turns = turns_along(points, BEND_RAD)
    offsets = np.arange(-REACH, REACH + 1, BEND_STEPS)
    whole = np.isfinite(points[at[:, None] + offsets]).all(1)
    at, left = at[whole], turns[whole] > 0
    shape = points[at[:, None] + offsets]
    shape = (shape - shape.mean(1, keepdims=True)) * np.exp(-1j * np.angle(shape @ offsets))[:, None]
    shape = np.where(left[:, None], shape, shape.conj()).view(float)
    path = np.searchsorted(np.cumsum([len(path) + REACH for path in paths]), at, "right")
    return _Bends(points, np.abs(bending(points)) / BEND_STEPS, at, path, left, shape)


@numba.njit(cache=True)
def _score_pairs(
    ours: _Bends,
    theirs: _Bends,
    mirrored: np.ndarray,
    our_bends: np.ndarray,
    their_bends: np.ndarray,
    scores: np.ndarray,
) -> None:
    followed_to = np.zeros(scores.shape, np.int64)
    for k in range(len(our_bends)):
        a, b = int(our_bends[k]), int(their_bends[k])
        pair = ours.path[a], theirs.path[b]
        if ours.at[a] >= followed_to[pair]:
            other = theirs.points if ours.left[a] == theirs.left[b] else mirrored
            score, followed_to[pair] = _follow(ours.points, ours.turning, ours.at[a], other, theirs.at[b])
            scores[pair] = max(scores[pair], score)


@numba.njit(cache=True)
def _follow(
    path: np.ndarray, turning: np.ndarray, bend: int, other: np.ndarray, other_bend: int
) -> tuple[float, int]:
    """Walk both ways from a bend, refitting the rigid motion at each step. Returns a score and the end."""
    n, total, other_total, cross = 2 * REACH + 1, 0j, 0j, 0j
    for k in range(-REACH, REACH + 1):
        p, q = path[bend + k], other[other_bend + k]
        total, other_total, cross = total + p, other_total + q, cross + q * p.conjugate()
    steps, turned, i = 0, 0.0, bend
    for way in (-1, 1):
        i, j, misses = bend, other_bend, 0
        while misses < MAX_MISSES and not np.isnan(path[i + way].real + other[j + way].real):
            i, j = i + way, j + way
            rotation = cross - other_total * total.conjugate() * (1 / n)
            rotation *= 1 / np.sqrt(_squared(rotation) + 1e-9)
            expected = (path[i] - total * (1 / n)) * rotation + other_total * (1 / n)
            if _squared(other[j + way] - expected) < _squared(other[j] - expected):
                j += way
            elif _squared(other[j - way] - expected) < _squared(other[j] - expected):
                j -= way
            if _squared(other[j] - expected) > ROAD_WIDTH_M**2:
                misses += 1
                continue
            steps, turned, misses = steps + 1, turned + turning[i], 0
            if abs(i - bend) > REACH:
                p, q = path[i], other[j]
                n, total, other_total, cross = n + 1, total + p, other_total + q, cross + q * p.conjugate()
    return np.sqrt(steps * STEP_M * turned), i


@numba.njit(cache=True)
def _squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
