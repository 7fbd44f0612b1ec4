"""Maximum likelihood with the random effects integrated out by Laplace's method, as in lme4 and glmmTMB."""

import numpy as np
from scipy import linalg, optimize

from .matrix import FIXED, Matrix
from .shrink import SD_LIMITS, ConvergenceError, Solution, newton

# A variance is searched for as log(variance + FLOOR). In its plain logarithm the likelihood turns flat
# towards zero, and a search that strays there stops short of the maximum.
FLOOR = 0.01


class Laplace:
    """The log-likelihood and its gradient in the fixed coefficients, variances and family's parameters."""

    def __init__(self, matrix: Matrix, start: Solution) -> None:
        self.fixed, self.random = matrix.split()
        self.is_fixed = matrix.variance == FIXED
        self.family, self.modes = start.family, start.coefficients[~self.is_fixed]
        self.cuts = np.cumsum([self.is_fixed.sum(), len(start.sds)])

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, scales, free = np.split(parameters, self.cuts)
        random, family = self.random, self.family.moved(free)
        offset = self.fixed.offset + self.fixed.times(coefficients)
        precisions = random.precisions(_sds(scales))
        for _ in range(200):
            step, reach, hessian, here = newton(random, family, self.modes, precisions, offset)
            if reach < 1e-9:
                break
            self.modes = self.modes + step
        else:
            raise ConvergenceError("the random intercepts do not settle; simplify the formula")
        modes, spread = self.modes, hessian.margin_variances()
        penalty = precisions @ modes**2 - np.log(precisions).sum() + hessian.log_determinant()

        # The determinant depends on every parameter through the modes too: `drift` carries that part.
        drift = hessian.solve(random.totals(spread * here.skew / 2))
        drifts = random.times(drift)
        by_row = here.score - spread * here.skew / 2 + here.curvature * drifts
        by_sd = random.by_variance(precisions * (modes**2 + hessian.variances() - 2 * drift * modes) - 1)

        def tilted(values: np.ndarray) -> float:
            other = self.family.moved(values)
            there = other.at(offset + random.times(modes))
            return there.value + other.constant - float(spread @ there.curvature / 2 + drifts @ there.score)

        by_free = [(tilted(free + nudge) - tilted(free - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(len(free))]
        by_scale = by_sd / (2 - 2 * FLOOR * np.exp(-scales))
        gradient = np.concatenate([self.fixed.totals(by_row), by_scale, by_free])
        return here.value + family.constant - penalty / 2, gradient

    def solution(self, parameters: np.ndarray) -> Solution:
        log_likelihood, _ = self(parameters)
        fixed, scales, free = np.split(parameters, self.cuts)
        coefficients = np.empty(len(self.is_fixed))
        coefficients[self.is_fixed], coefficients[~self.is_fixed] = fixed, self.modes
        return Solution(self.family.moved(free), coefficients, _sds(scales), float(log_likelihood))


def _sds(scales: np.ndarray) -> np.ndarray:
    return np.sqrt(np.exp(scales) - FLOOR)


def maximize(matrix: Matrix, start: Solution, iterations: int) -> Solution:
    """Search in units of about one standard error, so that no column's scale matters."""
    laplace, hessian, free = Laplace(matrix, start), start.hessian(matrix), start.family.free()
    fixed = np.flatnonzero(laplace.is_fixed)
    freedom = matrix.by_variance(1 - hessian.variances() * matrix.precisions(start.sds))
    units = linalg.block_diag(
        linalg.cholesky(hessian.covariance[np.ix_(fixed, fixed)], lower=True),
        np.diag((1 + freedom / 4) ** -0.5),
        np.eye(len(free)) / np.sqrt(10 * np.count_nonzero(start.family.y)),
    )
    origin, low, high = np.array(
        [(value, -np.inf, np.inf) for value in start.coefficients[fixed]]
        + [np.log(np.square((sd, *SD_LIMITS)) + FLOOR) for sd in start.sds]
        + free
    ).T

    def loss(position: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = laplace(origin + units @ position)
        return -value, -gradient @ units

    bounds = np.column_stack([low - origin, high - origin]) / np.diag(np.asarray(units))[:, None]
    options = {"maxiter": iterations, "gtol": 1e-3, "ftol": 0, "maxcor": 30}
    found = optimize.minimize(loss, 0 * origin, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    if not np.abs((found.x - found.jac).clip(*bounds.T) - found.x).max() < 0.02:
        if found.nit >= iterations:
            raise ConvergenceError.after(iterations)
        raise ConvergenceError("the likelihood has no clear maximum; simplify the formula")
    return laplace.solution(origin + units @ found.x)
