"""Six models of a rating, which show what drivers' intercepts and the time of day each add."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...models.terms import Curve
from ...telemetry.errors import RoadpulseError
from ..mixed.design import Fit
from ..mixed.folds import stratified
from ..mixed.formula import Formula, Variable
from .fit import Ratings, cross_validated_auc, fit_rating


@dataclass(frozen=True)
class Comparison:
    """Tables: a row a model; each model's log-odds by hour about its mean; the fourth model's intercepts."""

    models: pl.DataFrame
    time_of_day: pl.DataFrame
    intercepts: pl.DataFrame


def six_models(formula: Formula, hour: str, length: str) -> dict[str, Formula]:
    if not formula.groups:
        raise RoadpulseError("the formula needs a random intercept, such as (1|driver_id)")
    terms = tuple(term for term in formula.terms if all(one.column != hour for one in term))
    lengths = [term[0] for term in terms if len(term) == 1 and term[0].column == length]
    if not lengths:
        raise RoadpulseError(f"the formula has no term in {length!r}: name the trip's length with --length")
    line = replace(lengths[0], shape="", size=None)
    bent = replace(line, shape="spline")
    terms = tuple((line,) if term == (lengths[0],) else term for term in terms)
    cyclic = replace(formula, terms=(*terms, (Variable(hour, shape="cyclic"),)))
    return {
        "1 logistic": Formula(formula.response, terms),
        "2 with intercepts": replace(formula, terms=terms),
        "3 with harmonics of time": replace(formula, terms=(*terms, (Variable(hour, shape="trig"),))),
        "4 with a cyclic spline of time": cyclic,
        "5 with a spline of length too": replace(cyclic, terms=(*cyclic.terms, (bent,))),
        "6 as 4, without intercepts": replace(cyclic, groups=()),
    }


def compare(ratings: Ratings, formulas: dict[str, Formula], folds: int = 10, seed: int = 0) -> Comparison:
    """Every model sees the same rated trips and the same folds."""
    rated = ratings.rated()
    split = stratified(rated.y == 1, folds, seed)
    fits = {name: fit_rating(rated, formula) for name, formula in formulas.items()}
    models = [
        {
            "model": name,
            "log_likelihood": fit.log_likelihood,
            "aic": fit.aic,
            "auc": cross_validated_auc(rated, formulas[name], split),
            "formula": fit.model.formula,
        }
        for name, fit in fits.items()
    ]
    hours = np.arange(0, 24, 0.25)
    effects = {name: effect for name, fit in fits.items() if (effect := by_hour(fit, hours)) is not None}
    fourth = list(fits.values())[3]
    return Comparison(pl.DataFrame(models), pl.DataFrame({"hour": hours} | effects), fourth.intercepts())


def by_hour(fit: Fit, hours: np.ndarray) -> np.ndarray | None:
    for term in fit.model.terms:
        match term.bases:
            case [Curve(number, between="cycle")]:
                return term.matrix({number.column: hours}) @ term.coefficients
    return None
