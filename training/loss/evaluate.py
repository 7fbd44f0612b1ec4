"""Cross-validates a loss model against the same model without its random intercepts."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...models.terms import label
from ...telemetry.errors import RoadpulseError
from ..mixed.folds import out_of_fold, stratified
from ..mixed.formula import Formula, require_columns
from ..mixed.terms import Rows
from . import curves
from .fit import fit_usable, usable
from .portfolio import Portfolio
from .settings import Settings


@dataclass(frozen=True)
class Evaluation:
    """All from held-out predictions against uncapped losses. `gini` is the mean over the folds.

    `gain` also holds the lift. `double_lift` is ordered by the ratio of the two models' predictions.
    The residuals are deviance residuals, scaled to a mean square of 1.
    """

    gini: float
    gini_without_intercepts: float
    pooled_gini: float
    predicted_over_actual: float
    folds: pl.DataFrame
    deciles: pl.DataFrame
    gain: pl.DataFrame
    double_lift: pl.DataFrame
    residuals: pl.DataFrame
    qq: pl.DataFrame
    notes: list[str]


def evaluate(
    portfolio: Portfolio, formula: Formula, settings: Settings, count: int = 5, fold_by: str | None = None
) -> Evaluation:
    notes: list[str] = []
    portfolio = usable(portfolio, formula, settings, notes)
    loss, weight = portfolio.loss, portfolio.weight
    if fold_by:
        folds = _by_column(portfolio.table, fold_by, count)
    else:
        folds = stratified(loss > 0, count, settings.seed)
    mixed, power = held_out(portfolio, formula, settings, folds, notes)
    plain = mixed
    if formula.groups:
        plain, _ = held_out(portfolio, replace(formula, groups=()), settings, folds, notes)
    residuals = curves.deviance_residuals(loss, mixed, weight, power)
    residuals /= np.sqrt(np.mean(residuals**2))
    scores = pl.DataFrame(
        {
            "fold": fold,
            "gini": curves.gini(loss[test], mixed[test], weight[test]),
            "gini_without_intercepts": curves.gini(loss[test], plain[test], weight[test]),
        }
        for fold, test in ((int(fold), folds == fold) for fold in np.unique(folds))
    ).fill_nan(None)
    return Evaluation(
        *scores.drop("fold").mean().row(0),
        pooled_gini=curves.gini(loss, mixed, weight),
        predicted_over_actual=float(weight @ mixed / portfolio.amount.sum()),
        folds=scores,
        deciles=curves.deciles(mixed, weight, actual=loss, predicted=mixed),
        gain=curves.gain(loss, mixed, weight),
        double_lift=curves.deciles(mixed / plain, weight, actual=loss, mixed=mixed, plain=plain),
        residuals=curves.histogram(residuals),
        qq=curves.qq(residuals),
        notes=list(dict.fromkeys(notes)),
    )


def held_out(
    portfolio: Portfolio, formula: Formula, settings: Settings, folds: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, float]:
    """Each row's prediction by a model of the other folds, and those models' mean power."""
    powers = []

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        fit = fit_usable(portfolio.take(train), formula, settings, [])
        notes.extend(f"in a fold, {note}" for note in fit.notes)
        powers.append(getattr(fit.family, "power", None))
        return np.exp(fit.model.margin(Rows(portfolio.table[test])))

    return out_of_fold(folds, predict), float(np.mean(powers))


def _by_column(table: pl.DataFrame, name: str, count: int) -> np.ndarray:
    """Rows that share a value share a fold: an integer's remainder, or that of any other value's rank."""
    require_columns([name], table.columns)
    values = table[name]
    if not values.dtype.is_integer() or values.has_nulls():
        values = pl.Series([label(one) for one in values], dtype=pl.String).rank("dense").fill_null(0)
    folds = values.to_numpy() % max(count, 1)
    if len(np.unique(folds)) < 2:
        raise RoadpulseError(f"{name!r} puts every row in one of the {count} folds")
    return folds
