"""Bases for the curved effect of a number, tabulated so that scoring needs only interpolation."""

import numpy as np
from scipy import linalg

from ...models.terms import Curve, Number

HOURS = np.linspace(0, 24, 289)
SPLINE_KNOTS = 8


def quantiles(values: np.ndarray, count: int) -> np.ndarray:
    return np.unique(np.quantile(values, np.linspace(0, 1, count), method="inverted_cdf"))


def harmonics(number: Number, count: int) -> Curve:
    """The sine and cosine of each of a day's first harmonics."""
    angles = np.outer(HOURS, np.arange(1, count + 1)) * np.pi / 12
    table = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(HOURS), -1)
    return Curve(number, HOURS.tolist(), table.tolist(), "cycle")


def cyclic_spline(number: Number) -> Curve:
    """A cubic spline over the hours of a day, whose ends meet."""
    table = _wiggles(np.linspace(0, 24, 13), HOURS, "periodic")
    return Curve(number, HOURS.tolist(), _unit(table - table.mean(0)), "cycle")


def spline(number: Number, values: np.ndarray) -> Curve:
    """What a natural cubic spline adds to a straight line. It needs three distinct values.

    Its axis is halfway between a value and its rank, so that a skewed number can bend where its rows are.
    """
    grid = quantiles(values, 101)
    if len(grid) < 3:
        grid = quantiles(np.unique(values), 101)
    axis = np.linspace(0, 1, len(grid)) + (grid - grid[0]) / np.ptp(grid)
    wiggles = _wiggles(quantiles(axis, SPLINE_KNOTS), axis, "natural")
    table = np.column_stack([_unit(wiggles), axis / axis.std()])
    line = np.vander((grid - grid.mean()) / grid.std(), 2)
    return Curve(number, grid.tolist(), _unit(table - line @ np.linalg.lstsq(line, table)[0]))


def steps(number: Number, edges: np.ndarray) -> Curve:
    """A column for each edge, which is 1 from that edge on."""
    knots = [edges[0] - 1 - abs(edges[0]), *edges]
    return Curve(number, np.array(knots).tolist(), np.tri(len(knots), len(edges), -1).tolist(), "steps")


def box_cox(number: Number, values: np.ndarray) -> Curve:
    """The power that makes the values most nearly normal: Yeo and Johnson's, if some are not positive."""
    from sklearn.preprocessing import PowerTransformer

    grid = np.union1d(quantiles(values, 101), np.linspace(values.min(), values.max(), 50))
    power = PowerTransformer("box-cox" if values.min() > 0 else "yeo-johnson").fit(values[:, None])
    return Curve(number, grid.tolist(), np.asarray(power.transform(grid[:, None])).tolist())


def _wiggles(knots: np.ndarray, grid: np.ndarray, ends: str) -> np.ndarray:
    """A spline basis whose squared second derivative integrates to the coefficients' sum of squares."""
    from scipy.interpolate import CubicSpline

    heights, straight = np.eye(len(knots)), 2
    if ends == "periodic":
        heights, straight = np.vstack([heights[:-1, :-1], heights[0, :-1]]), 1
    basis = CubicSpline(knots, heights, bc_type=ends)
    widths = np.diff(knots)
    gauss = knots[:-1] + np.outer(0.5 + np.array([-1, 1]) / 12**0.5, widths)
    _, roughness, shapes = linalg.svd(basis(gauss.ravel(), 2) * np.tile(widths, 2)[:, None] ** 0.5)
    bent = heights.shape[1] - straight
    return basis(grid) @ shapes[:bent].T / roughness[:bent]


def _unit(table: np.ndarray) -> list[list[float]]:
    """Scaled so that the coefficients' standard deviation is about that of the curve."""
    return (table / np.sqrt((table**2).sum(1).mean())).tolist()
