"""Scores the `rating` and `loss` artifacts: a sum of terms and random intercepts, under a logit or log link.

Training builds its design matrix from these same classes, so batch and live scores cannot drift apart.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from ..telemetry.errors import ArtifactError
from .artifact import Artifact

Values = Sequence[Any] | np.ndarray
Columns = Mapping[str, Values]
Positive = Annotated[float, Meta(gt=0)]

FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "": np.positive,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "square": np.square,
}
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


class Number(Struct, tag=True, omit_defaults=True):
    """A numeric column under a function. A gap is NaN, or `fill` plus a regression on other columns."""

    column: str
    function: str = ""
    limits: tuple[float, float] | None = None
    fill: float | None = None
    fill_from: dict[str, tuple[float, float]] = {}  # column: its mean and slope

    def __post_init__(self) -> None:
        _require(self.function in FUNCTIONS, f"unknown function {self.function!r}")

    def values(self, columns: Columns) -> np.ndarray:
        raw = _floats(columns[self.column])
        with np.errstate(all="ignore"):
            values = FUNCTIONS[self.function](raw)
        if self.fill is not None:
            fill = self.fill
            for column, (mean, slope) in self.fill_from.items():
                fill = fill + slope * np.nan_to_num(_floats(columns[column]) - mean)
            values = np.where(np.isnan(raw), fill, values)
        return _floats(values.clip(*self.limits) if self.limits else values)

    def matrix(self, columns: Columns) -> np.ndarray:
        return self.values(columns)[:, None]


class Gap(Struct, tag=True):
    """Whether a number is missing, which can itself tell of the risk."""

    column: str

    def matrix(self, columns: Columns) -> np.ndarray:
        return np.isnan(_floats(columns[self.column]))[:, None].astype(float)


class Curve(Struct, tag=True, dict=True):
    """Functions of a number (splines, harmonics, bins), tabulated at `knots` and flat beyond them."""

    number: Number
    knots: Annotated[list[float], Meta(min_length=2)]
    table: list[list[float]]
    between: Literal["lines", "cycle", "steps"] = "lines"

    def __post_init__(self) -> None:
        _require(self.knots == sorted(set(self.knots)), "a curve's knots must rise")
        _require(self._table.shape[0] == len(self.knots), "a curve needs a row for each knot")

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array(self.table)

    def matrix(self, columns: Columns) -> np.ndarray:
        values, last = self.number.values(columns), len(self.knots) - 1
        if self.between == "cycle":
            values = values % self.knots[-1]
        place = np.interp(values, self.knots, np.arange(last + 1))
        if self.between == "steps":
            place = np.floor(place)
        row = np.fmin(place, last - 1).astype(int)
        part = (place - row)[:, None]
        return (1 - part) * self._table[row] + part * self._table[row + 1]


class Levels(Struct, dict=True):
    """The distinct values of a column, or the combinations of several."""

    columns: Annotated[list[str], Meta(min_length=1)]
    levels: list[tuple[str, ...]]

    @cached_property
    def _places(self) -> dict[tuple[str | None, ...], int]:
        return {level: place for place, level in enumerate(self.levels)}

    def codes(self, columns: Columns) -> np.ndarray:
        """Each row's place among the levels; -1 if its level is missing or was never seen."""
        keys = list(zip(*(columns[column] for column in self.columns), strict=True))
        places = {key: self._places.get(tuple(map(label, key)), -1) for key in set(keys)}
        return np.fromiter(map(places.__getitem__, keys), int, len(keys))


class Factor(Levels, tag=True):
    """A column for each level from `first` on. An unknown level is the mix of levels seen in training."""

    shares: list[float]
    first: Literal[0, 1] = 1

    def __post_init__(self) -> None:
        _require(len(self.shares) == len(self.levels), "a factor needs a share for each level")

    def matrix(self, columns: Columns) -> np.ndarray:
        codes = self.codes(columns)[:, None]
        return np.where(codes < 0, self.shares, codes == np.arange(len(self.levels)))[:, self.first :]


class Intercepts(Levels):
    """A random intercept for each level, and how precisely it is known."""

    sd: Annotated[float, Meta(ge=1e-9, le=1e3)]
    effects: list[float]
    precisions: list[Positive]

    def __post_init__(self) -> None:
        _require(len(self.levels) == len(self.effects) == len(self.precisions), "one intercept a level")

    @cached_property
    def lookup(self) -> np.ndarray:
        """Effect and precision by code; the last column, for -1, is the population's."""
        return np.array([[*self.effects, 0.0], [*self.precisions, self.sd**-2]])


Basis = Number | Gap | Curve | Factor


