"""A design matrix of dense columns and group indicators, and the linear algebra of Newton's method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

FIXED = -1


@dataclass(frozen=True)
class Matrix:
    """`variance` says for each column which variance shrinks its coefficient, or FIXED for none.

    `codes` gives each row's level in each group, -1 for none. The group with the most levels comes last.
    """

    dense: np.ndarray
    codes: list[np.ndarray]
    sizes: list[int]
    variance: np.ndarray
    offset: np.ndarray

    @cached_property
    def places(self) -> list[slice]:
        """Where each group's intercepts are among the coefficients."""
        ends = self.dense.shape[1] + np.cumsum(self.sizes, dtype=int)
        return [slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True)]

    @cached_property
    def indicators(self) -> sparse.csr_array:
        """A row for each level of each group."""
        rows, parts = len(self.dense), []
        for codes, size in zip(self.codes, self.sizes, strict=True):
            known = np.flatnonzero(codes >= 0)
            parts.append(sparse.csr_array((np.ones(len(known)), (codes[known], known)), (size, rows)))
        return sparse.csr_array(sparse.vstack(parts) if parts else (0, rows))

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        width = self.dense.shape[1]
        return self.dense @ coefficients[:width] + self.indicators.T @ coefficients[width:]

    def totals(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([rows @ self.dense, self.indicators @ rows])

    def precisions(self, sds: np.ndarray) -> np.ndarray:
        return np.append(sds**-2.0, 0)[self.variance]

    def by_variance(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.variance + 1, values)[1:]

    def split(self) -> tuple["Matrix", "Matrix"]:
        """The fixed columns, and the shrunk ones."""
        fixed = self.variance == FIXED
        dense = fixed[: self.dense.shape[1]]
        return (
            Matrix(self.dense[:, dense], [], [], self.variance[fixed], self.offset),
            replace(self, dense=np.ascontiguousarray(self.dense[:, ~dense]), variance=self.variance[~fixed]),
        )


class Hessian:
    """The penalised information matrix. The last group's block is diagonal, so it is eliminated first."""

    def __init__(self, matrix: Matrix, curvature: np.ndarray, precisions: np.ndarray) -> None:
        dense, levels = matrix.dense, matrix.indicators
        inner = sum(matrix.sizes[:-1])
        self.matrix, self.width = matrix, dense.shape[1] + inner
        weighted, scaled = dense * curvature[:, None], sparse.csr_array(levels * curvature)
        below = np.hstack([levels @ weighted, (scaled @ levels[:inner].T).toarray()])
        top = np.hstack([dense.T @ weighted, below[:inner, : dense.shape[1]].T])
        corner = np.vstack([top, below[:inner]])
        self.pivots = levels[inner:] @ curvature + precisions[self.width :]
        self.lean = below[inner:] / self.pivots[:, None]
        schur = corner + np.diag(precisions[: self.width]) - self.lean.T @ below[inner:]
        self.root = linalg.cholesky(schur, lower=True, check_finite=False)

    def solve(self, vector: np.ndarray) -> np.ndarray:
        head, tail = vector[: self.width], vector[self.width :]
        head = linalg.cho_solve((self.root, True), head - tail @ self.lean, check_finite=False)
        return np.concatenate([head, tail / self.pivots - self.lean @ head])

    def log_determinant(self) -> float:
        return 2 * np.log(self.root.diagonal()).sum() + np.log(self.pivots).sum()

    @cached_property
    def covariance(self) -> np.ndarray:
        """The inverse, without the columns of the last group."""
        corner = linalg.cho_solve((self.root, True), np.eye(self.width), check_finite=False)
        return np.vstack([corner, -self.lean @ corner])

    def variances(self) -> np.ndarray:
        """The inverse's diagonal."""
        tail = 1 / self.pivots - np.einsum("ij,ij->i", self.covariance[self.width :], self.lean)
        return np.concatenate([self.covariance.diagonal(), tail])

    def margin_variances(self) -> np.ndarray:
        """The variance of each row's margin."""
        matrix, covariance = self.matrix, self.covariance
        width, levels = matrix.dense.shape[1], matrix.indicators.T
        paired = matrix.dense @ covariance[:width, :width] + 2 * (levels @ covariance[width:, :width])
        total = np.einsum("ij,ij->i", paired, matrix.dense) + levels @ self.variances()[width:]
        for later, (codes, place) in enumerate(zip(matrix.codes, matrix.places, strict=True)):
            for other, at in zip(matrix.codes[:later], matrix.places, strict=False):
                total += 2 * covariance[place, at][codes, other] * ((codes >= 0) & (other >= 0))
        return total
