"""Penalised likelihood: Newton steps on the coefficients, with Fellner-Schall steps on the variances."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ...telemetry.errors import RoadpulseError
from .families import Derivatives, Family, Tweedie
from .matrix import FIXED, Hessian, Matrix

SD_LIMITS = (1e-3, 15.0)


class ConvergenceError(RoadpulseError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the fit did not converge: {cause}")

    @classmethod
    def after(cls, iterations: int) -> "ConvergenceError":
        return cls(f"its estimates still moved after {iterations} iterations; raise --max-iterations")


@contextmanager
def finite() -> Iterator[None]:
    """Report a fit whose arithmetic breaks down as one that did not converge."""
    try:
        with np.errstate(all="raise", under="ignore"):
            yield
    except (FloatingPointError, np.linalg.LinAlgError):
        raise ConvergenceError("its estimates run to infinity; simplify the formula, or add rows") from None


@dataclass(frozen=True)
class Solution:
    family: Family
    coefficients: np.ndarray
    sds: np.ndarray
    log_likelihood: float | None = None

    def margin(self, matrix: Matrix) -> np.ndarray:
        return matrix.offset + matrix.times(self.coefficients)

    def hessian(self, matrix: Matrix) -> Hessian:
        return Hessian(matrix, self.family.at(self.margin(matrix)).curvature, matrix.precisions(self.sds))


def newton(
    matrix: Matrix, family: Family, coefficients: np.ndarray, precisions: np.ndarray, offset: np.ndarray
) -> tuple[np.ndarray, float, Hessian, Derivatives]:
    """A step that does not lower the penalised likelihood, how far it moves any margin, and what it used."""
    margin = offset + matrix.times(coefficients)
    here = family.at(margin)
    hessian = Hessian(matrix, here.curvature, precisions)
    step = hessian.solve(matrix.totals(here.score) - precisions * coefficients)
    change = matrix.times(step)
    reach = float(np.abs(change).max())
    share, before = min(1, 5 / max(reach, 1e-300)), here.value - precisions @ coefficients**2 / 2
    while share * reach > 0.3:  # shorter steps are always safe for these likelihoods
        penalty = precisions @ (coefficients + share * step) ** 2 / 2
        if family.at(margin + share * change).value - penalty >= before:
            break
        share /= 2
    return share * step, reach, hessian, here


def fixed_only(matrix: Matrix, family: Family, names: list[str]) -> Solution:
    """The fit of the unshrunk columns alone, which exists unless they separate the outcomes."""
    fixed = matrix.split()[0]
    coefficients, step = np.zeros((2, len(fixed.variance)))
    coefficients[0] = family.start() - np.log(np.exp(matrix.offset).mean())
    for _ in range(40):
        try:
            step, reach, *_ = newton(fixed, family, coefficients, 0 * step, matrix.offset)
        except (FloatingPointError, np.linalg.LinAlgError):
            break
        coefficients += step
        if reach < 1e-5 and np.abs(coefficients[1:]).max(initial=0) < 1e3:
            everything = np.zeros(len(matrix.variance))
            everything[matrix.variance == FIXED] = coefficients
            if isinstance(family, Tweedie):
                family = family.tuned(matrix.offset + fixed.times(coefficients))
            return Solution(family, everything, np.full(matrix.variance.max() + 1, 0.5))
    pulls = np.abs(step[1:])
    culprits = [name for name, pull in zip(names[1:], pulls, strict=True) if pull >= 0.2 * pulls.max()]
    rows = "rows that all have one outcome" if family.link == "logit" else "rows with no loss at all"
    raise RoadpulseError(
        f"separation: {', '.join(dict.fromkeys(culprits))} singles out {rows}, so its coefficient is "
        "infinite; drop the term, merge its levels, or make it a random intercept"
    )


def shrunk_step(matrix: Matrix, at: Solution) -> Solution:
    precisions = matrix.precisions(at.sds)
    step, _, hessian, here = newton(matrix, at.family, at.coefficients, precisions, matrix.offset)
    coefficients, freedom = at.coefficients + step, 1 - hessian.variances() * precisions
    variances = matrix.by_variance(coefficients**2) / np.maximum(matrix.by_variance(freedom), 1e-12)
    if isinstance(family := at.family, Tweedie):
        # Each row's margin as if that row were left out. Otherwise many small groups would fit their own
        # claims, lower the dispersion, be shrunk less for it, and so on without end.
        spread, change = hessian.margin_variances(), matrix.times(step)
        pull = spread * (here.score - here.curvature * change) / (1 - spread * here.curvature).clip(0.01)
        family = family.tuned(at.margin(matrix) + change - pull.clip(-10, 10))
    return Solution(family, coefficients, np.sqrt(variances).clip(*SD_LIMITS))


def shrunk(matrix: Matrix, at: Solution, iterations: int, tolerance: float = 3e-4) -> tuple[Solution, bool]:
    """Penalised quasi-likelihood, as SAS's GLIMMIX fits it, and whether the margins came to rest."""
    margin = at.margin(matrix)
    for _ in range(iterations):
        at = shrunk_step(matrix, at)
        before, margin = margin, at.margin(matrix)
        if np.std(margin - before) + abs(np.mean(margin - before)) < tolerance:
            return at, True
    return at, False
