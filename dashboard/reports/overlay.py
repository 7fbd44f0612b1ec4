"""Lays trips of the same route on top of each other, however they were turned, mirrored or reversed."""

from collections.abc import Sequence

import numpy as np

from ...features.trip.path import aligned

POINTS = 48
TOLERANCE = 0.1  # how far apart two trips may lie, as a share of their spread


def same_routes(paths: Sequence[np.ndarray], share_road: np.ndarray) -> list[dict[int, np.ndarray]]:
    """The most driven route first: each of its trips by index, moved onto the most typical one.

    Paths are complex, at even steps. `share_road` says which pairs may be of one route at all.
    """
    whole = [(path, path.conj(), path[::-1], path[::-1].conj()) for path in map(aligned, paths)]
    shapes = np.array([[_resampled(way) for way in ways] for ways in whole])
    centres = shapes.mean(2)
    shapes -= centres[..., None]
    turns = np.einsum("ap,bwp->abw", shapes[:, 0], shapes.conj())  # each of b's ways, onto a
    spread = (np.abs(shapes[:, 0]) ** 2).sum(1)
    misfit = spread[:, None] + spread - 2 * np.abs(turns).max(2)
    alike = (share_road | np.eye(len(paths), dtype=bool)) & (misfit <= TOLERANCE**2 * spread[:, None])
    routes = []
    while alike[typical := alike.sum(1).argmax()].sum() > 1:
        route = {}
        for i in np.flatnonzero(alike[typical]).tolist():
            way = np.abs(turns[typical, i]).argmax()
            turn = np.exp(1j * np.angle(turns[typical, i, way]))
            route[i] = (whole[i][way] - centres[i, way]) * turn + centres[typical, 0]
        alike[[*route]] = alike[:, [*route]] = False
        routes.append(route)
    return routes


def _resampled(path: np.ndarray) -> np.ndarray:
    return np.interp(np.linspace(0, len(path) - 1, POINTS), np.arange(len(path)), path)