class Term(Struct):
    """A main effect, or the interaction of several bases."""

    bases: Annotated[list[Basis], Meta(min_length=1)]
    coefficients: list[float] = []

    def matrix(self, columns: Columns) -> np.ndarray:
        product, *others = (basis.matrix(columns) for basis in self.bases)
        for other in others:
            product = np.hstack([product * column[:, None] for column in other.T])
        return product


class Mixed(Struct):
    """An artifact's `params`."""

    link: Literal["logit", "log"]
    intercept: float
    terms: list[Term]
    groups: list[Intercepts]
    formula: str = ""
    exposure: str | None = None

    @property
    def columns(self) -> list[str]:
        bases = [basis for term in self.terms for basis in term.bases]
        return list(dict.fromkeys(name for part in (*bases, *self.groups) for name in _reads(part)))

    def margin(self, columns: Columns) -> np.ndarray:
        """The linear predictor."""
        margin = np.full(_rows(columns), self.intercept)
        for term in self.terms:
            margin += term.matrix(columns) @ term.coefficients
        for group in self.groups:
            margin += group.lookup[0, group.codes(columns)]
        return margin


class MixedModel:
    """A checked artifact, ready to score.

    `exposure` names the column that weighted a loss model: its predictions are per unit of that column.
    """

    def __init__(self, artifact: Artifact) -> None:
        self._model = model = artifact.params_as(Mixed)
        self.version, self.columns, self.exposure = artifact.version, model.columns, model.exposure
        if {"rating": "logit", "loss": "log"}.get(artifact.name, model.link) != model.link:
            raise ArtifactError(f"model {artifact.name!r} cannot have a {model.link} link")
        no_rows = {column: [] for column in self.columns}
        for term in model.terms:
            width = math.prod(basis.matrix(no_rows).shape[1] for basis in term.bases)
            if not 0 < width == len(term.coefficients):
                raise ArtifactError(f"model {artifact.name!r}: a term has the wrong number of coefficients")
        self._drivers = next((group for group in model.groups if group.columns == ["driver_id"]), None)

    def predict(self, columns: Columns, offset: np.ndarray | float = 0.0) -> np.ndarray:
        """A probability or a cost for each row; NaN where a column is absent, or a needed number is."""
        if not all(column in columns for column in self.columns):
            return np.full(_rows(columns), np.nan)
        with np.errstate(all="ignore"):
            margin = _floats(self._model.margin(columns) + offset)
            return _floats(np.exp(margin)) if self._model.link == "log" else 1 / (1 + np.exp(-margin))

    def update(
        self, trip: Mapping[str, Any], negative: bool, shift: float = 0.0, precision: float = 0.0
    ) -> tuple[float, float]:
        """Fold one rating of a flattened trip into its driver's `(shift, precision)`; return the new pair.

        The pair is what ratings have added to this version's intercept and to its precision: it starts at
        (0, 0), and `shift` is the `offset` for `predict`. The update matches the posterior's two moments.
        """
        row = {column: [trip[column]] for column in self.columns if column in trip}
        if self._drivers is None or trip.get("driver_id") is None or len(row) < len(self.columns):
            return shift, precision
        prior = float(self._drivers.lookup[1, self._drivers.codes(row)[0]])
        shifts = shift + _NODES / math.sqrt(prior + precision)
        margins = self._model.margin(row) + shifts
        if not np.isfinite(margins).all():
            return shift, precision
        surprise = np.logaddexp(0, -margins if negative else margins)
        weights = _NODE_WEIGHTS * np.exp(surprise.min() - surprise)
        mean = float(np.average(shifts, weights=weights))
        variance = float(np.average((shifts - mean) ** 2, weights=weights))
        return mean, max(1 / variance - prior, precision)


def label(value: Any) -> str | None:
    """A value as a level's name, so that 7, 7.0 and "7" are one level however the table was typed."""
    if isinstance(value, str):
        return value or None
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    return None if value is None or value != value else str(value).removesuffix(".0")


def _floats(values: Values) -> np.ndarray:
    """Values as numbers, with NaN for whatever is not a finite one."""
    try:
        floats = np.asarray(values, float)
    except (TypeError, ValueError):
        floats = np.array([value if isinstance(value, int | float) else None for value in values], float)
    return np.where(np.isfinite(floats), floats, np.nan)


def _reads(part: Basis | Levels) -> list[str]:
    if isinstance(part, Curve):
        return _reads(part.number)
    if isinstance(part, Number):
        return [part.column, *part.fill_from]
    return [part.column] if isinstance(part, Gap) else part.columns


def _rows(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
