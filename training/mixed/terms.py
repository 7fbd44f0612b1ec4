"""Learns from a table what a formula's terms are: their levels, knots and R's names for their columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from ...models.terms import Basis, Factor, Levels, Number, Term, Values, label
from ...telemetry.errors import RoadpulseError
from . import curves
from .formula import Formula, Product, Variable

MAX_FACTOR_LEVELS = 300


@dataclass(frozen=True)
class Block:
    """A term's columns. Blocks that name one `variance` are shrunk together; the others not at all.

    `loadings` turn the independent effects that are shrunk into the term's coefficients.
    """

    term: Term
    names: list[str]
    variance: str | None = None
    loadings: np.ndarray | None = None


class Rows(dict[str, Values]):
    """A table as the columns that models read, each converted when first needed."""

    def __init__(self, table: pl.DataFrame) -> None:
        super().__init__({"": range(table.height)})
        self.table = table

    def __missing__(self, name: str) -> Values:
        column = self.table[name]
        plain = column.dtype.is_float() or (column.dtype.is_integer() and not column.has_nulls())
        return self.setdefault(name, column.to_numpy() if plain else column.to_list())


@dataclass
class Terms:
    """`numbers` replaces the plain reading of a column, by one that fills gaps or has limits."""

    rows: Rows
    formula: Formula
    numbers: dict[tuple[str, str], Number] = field(default_factory=dict)

    @cached_property
    def offsets(self) -> list[Term]:
        offsets = [term[0] for term in self.formula.terms if len(term) == 1 and term[0].shape == "offset"]
        return [Term([self.number(variable)], [1.0]) for variable in offsets]

    def blocks(self, term: Product) -> list[Block]:
        match term:
            case [Variable(shape="offset")]:
                return []
            case [Variable(shape="cyclic") as hour]:
                self.varying(hour)
                return [smooth(curves.cyclic_spline(self.number(hour)), str(hour))]
            case [Variable(column, function, "spline") as variable]:
                line, values = (Variable(column, function),), self.varying(variable)
                if len(np.unique(values)) < 3:
                    raise RoadpulseError(f"{variable} needs at least three distinct values")
                bends = smooth(curves.spline(self.number(variable), values), str(variable))
                return [*([] if line in self.formula.terms else self.blocks(line)), bends]
        bases, names = zip(*(self._basis(variable, term) for variable in term), strict=True)
        return [Block(Term(list(bases)), [":".join(parts[::-1]) for parts in product(*names[::-1])])]

    def is_factor(self, variable: Variable) -> bool:
        text = not self.rows.table[variable.column].dtype.is_numeric()
        return variable.shape == "factor" or (text and variable == Variable(variable.column))

    def number(self, variable: Variable) -> Number:
        key = variable.column, variable.function
        if key not in self.numbers:
            numeric(self.rows.table, variable.column)
            raw, values = Number(variable.column).values(self.rows), Number(*key).values(self.rows)
            if (undefined := np.isnan(values) & ~np.isnan(raw)).any():
                raise RoadpulseError(
                    f"{Variable(*key)} is undefined in {undefined.sum()} rows, as for {raw[undefined][0]:g}"
                )
            self.numbers[key] = Number(*key)
        return self.numbers[key]

    def varying(self, variable: Variable) -> np.ndarray:
        values = self.number(variable).values(self.rows)
        values = values[~np.isnan(values)]
        if not len(values) or values.min() == values.max():
            state = f"is {values[0]:g} in every row" if len(values) else "is empty"
            number = Variable(variable.column, variable.function)
            raise RoadpulseError(f"{number} {state}: drop it from the formula")
        return values

    def levels(self, *columns: str) -> tuple[Levels, np.ndarray]:
        """The levels in R's order, and each one's share of the rows."""
        if nested := [name for name in columns if self.rows.table[name].dtype.is_nested()]:
            raise RoadpulseError(f"{nested[0]!r} holds lists, not levels")
        counts = self.rows.table.group_by(*columns).len("").sort(*columns)
        keys = zip(*(map(label, counts[column]) for column in columns), strict=True)
        found = {tuple(map(str, key)): count for key, count in zip(keys, counts[""], strict=True) if all(key)}
        if len(found) < 2:
            state = f"a single level, {':'.join(next(iter(found)))!r}" if found else "no values"
            raise RoadpulseError(f"{':'.join(columns)!r} has {state}: drop it from the formula")
        return Levels(list(columns), list(found)), np.array(list(found.values())) / sum(found.values())

    def _basis(self, variable: Variable, term: Product) -> tuple[Basis, list[str]]:
        if self.is_factor(variable):
            return self._factor(variable, term)
        number, values = self.number(variable), self.varying(variable)
        match variable.shape:
            case "":
                return number, [str(variable)]
            case "boxcox":
                return curves.box_cox(number, values), [str(variable)]
            case "trig":
                count = variable.size or 2
                names = [f"{variable}{wave}{k + 1}" for k in range(count) for wave in ("sin", "cos")]
                return curves.harmonics(number, count), names
            case "bins":
                edges = curves.quantiles(values, (variable.size or 5) + 1)[1:]
                edges = edges[: max(len(edges) - 1, 1)]
                return curves.steps(number, edges), [f"{variable}>={edge:.10g}" for edge in edges]
        raise RoadpulseError(f"{variable} cannot be part of an interaction")

    def _factor(self, variable: Variable, term: Product) -> tuple[Factor, list[str]]:
        found, shares = self.levels(variable.column)
        if len(shares) > MAX_FACTOR_LEVELS:
            raise RoadpulseError(f"{variable} has {len(shares)} levels: write it as (1|{variable.column})")
        # R's rule: the first level is left out if the formula has the term without this factor.
        rest = set(term) - {variable}
        first = 1 if not rest or any(rest == set(other) for other in self.formula.terms) else 0
        names = [f"{variable}{level}" for (level,) in found.levels[first:]]
        return Factor(found.columns, found.levels, shares.tolist(), first), names


def smooth(curve: curves.Curve, name: str) -> Block:
    """A curve whose coefficients have a variance of their own, which so decides how much it bends."""
    return Block(Term([curve]), [name] * len(curve.table[0]), name)


def numeric(table: pl.DataFrame, name: str) -> np.ndarray:
    """A column as floats, with NaN where it is empty."""
    column = table[name]
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null) or column.is_null().all()):
        text = column.drop_nulls()
        if column.dtype == pl.String and text.cast(pl.Float64, strict=False).has_nulls():
            text = text.filter(text.cast(pl.Float64, strict=False).is_null())
        raise RoadpulseError(f"{name!r} must hold numbers, but holds the text {str(text[0])!r}")
    return column.cast(pl.Float64).to_numpy()


def complete(table: pl.DataFrame, needed: Sequence[Product], notes: list[str]) -> np.ndarray:
    """The rows that have every number of these terms."""
    terms, keep, lacking = Terms(Rows(table), Formula("", ())), np.ones(table.height, bool), {}
    for variable in dict.fromkeys(variable for term in needed for variable in term):
        if not terms.is_factor(variable):
            gaps = np.isnan(terms.number(variable).values(terms.rows))
            if gaps.any():
                keep, lacking[variable.column] = keep & ~gaps, True
    if lacking and not keep.any():
        raise RoadpulseError(f"every row lacks {' or '.join(lacking)}")
    if lacking:
        notes.append(f"left out {(~keep).sum()} rows that lack {' or '.join(lacking)}")
    return np.flatnonzero(keep)
