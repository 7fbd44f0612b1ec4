"""Routes on a street grid: straight roads, joined by junctions that are quarter circles or crossings."""

import math
from typing import NamedTuple

import numpy as np

from ...telemetry.units import KMH
from .chance import stream

BLOCK_M = 120.0
MOTORWAY_MPS = 100 * KMH
FAVOURITES = 5
_LIMITS_MPS = np.array([50 * KMH, 70 * KMH, MOTORWAY_MPS])
_BLOCKS = np.array([[2, 5], [4, 9], [14, 24]])  # of one road of each kind: from, and up to
_TYPICAL_ROAD_S = 52.0


class Route(NamedTuple):
    """Roads, and the junction after each; the last has none."""

    heading_rad: float  # at the start, anticlockwise from east
    length_m: np.ndarray  # between the centres of junctions
    limit_mps: np.ndarray
    turn: np.ndarray  # 1 left, -1 right, 0 straight on
    radius_m: np.ndarray

    def back(self) -> "Route":
        heading_rad = self.heading_rad + self.turn.sum() * math.pi / 2 + math.pi
        turn, radius_m = np.roll(-self.turn[::-1], -1), np.roll(self.radius_m[::-1], -1)
        return Route(heading_rad, self.length_m[::-1], self.limit_mps[::-1], turn, radius_m)


def choose_route(rng: np.random.Generator, seed: int, driver: int, minutes: float) -> Route:
    """A route from home: mostly one of the driver's favourites, else one never driven again."""
    if rng.uniform() < 0.7:
        rng = stream("route", seed, driver, int(FAVOURITES * rng.uniform() ** 1.5))
    roads = max(3, round(minutes * rng.uniform(0.6, 1.4) * 60 / _TYPICAL_ROAD_S))
    kinds = rng.choice(3, roads, p=[0.6, 0.27, 0.13])
    kinds[[0, -1]] = 0
    turn = rng.choice([-1, 0, 1], roads, p=[0.38, 0.24, 0.38])
    turn[-1] = 0
    length_m = BLOCK_M * rng.integers(*_BLOCKS[kinds].T)
    return Route(
        rng.integers(4) * math.pi / 2, length_m, _LIMITS_MPS[kinds], turn, rng.uniform(18, 30, roads)
    )
