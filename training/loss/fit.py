"""Fits a Tweedie mixed model. All preparation is learned here, so a fold's test rows never reach it."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from ...models.terms import Factor
from ...telemetry.errors import RoadpulseError
from ..mixed.design import Design, Fit
from ..mixed.families import Tweedie
from ..mixed.formula import Formula, Product
from ..mixed.shrink import Solution
from ..mixed.terms import Rows, Terms, complete
from . import features, selection
from .portfolio import Portfolio
from .settings import Settings

MIN_CLAIMS = 3
MIN_SD = 0.01


def fit_loss(portfolio: Portfolio, formula: Formula, settings: Settings) -> Fit:
    notes: list[str] = []
    return fit_usable(usable(portfolio, formula, settings, notes), formula, settings, notes)


def fit_usable(portfolio: Portfolio, formula: Formula, settings: Settings, notes: list[str]) -> Fit:
    """Fit `usable` rows, or a fold of them, in which a rare column may well be constant."""
    if (claims := np.count_nonzero(portfolio.loss)) < MIN_CLAIMS:
        raise RoadpulseError(f"{formula.response!r} is above 0 in {claims} rows: too few claims to fit")
    rng = np.random.default_rng(settings.seed)
    sample = portfolio.capped(settings.cap).downsampled(settings.downsample, rng)
    terms = _selected(sample, formula, settings, notes)
    if settings.jitter:
        blurred = {column for column, _ in terms.numbers} - {one for group in formula.groups for one in group}
        blurred -= {one.column for term in formula.terms for one in term if one.shape in ("factor", "offset")}
        sample = sample.jittered(sorted(blurred), settings.jitter, rng)
        terms = replace(terms, rows=Rows(sample.table))
    design, solution = _supported(terms, sample, settings, notes)
    fit = design.fit(solution)

    if settings.method == "shrunk" or settings.cap < 1 or settings.downsample < 1:
        # Spreads what was capped over all rows. A Tweedie fit does not reproduce the total by itself either.
        whole = settings.downsample == 1 and not settings.jitter
        margin = solution.margin(design.matrix) if whole else fit.model.margin(Rows(portfolio.table))
        fit.model.intercept += float(np.log(portfolio.amount.sum() / (portfolio.weight @ np.exp(margin))))
        fit.coefficients["(Intercept)"] = fit.model.intercept
    if fit.curve_sd.get(features.RIDGE, 1) < MIN_SD:
        notes.append("the fixed terms explain no more than chance, so they are shrunk to about 0")
    fit.model.exposure = portfolio.exposure
    fit.random_sd = {":".join(group): 0.0 for group in formula.groups} | fit.random_sd
    return replace(fit, rows=len(portfolio.loss), notes=notes + _claimless(design, sample))


def usable(portfolio: Portfolio, formula: Formula, settings: Settings, notes: list[str]) -> Portfolio:
    """The rows that a fit can use: those with every number that is not imputed."""
    needed = [term for term in formula.terms if settings.impute == "none" or term[0].shape == "offset"]
    portfolio = portfolio.take(complete(portfolio.table, needed, notes))
    terms = Terms(Rows(portfolio.table), formula)
    for term in formula.terms:
        terms.blocks(term)  # refuses a term that the whole table cannot support
    return portfolio


def _selected(sample: Portfolio, formula: Formula, settings: Settings, notes: list[str]) -> Terms:
    terms = Terms(Rows(sample.table), formula)

    def keep(kept: list[Product], why: str) -> None:
        if dropped := [":".join(map(str, term)) for term in terms.formula.terms if term not in kept]:
            notes.append(f"dropped {why}: {', '.join(dropped)}")
        terms.formula = replace(terms.formula, terms=tuple(kept))

    constant = {name for name in formula.columns if sample.table[name].drop_nulls().n_unique() < 2}
    flat = {one for term in formula.terms for one in term if one.column in constant and one.shape != "offset"}
    keep([term for term in formula.terms if flat.isdisjoint(term)], "as constant in the sample")
    features.learn_numbers(terms, settings)
    if settings.redundant < 1:
        keep(selection.without_redundant(terms, settings.redundant), "as redundant")
    if settings.select == "stepwise" and len(terms.formula.terms) > len(terms.offsets):
        keep(selection.stepwise(terms, sample, settings.power or 1.5), "by stepwise selection")
    if settings.select == "tree" and len(terms.formula.terms) > len(terms.offsets):
        keep(selection.by_trees(terms, sample, settings.seed), "by tree selection")
    return terms


def _supported(
    terms: Terms, sample: Portfolio, settings: Settings, notes: list[str]
) -> tuple[Design, Solution]:
    """Fit, and fit again without the groups whose intercepts would only add noise."""
    design = Design(terms, features.blocks(terms, sample, settings))
    solution = _solve(design, Tweedie(sample.loss, sample.weight, settings.power or 1.5), settings)
    if settings.method == "ml" or not (weak := selection.unsupported(design, solution)):
        return design, solution
    notes += [f"{':'.join(group)} differs no more than by chance, so its intercepts are 0" for group in weak]
    groups = tuple(group for group in terms.formula.groups if group not in weak)
    return _supported(replace(terms, formula=replace(terms.formula, groups=groups)), sample, settings, notes)


def _solve(design: Design, family: Tweedie, settings: Settings) -> Solution:
    if settings.method == "ml":
        estimates = ("dispersion",) if settings.power else ("dispersion", "power")
        return design.maximum_likelihood(replace(family, estimates=estimates), settings.max_iterations)
    solution = design.quasi_likelihood(family, settings.max_iterations)
    if settings.power:
        return solution
    margin = solution.margin(design.matrix)
    free = replace(family.tuned(margin), estimates=("dispersion", "power"))

    def loss(values: np.ndarray) -> float:
        moved = free.moved(values)
        return -(moved.at(margin).value + moved.constant) / int(np.count_nonzero(family.y))

    start = np.array(free.free())
    power = minimize(loss, start[:, 0], bounds=start[:, 1:]).x[1]
    return design.quasi_likelihood(replace(family, power=float(power)), settings.max_iterations)


def _claimless(design: Design, sample: Portfolio) -> list[str]:
    """A note of the levels that would have an infinite coefficient, were they not shrunk."""
    claims, names = Rows(sample.table.filter(sample.loss > 0)), []
    for block in design.blocks:
        match block.term.bases:
            case [Factor(columns, levels) as factor]:
                seen = set(factor.codes(claims).tolist())
                names += [f"{columns[0]}{level}" for code, (level,) in enumerate(levels) if code not in seen]
    if not names:
        return []
    return [f"separation: no claims in {', '.join(names)}; only shrinkage gives such a level a price"]
