"""From terms to the solver's standardised matrix, and from its solution to a model in the user's units."""

from dataclasses import dataclass, field
from typing import Self

import msgspec
import numpy as np
import polars as pl
from scipy import linalg

from ...models.artifact import Artifact
from ...models.mixed import Mixed
from ...models.terms import Intercepts, Term
from ...telemetry.errors import RoadpulseError
from .families import Family
from .laplace import maximize
from .matrix import FIXED, Matrix
from .shrink import SD_LIMITS, ConvergenceError, Solution, finite, fixed_only, shrunk
from .terms import Block, Terms

MAX_ITERATIONS = 500
MAX_WIDTH = 4000
MAX_CELLS = 2 * 10**8


@dataclass
class Fit:
    """A model with its summary. Splines are in `model`; `curve_sd` says how far each one bends."""

    model: Mixed
    family: Family
    coefficients: dict[str, float]
    standard_errors: dict[str, float]
    random_sd: dict[str, float]
    curve_sd: dict[str, float]
    log_likelihood: float | None
    parameters: int
    rows: int
    notes: list[str] = field(default_factory=list)

    @property
    def aic(self) -> float | None:
        return None if self.log_likelihood is None else 2 * (self.parameters - self.log_likelihood)

    def intervals(self) -> dict[str, tuple[float, float]]:
        """Wald's 95% intervals."""
        values, halves = self.coefficients, {name: 1.959964 * se for name, se in self.standard_errors.items()}
        return {name: (values[name] - half, values[name] + half) for name, half in halves.items()}

    def intercepts(self) -> pl.DataFrame:
        rows = [
            (":".join(group.columns), ":".join(level), effect, precision**-0.5)
            for group in self.model.groups
            for level, effect, precision in zip(group.levels, group.effects, group.precisions, strict=True)
        ]
        return pl.DataFrame(rows, ["group", "level", "intercept", "standard_error"], orient="row")

    def artifact(self, name: str) -> Artifact:
        metrics = {"rows": self.rows, "log_likelihood": self.log_likelihood}
        return Artifact(name, self.model.columns, metrics, msgspec.to_builtins(self.model))


