"""Prepares columns: fills gaps, pulls in outliers, bends or bins numbers, and shrinks coefficients."""

from dataclasses import replace

import numpy as np

from ...models.terms import Factor, Gap, Number, Term
from ..mixed import curves
from ..mixed.formula import Product, Variable
from ..mixed.terms import Block, Terms
from .portfolio import Portfolio
from .settings import Settings

RIDGE = "(coefficients)"
MIN_VALUES_TO_BEND = 5
MAX_TERMS_TO_BEND = 50  # a spline has seven columns, and a fit's time grows with their square
MAX_BINS = 6
IMPUTED_FROM = 5


def learn_numbers(terms: Terms, settings: Settings) -> None:
    """Give each numeric variable of the formula its fill and its limits."""
    variables = [one for term in terms.formula.terms for one in term if not terms.is_factor(one)]
    variables = [one for one in variables if one.shape != "offset"]
    raw = {one.column: Number(one.column).values(terms.rows) for one in variables}
    for variable in {(one.column, one.function): one for one in variables}.values():
        number, known = terms.number(variable), terms.varying(variable)
        low, high = np.quantile(known, [settings.clip, 1 - settings.clip], method="nearest").tolist()
        if low == high:
            low, high = float(known.min()), float(known.max())
        if settings.clip and variable.shape not in ("cyclic", "trig"):
            number = Number(number.column, number.function, (low, high))
        values = number.values(terms.rows)
        if settings.impute != "none":
            number.fill = float(np.median(known))
        if settings.impute == "regression" and len(raw) > 1:
            _regress(number, values, {name: other for name, other in raw.items() if name != number.column})
        terms.numbers[variable.column, variable.function] = number


def blocks(terms: Terms, portfolio: Portfolio, settings: Settings) -> list[Block]:
    if settings.numbers == "spline" and len(terms.formula.terms) > MAX_TERMS_TO_BEND:
        settings = replace(settings, numbers="linear")
    made = [block for term in terms.formula.terms for block in _shaped(terms, term, portfolio, settings)]
    filled = {number.column for number in terms.numbers.values() if number.fill is not None}
    for column in filter(filled.__contains__, terms.formula.columns):
        gap = Gap(column)
        if settings.method == "shrunk" and gap.matrix(terms.rows).any():
            made.append(Block(Term([gap]), [f"missing({column})"], RIDGE))
    return [_ridged(block, terms) for block in made] if settings.method == "shrunk" else made


def _regress(number: Number, values: np.ndarray, others: dict[str, np.ndarray]) -> None:
    from sklearn.linear_model import OrthogonalMatchingPursuit

    known = ~np.isnan(values)
    means, sds = (np.array([moment(x) for x in others.values()]) for moment in (np.nanmean, np.nanstd))
    inputs = np.nan_to_num((np.column_stack(list(others.values())) - means) / sds)
    fit = OrthogonalMatchingPursuit(n_nonzero_coefs=min(IMPUTED_FROM, len(others)))
    fit.fit(inputs[known], values[known])
    number.fill = float(fit.intercept_)
    lines = zip(others, means.tolist(), (fit.coef_ / sds).tolist(), strict=True)
    number.fill_from = {name: (mean, slope) for name, mean, slope in lines if slope}


def _shaped(terms: Terms, term: Product, portfolio: Portfolio, settings: Settings) -> list[Block]:
    """A term's blocks, with a number that the formula leaves plain in the shape that the settings ask for."""
    variable = term[0]
    if len(term) > 1 or variable.shape or terms.is_factor(variable):
        return terms.blocks(term)
    shaped = {one.column for other in terms.formula.terms for one in other if one.shape}
    few = len(np.unique(terms.varying(variable))) < MIN_VALUES_TO_BEND
    if settings.numbers == "linear" or variable.column in shaped or few:
        return terms.blocks(term)
    if settings.numbers == "bins":
        return _tree_bins(terms, variable, portfolio) or terms.blocks(term)
    line = terms.blocks(term) if settings.numbers == "spline" else []
    return line + terms.blocks((replace(variable, shape=settings.numbers),))


def _tree_bins(terms: Terms, variable: Variable, portfolio: Portfolio) -> list[Block]:
    from sklearn.tree import DecisionTreeRegressor

    number = terms.number(variable)
    tree = DecisionTreeRegressor(criterion="poisson", max_leaf_nodes=MAX_BINS, min_weight_fraction_leaf=0.05)
    nodes = tree.fit(number.matrix(terms.rows), portfolio.loss, portfolio.weight).tree_
    edges = np.sort(nodes.threshold[nodes.feature == 0])
    names = [f"{variable}>={edge:.7g}" for edge in edges]
    return [Block(Term([curves.steps(number, edges)]), names)] if names else []


def _ridged(block: Block, terms: Terms) -> Block:
    """All plain effects share a variance: a factor's per level, a number's per two standard deviations."""
    if block.variance:
        return block
    match block.term.bases:
        case [Factor(first=1)]:
            loadings = np.diff(np.eye(len(block.names) + 1), axis=0).cumsum(0) / np.sqrt(2)
        case bases if all(isinstance(basis, Factor) for basis in bases):
            loadings = None
        case _:
            values = block.term.matrix(terms.rows)
            flags = ((values == 0) | (values == 1)).all(0) | (np.ptp(values, axis=0) == 0)
            loadings = np.diag(1 / np.where(flags, 1, 2 * values.std(0)))
    return replace(block, variance=RIDGE, loadings=loadings)
