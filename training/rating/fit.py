"""Fits the logistic mixed model of a negative rating."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ...models.terms import label
from ...telemetry.errors import RoadpulseError
from ..mixed.design import MAX_ITERATIONS, Design, Fit
from ..mixed.families import Binomial
from ..mixed.folds import out_of_fold
from ..mixed.formula import Formula, parse, require_columns
from ..mixed.terms import Rows, Terms, complete
from ..mixed.trips import OUTPUTS, READINGS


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
        require_columns([name, *(column for one in formulas for column in one.columns)], table.columns)
        table = table[complete(table, [term for one in formulas for term in one.terms], notes)]
        values = [label(one) for one in table[name]]
        levels = sorted(set(filter(None, values)))
        if len(levels) != 2:
            shown = f"{len(levels)}: {', '.join(levels[:6])}" if levels else "none"
            raise RoadpulseError(f"the rating {name!r} must take two values, but takes {shown}")
        named = [
            level for level in levels if level.lower() in ([event.lower()] if event else ["negative", "bad"])
        ]
        if event and not named:
            raise RoadpulseError(f"{name!r} is never {event!r}, only {' or '.join(levels)}")
        event = (named or levels)[-1]
        return cls(
            table, np.array([np.nan if value is None else value == event for value in values], float), event
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, table=self.table[rows], y=self.y[rows])

    def rated(self) -> Self:
        return self.take(np.flatnonzero(~np.isnan(self.y)))


def rating_formula(text: str | None, table: pl.DataFrame) -> Formula:
    """By default: length, each weather reading that varies and that most trips have, hour and driver."""
    if text is None:
        if "negative" not in table:
            raise RoadpulseError(
                "the table has no column 'negative': give ratings with --feedback, or a --formula"
            )
        optional = {f"weather_{name}": f"weather_{name}" for name in READINGS} | {
            "local_hour": "cyclic(local_hour)"
        }
        terms = [
            term
            for name, term in optional.items()
            if name in table
            and table[name].null_count() < 0.2 * len(table)
            and table[name].drop_nulls().n_unique() > 1
        ]
        text = " + ".join(["negative ~ log(distance_m)", *terms, "(1|driver_id)"])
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
