"""The terms of a mixed model: each reads a table's columns, and gives those of a design matrix.

Training builds its design matrix from these same classes, so batch and live scores cannot drift apart.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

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
        raw = floats(columns[self.column])
        with np.errstate(all="ignore"):
            values = FUNCTIONS[self.function](raw)
        if self.fill is not None:
            fill = self.fill
            for column, (mean, slope) in self.fill_from.items():
                fill = fill + slope * np.nan_to_num(floats(columns[column]) - mean)
            values = np.where(np.isnan(raw), fill, values)
        return floats(values.clip(*self.limits) if self.limits else values)

    def matrix(self, columns: Columns) -> np.ndarray:
        return self.values(columns)[:, None]


class Gap(Struct, tag=True):
    """Whether a number is missing, which can itself tell of the risk."""

    column: str

    def matrix(self, columns: Columns) -> np.ndarray:
        return np.isnan(floats(columns[self.column]))[:, None].astype(float)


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


def label(value: Any) -> str | None:
    """A value as a level's name, so that 7, 7.0 and "7" are one level however the table was typed."""
    if isinstance(value, str):
        return value or None
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    return None if value is None or value != value else str(value).removesuffix(".0")


def floats(values: Values) -> np.ndarray:
    """Values as numbers, with NaN for whatever is not a finite one."""
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        numbers = np.array([value if isinstance(value, int | float) else None for value in values], float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def columns_of(part: Basis | Levels) -> list[str]:
    if isinstance(part, Curve):
        return columns_of(part.number)
    if isinstance(part, Number):
        return [part.column, *part.fill_from]
    return [part.column] if isinstance(part, Gap) else part.columns


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
