"""Fits the logistic mixed model of a negative rating."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ...models.terms import label
from ...models.weather import READINGS
from ...replay.finding import plain
from ...telemetry.errors import RoadpulseError
from ..mixed.design import MAX_ITERATIONS, Design, Fit
from ..mixed.families import Binomial
from ..mixed.folds import out_of_fold
from ..mixed.formula import Formula, parse, require_columns
from ..mixed.spelling import respelled
from ..mixed.terms import Rows, Terms, complete
from ..mixed.trips import OUTPUTS

_NEGATIVE = ("negative", "neg", "bad", "poor", "down", "thumbsdown", "dislike", "unhappy", "dissatisfied")
_POSITIVE = ("positive", "pos", "good", "great", "ok", "fine", "up", "thumbsup", "like", "happy", "satisfied")


@dataclass(frozen=True)
class Ratings:
    """`y` is 1 where the response is `event`, 0 where it is the other value, and NaN where it is missing."""

    table: pl.DataFrame
    y: np.ndarray
    event: str

    @classmethod
    def checked(
        cls, table: pl.DataFrame, formulas: list[Formula], event: str | None, notes: list[str]
    ) -> Self:
        """The rows with every number that the formulas need."""
        name = formulas[0].response
        columns = [name, *(column for one in formulas for column in one.columns)]
        require_columns(columns, table.columns)
        table = respelled(table, columns, notes)
        table = table[complete(table, [term for one in formulas for term in one.terms], notes)]
        values = [label(one) for one in table[name]]
        event = _event(name, sorted(set(filter(None, values))), event)
        y = np.array([np.nan if value is None else value == event for value in values], float)
        return cls(table, y, event)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, table=self.table[rows], y=self.y[rows])

    def rated(self) -> Self:
        return self.take(np.flatnonzero(~np.isnan(self.y)))


def _event(name: str, levels: list[str], asked: str | None) -> str:
    """The level asked for; else the one whose words make it the negative one; else the later, as in R."""
    if len(levels) != 2:
        shown = f"{len(levels)}: {', '.join(levels[:6])}" if levels else "none"
        raise RoadpulseError(f"the rating {name!r} must take two values, but takes {shown}")
    if not asked:
        return max(levels, key=lambda one: (plain(one) in _NEGATIVE, plain(one) not in _POSITIVE, one))
    if not (named := [level for level in levels if level.lower() == asked.lower()]):
        raise RoadpulseError(f"{name!r} is never {asked!r}, only {' or '.join(levels)}")
    return named[-1]


def rating_formula(text: str | None, table: pl.DataFrame) -> Formula:
    """By default: length, each weather reading that varies and that most trips have, hour and driver."""

    def usable(name: str) -> bool:
        known = table.get_column(name, default=pl.Series()).drop_nulls()
        return len(known) > 0.8 * len(table) and known.n_unique() > 1

    if text is None:
        if "negative" not in table:
            raise RoadpulseError("the table has no column 'negative': give --feedback, or a --formula")
        weather = filter(usable, (f"weather_{name}" for name in READINGS))
        hour = ["cyclic(local_hour)"] if usable("local_hour") else []
        text = " + ".join(["negative ~ log(distance_m)", *weather, *hour, "(1|driver_id)"])
    return parse(text, table.columns, OUTPUTS)


def fit_rating(ratings: Ratings, formula: Formula, iterations: int = MAX_ITERATIONS) -> Fit:
    """Maximum likelihood on the rated trips."""
    rated = ratings.rated()
    design = Design.as_written(Terms(Rows(rated.table), formula))
    fit = design.fit(design.maximum_likelihood(Binomial(rated.y), iterations))
    if unrated := len(ratings.y) - len(rated.y):
        fit.notes.append(f"left out {unrated} unrated trips; --missing em uses them")
    return fit


def cross_validated_auc(rated: Ratings, formula: Formula, folds: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score

    def margins(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return fit_rating(rated.take(train), formula).model.margin(Rows(rated.table[test]))

    return float(roc_auc_score(rated.y, out_of_fold(folds, margins)))