class Design:
    def __init__(self, terms: Terms, blocks: list[Block]) -> None:
        self.terms, self.blocks, rows = terms, blocks, terms.rows
        groups = [terms.levels(*group)[0] for group in terms.formula.groups]
        self.groups = sorted(groups, key=lambda group: len(group.levels))
        self.curves = list(dict.fromkeys(block.variance for block in blocks if block.variance))
        height, sizes = rows.table.height, [len(group.levels) for group in self.groups]
        self._check_size(height, sizes)

        columns, means, loadings = [np.ones((height, 1))], [np.zeros(1)], [np.ones((1, 1))]
        variance, self.fixed_names = [FIXED], ["(Intercept)"]
        for block in blocks:
            values = block.term.matrix(rows)
            means.append(values.mean(0))
            if block.variance:
                loadings.append(np.eye(len(block.names)) if block.loadings is None else block.loadings)
            else:
                loadings.append(np.diag(1 / np.where(np.ptp(values, axis=0) > 0, values.std(0), 1)))
                self.fixed_names += block.names
            columns.append((values - means[-1]) @ loadings[-1])
            shrunk_by = self.curves.index(block.variance) if block.variance else FIXED
            variance += [shrunk_by] * loadings[-1].shape[1]
        self.to_user = np.asarray(linalg.block_diag(*loadings))
        self.to_user[0] -= np.concatenate(means) @ self.to_user

        variances = np.append(variance, len(self.curves) + np.arange(len(sizes)).repeat(sizes))
        offset = sum((term.matrix(rows)[:, 0] for term in terms.offsets), np.zeros(height))
        codes = [group.codes(rows) for group in self.groups]
        self.matrix = Matrix(np.hstack(columns), codes, sizes, variances, offset)
        self._check_rank()

    @classmethod
    def as_written(cls, terms: Terms) -> Self:
        return cls(terms, [block for term in terms.formula.terms for block in terms.blocks(term)])

    def start(self, family: Family) -> Solution:
        return fixed_only(self.matrix, family, self.fixed_names)

    @finite()
    def maximum_likelihood(self, family: Family, iterations: int = MAX_ITERATIONS) -> Solution:
        near, _ = shrunk(self.matrix, self.start(family), min(iterations, 15), tolerance=0.01)
        return maximize(self.matrix, near, iterations)

    @finite()
    def quasi_likelihood(self, family: Family, iterations: int = MAX_ITERATIONS) -> Solution:
        solution, at_rest = shrunk(self.matrix, self.start(family), iterations)
        if not at_rest:
            raise ConvergenceError.after(iterations)
        return solution

    def fit(self, solution: Solution, covariance: np.ndarray | None = None) -> Fit:
        """`covariance`, of the dense columns' coefficients, is by default the Hessian's."""
        hessian, width = solution.hessian(self.matrix), self.to_user.shape[1]
        covariance = hessian.covariance[:width, :width] if covariance is None else covariance
        values = self.to_user @ solution.coefficients[:width]
        errors = np.sqrt(((self.to_user @ covariance) * self.to_user).sum(1))
        names = ["(Intercept)", *(name for block in self.blocks for name in block.names)]
        shown = [place for place, name in enumerate(names) if name not in self.curves]

        parts = np.split(values, np.cumsum([1, *(len(block.names) for block in self.blocks)]))[1:-1]
        terms = [
            Term(block.term.bases, part.tolist()) for block, part in zip(self.blocks, parts, strict=True)
        ]
        sds, effects = solution.sds[len(self.curves) :].tolist(), solution.coefficients.tolist()
        precisions = (1 / hessian.variances()).tolist()
        groups = [
            Intercepts(group.columns, group.levels, sd, effects[at], precisions[at])
            for group, sd, at in zip(self.groups, sds, self.matrix.places, strict=True)
        ]
        groups.sort(key=lambda group: self.terms.formula.groups.index(tuple(group.columns)))
        random_sd = {":".join(group.columns): group.sd for group in groups}
        curve_sd = dict(zip(self.curves, solution.sds.tolist(), strict=False))
        family, formula = solution.family, str(self.terms.formula)
        for name, sd in random_sd.items():
            if sd > 0.66 * SD_LIMITS[1]:
                raise RoadpulseError(f"separation: {name} alone all but decides the outcome; drop the term")
        return Fit(
            Mixed(family.link, float(values[0]), terms + self.terms.offsets, groups, formula),
            family,
            {names[place]: float(values[place]) for place in shown},
            {names[place]: float(errors[place]) for place in shown},
            random_sd,
            curve_sd,
            solution.log_likelihood,
            len(self.fixed_names) + len(solution.sds) + len(family.free()),
            len(family.y),
        )

    def _check_size(self, height: int, sizes: list[int]) -> None:
        if height in sizes:
            name = ":".join(self.groups[-1].columns)
            raise RoadpulseError(f"{name!r} has a level for every row, so its intercepts cannot be estimated")
        columns = sum(len(block.names) for block in self.blocks)
        width = columns + sum(sizes[:-1])
        if width > MAX_WIDTH or max(width * sum(sizes), height * columns) > MAX_CELLS:
            raise RoadpulseError(
                f"the model is too large: {width} columns and levels besides the largest group's, over "
                f"{height} rows; drop terms or a group"
            )

    def _check_rank(self) -> None:
        fixed = self.matrix.split()[0].dense
        if len(fixed) <= fixed.shape[1]:
            raise RoadpulseError(f"{len(fixed)} rows are too few for {fixed.shape[1]} coefficients")
        left = np.abs(np.diagonal(np.linalg.qr(fixed, mode="r"))) / np.sqrt(len(fixed))
        if left.min() < 1e-6:
            name = self.fixed_names[np.argmax(left < 1e-6)]
            raise RoadpulseError(
                f"{name} is constant, or collinear with the terms before it: drop one of them"
            )
