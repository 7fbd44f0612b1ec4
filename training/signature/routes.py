"""Trips that share a road nearly always share a driver, so they are judged together.

A match alone proves little: an impostor repeats their routes too. What it gives is more evidence about
whoever drove the group. Groups are formed inside one driver's trips only.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from ...features.trip.matching import match_scores
from .store import Arrays

CHANCE = 50.0  # what a trip's best match with unrelated roads typically scores
GRADES = (1.4, 1.6, 1.9)  # times chance
STRANGERS = 50
MOST_WITNESSES = 16
PIVOT = 0.9  # a group that scores under this share of the driver's usual is taken for someone else's


def path_in(trip: Arrays) -> np.ndarray:
    return trip["path"].view(np.complex64)


def route_groups(own: Sequence[Arrays], others: Sequence[Arrays]) -> np.ndarray:
    """A row of group numbers for each grade of match, laxest first.

    The median of other drivers' trips raises the bar where all roads look alike, as on a grid.
    """
    paths = [path_in(trip) for trip in (*own, *others[:STRANGERS])]
    among, strangers = np.split(match_scores(paths, paths[: len(own)]), [len(own)])
    chance = max(CHANCE, np.median(strangers.max(1)))
    return np.array([connected_components(among > grade * chance, directed=False)[1] for grade in GRADES])


def pooled(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Move scores (0: other drivers' mean, 1: the driver's) towards their group's, and away from `PIVOT`."""
    shifts = []
    for group in groups:
        size = np.bincount(group)[group]
        mean = np.bincount(group, scores)[group] / size
        shifts.append((mean - scores) / 2 + (np.sqrt(np.minimum(size, MOST_WITNESSES)) - 1) * (mean - PIVOT))
    return scores + np.mean(shifts, axis=0)
