"""Chooses which of a formula's terms to keep."""

import numpy as np
from scipy import linalg

from ..mixed.design import Design
from ..mixed.families import Tweedie
from ..mixed.formula import Product
from ..mixed.shrink import Solution
from ..mixed.terms import Rows, Terms
from .portfolio import Portfolio

SAMPLE_ROWS = 20_000
MIN_EVIDENCE = 2.706  # the 5% point for a variance, whose null is at its boundary


def without_redundant(terms: Terms, limit: float) -> list[Product]:
    """Drop each plain term of which an earlier one explains nearly all.

    The association is the root mean square of canonical correlations: Pearson's r for two numbers, the
    correlation ratio for a number and a factor, and Cramér's V for a factor and a finer one.
    """
    spans = _spans(terms, Rows(terms.rows.table.gather_every(1 + terms.rows.table.height // SAMPLE_ROWS)))
    kept: list[np.ndarray] = []
    dropped = set()
    for term, span in spans.items():
        plain = len(term) == 1 and not term[0].shape and _is_free(term, terms.formula.terms)
        if plain and any(((other.T @ span) ** 2).sum() > limit**2 * span.shape[1] for other in kept):
            dropped.add(term)
        else:
            kept.append(span)
    return [term for term in terms.formula.terms if term not in dropped]


def stepwise(terms: Terms, portfolio: Portfolio, power: float) -> list[Product]:
    """Add and drop terms while that lowers the quasi-likelihood's BIC, counting claims, to second order.

    Every subset's score statistic comes from one information matrix, so no model is refitted.
    """
    spans = _spans(terms, terms.rows)
    null = Tweedie(portfolio.loss, portfolio.weight, power)
    margin = np.full(len(null.y), null.start())
    family = null.tuned(margin)
    information = family.weight * np.exp((2 - power) * margin) / family.dispersion
    columns = np.hstack(list(spans.values()))
    columns -= np.average(columns, 0, information)
    gram, score = (columns.T * information) @ columns, family.at(margin).score @ columns
    gram += 1e-9 * np.diag(gram.diagonal())
    owners = np.repeat(np.arange(len(spans)), [span.shape[1] for span in spans.values()])

    claims = np.count_nonzero(family.y)

    def gain(chosen: set[int]) -> float:
        at = np.flatnonzero(np.isin(owners, list(chosen)))
        return float(score[at] @ np.linalg.solve(gram[np.ix_(at, at)], score[at])) - np.log(claims) * len(at)

    chosen: set[int] = set()
    while gain(best := max((chosen ^ {one} for one in range(len(spans))), key=gain)) > gain(chosen):
        chosen = best
    return _with_margins(terms, [term for place, term in enumerate(spans) if place in chosen], spans)


def by_trees(terms: Terms, portfolio: Portfolio, seed: int) -> list[Product]:
    """Keep the terms that a forest of shallow trees uses more than it uses their shuffled copies."""
    from sklearn.ensemble import ExtraTreesRegressor

    spans = _columns(terms, terms.rows)
    columns = np.hstack(list(spans.values()), dtype=np.float32)
    shadows = np.random.default_rng(seed).permutation(columns)
    forest = ExtraTreesRegressor(
        60, max_depth=4, max_features=0.3, min_weight_fraction_leaf=0.02, random_state=seed
    )
    used = forest.fit(np.hstack([columns, shadows]), portfolio.loss, portfolio.weight).feature_importances_
    owners = np.repeat(np.arange(len(spans)), [span.shape[1] for span in spans.values()])
    real, shadow = (np.bincount(owners, half) for half in np.split(used, 2))
    bar = np.maximum(shadow, 2 * shadow.mean())
    return _with_margins(terms, [term for term, keep in zip(spans, real > bar, strict=True) if keep], spans)


def unsupported(design: Design, solution: Solution) -> list[tuple[str, ...]]:
    """The groups whose levels differ no more than chance would have them, by a likelihood-ratio test."""
    matrix, weak = design.matrix, []
    information = matrix.indicators @ solution.family.at(solution.margin(matrix)).curvature
    sds, width = solution.sds[len(design.curves) :], matrix.dense.shape[1]
    for group, sd, at in zip(design.groups, sds, matrix.places, strict=True):
        sharpening = 1 + sd**2 * information[at.start - width : at.stop - width]
        if ((solution.coefficients[at] / sd) ** 2 * sharpening - np.log(sharpening)).sum() < MIN_EVIDENCE:
            weak.append(tuple(group.columns))
    return weak


def _columns(terms: Terms, rows: Rows) -> dict[Product, np.ndarray]:
    made = {term: terms.blocks(term) for term in terms.formula.terms}
    return {
        term: np.hstack([one.term.matrix(rows) for one in blocks]) for term, blocks in made.items() if blocks
    }


def _spans(terms: Terms, rows: Rows) -> dict[Product, np.ndarray]:
    """An orthonormal basis of each term's centred columns."""
    columns = _columns(terms, rows)
    parts = {term: linalg.svd(x - x.mean(0), full_matrices=False) for term, x in columns.items()}
    return {term: u[:, s > 1e-9 * s[0]] for term, (u, s, _) in parts.items() if s[0] > 0}


def _is_free(term: Product, others: tuple[Product, ...] | list[Product]) -> bool:
    return not any(set(term) < set(other) for other in others)


def _with_margins(terms: Terms, chosen: list[Product], judged: dict[Product, np.ndarray]) -> list[Product]:
    """The chosen terms, the main effects of chosen interactions, and offsets."""
    return [
        term
        for term in terms.formula.terms
        if term in chosen or term not in judged or not _is_free(term, chosen)
    ]
