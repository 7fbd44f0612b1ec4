"""Fits a rating model together with a model of which trips go unrated."""

from dataclasses import dataclass, replace

import numpy as np

from ...telemetry.errors import RoadpulseError
from ..mixed.design import MAX_ITERATIONS, Design, Fit
from ..mixed.families import Binomial
from ..mixed.formula import Formula
from ..mixed.shrink import SD_LIMITS, Solution
from ..mixed.terms import Rows, Terms
from . import em
from .fit import Ratings

MAX_OVERDISPERSION = 1.2
MAX_STANDARD_ERROR = 1.0


@dataclass(frozen=True)
class Weighted:
    """`nonresponse` gives the odds that a trip goes unrated. `rated_only` is the fit without those."""

    data: Fit
    nonresponse: Fit
    rated_only: Fit


def default_nonresponse(formula: Formula) -> Formula:
    """The data model's terms, with straight lines and harmonics for its splines."""
    shapes = {"spline": "", "cyclic": "trig"}
    kept = [term for term in formula.terms if term[0].shape != "offset"]
    terms = [tuple(replace(one, shape=shapes.get(one.shape, one.shape)) for one in term) for term in kept]
    return Formula(formula.response, tuple(dict.fromkeys(terms)))


def fit_weighted(
    ratings: Ratings, formula: Formula, nonresponse: Formula | None = None, iterations: int = MAX_ITERATIONS
) -> Weighted:
    """The rating itself is always a term of the non-response model."""
    rows, unrated = Rows(ratings.table), np.isnan(ratings.y)
    if not unrated.any():
        raise RoadpulseError("every trip is rated, so EM has nothing to do: leave --missing out")
    if len(formula.groups) != 1:
        raise RoadpulseError("EM needs exactly one random intercept, such as (1|driver_id)")
    design = Design.as_written(Terms(rows, formula))
    asking = Design.as_written(Terms(rows, nonresponse or default_nonresponse(formula)))
    if asking.groups or asking.curves or asking.terms.offsets:
        raise RoadpulseError("the non-response model takes no random intercepts, splines or offsets")
    start = design.maximum_likelihood(Binomial(np.nan_to_num(ratings.y), 1.0 * ~unrated), iterations)
    skipping = asking.start(Binomial(1.0 * unrated))

    likelihood = em.Likelihood(design, asking.matrix.dense, ratings.y, start)
    width, drivers = likelihood.width, design.matrix.sizes[0]
    first = np.concatenate([start.coefficients[:width], start.sds[-1:], skipping.coefficients, [0]])
    found, covariance = em.maximize(likelihood, first, iterations)
    beta, (sd,), alpha, (effect,) = np.split(found, [width, width + 1, -1])

    sds = np.append(start.sds[:-1], max(abs(sd), SD_LIMITS[0]))
    coefficients = np.append(beta, sd * likelihood.modes()[:drivers])
    solution = Solution(Binomial(likelihood.negative()), coefficients, sds)
    data = design.fit(solution, covariance[:width, :width])
    data.model.groups[0].precisions = ((sds[-1] * likelihood.spread[:drivers]) ** -2).tolist()
    skips = asking.fit(replace(skipping, coefficients=alpha), covariance[width + 1 : -1, width + 1 : -1])
    skips.coefficients[formula.response] = float(effect)
    skips.standard_errors[formula.response] = error = float(covariance[-1, -1] ** 0.5)

    excess = likelihood.overdispersion()
    if excess > max(MAX_OVERDISPERSION, 1 + 3 * (2 / drivers) ** 0.5):
        data.notes.append(
            f"do not trust EM here: how often each driver rates varies {excess:.1f} times as much as the "
            "non-response model allows; add what explains it to --nonresponse, or use --missing drop"
        )
    if error > MAX_STANDARD_ERROR:
        data.notes.append(f"the trips say little of why ratings are missing: standard error {error:.1f}")
    return Weighted(data, skips, replace(design.fit(start), rows=int((~unrated).sum())))
