"""R-style formulas, such as `y ~ a * b + spline(log(c)) + (1|zone/district)`. Parsed, never evaluated."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from ...models.terms import FUNCTIONS
from ...telemetry.errors import RoadpulseError

SHAPES = ("factor", "spline", "cyclic", "trig", "bins", "boxcox", "offset")
MAX_TERMS = 2000
_NAME = re.compile(r"`([^`]+)`|((?<![\w.])(?:[^\W\d]|\.)[\w.]*)")


@dataclass(frozen=True)
class Variable:
    """`shape(function(column), size)`, where all but the column are optional."""

    column: str
    function: str = ""
    shape: str = ""
    size: int | None = None

    def __str__(self) -> str:
        inner = f"{self.function}({self.column})" if self.function else self.column
        return f"{self.shape}({inner}{f', {self.size}' if self.size else ''})" if self.shape else inner


Product = tuple[Variable, ...]


@dataclass(frozen=True)
class Formula:
    response: str
    terms: tuple[Product, ...]
    groups: tuple[tuple[str, ...], ...] = ()

    def __str__(self) -> str:
        parts = [":".join(map(str, term)) for term in self.terms]
        parts += [f"(1|{':'.join(group)})" for group in self.groups]
        return f"{self.response} ~ {' + '.join(parts) or 1}"

    @property
    def columns(self) -> list[str]:
        """Every column on the right-hand side."""
        fixed = [variable.column for term in self.terms for variable in term]
        return list(dict.fromkeys(fixed + [column for group in self.groups for column in group]))


def require_columns(wanted: Iterable[str], columns: Sequence[str], table: object = "the table") -> None:
    for name in wanted:
        if name not in columns:
            lowered = {column.lower(): column for column in columns}
            close = get_close_matches(name.lower(), lowered, 1)
            hint = f"did you mean {lowered[close[0]]!r}?" if close else f"it has {', '.join(columns[:30])}"
            raise RoadpulseError(f"{table} has no column {name!r}: {hint}")


def parse(text: str, columns: Sequence[str], reserved: Iterable[str | None] = ()) -> Formula:
    """Read a formula over a table's columns. `.` stands for all but the response, groups and `reserved`."""
    try:
        formula = _Parser(text, columns, reserved).formula()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise RoadpulseError(f"cannot read the formula {text!r}: write it as y ~ a + b + (1|group)") from None
    require_columns([formula.response, *formula.columns], columns)
    if formula.response in formula.columns:
        raise RoadpulseError(f"{formula.response!r} is on both sides of the formula")
    return formula


class _Parser:
    """Python's grammar has R's precedence once names are replaced, `:` is `**` and `~` is `<`."""

    def __init__(self, text: str, columns: Sequence[str], reserved: Iterable[str | None]) -> None:
        self.text, self.columns, self.reserved = text, columns, set(reserved)
        self.names: dict[str, str] = {}

    def formula(self) -> Formula:
        source = " ".join(_NAME.sub(self._alias, self.text).split())
        if re.search(r"[^\w ~+\-*/:|(),]|\*\*", source):
            raise ValueError
        match ast.parse(source.replace(":", "**").replace("~", "<"), mode="eval").body:
            case ast.Compare(ast.Name(response), [ast.Lt()], [right]):
                bars = [node for node in ast.walk(right) if isinstance(getattr(node, "op", 0), ast.BitOr)]
                bars.sort(key=lambda bar: getattr(bar, "col_offset", 0))
                groups = tuple(dict.fromkeys(group for bar in bars for group in self._groups(bar)))
                self.reserved |= {self.names[response], *(column for group in groups for column in group)}
                terms = {frozenset(term): term for term in self._terms(right)}
                return Formula(self.names[response], tuple(sorted(terms.values(), key=len)), groups)
        raise ValueError

    def _alias(self, name: re.Match[str]) -> str:
        self.names[alias := f"v{len(self.names)}"] = name[1] or name[2]
        return f" {alias} "

    def _groups(self, bar: ast.AST) -> list[tuple[str, ...]]:
        match bar:
            case ast.BinOp(ast.Constant(1), _, right):
                terms = self._terms(right)
                if terms and all(one == Variable(one.column) for term in terms for one in term):
                    return [tuple(one.column for one in term) for term in terms]
        raise RoadpulseError("random effects are intercepts: write (1|group), (1|a:b) or (1|outer/inner)")

    def _terms(self, node: ast.expr) -> list[Product]:
        match node:
            case ast.Constant(0) | ast.BinOp(_, ast.Sub(), ast.Constant(1)) | ast.UnaryOp():
                raise RoadpulseError("the model always has an intercept: take 0 or -1 out of the formula")
            case ast.Constant(1) | ast.BinOp(op=ast.BitOr()):
                return []
            case ast.Name(alias) if self.names[alias] == ".":
                return [(Variable(column),) for column in self.columns if column not in self.reserved]
            case ast.BinOp(left, operator, right):
                return self._combined(self._terms(left), operator, self._terms(right))
        return [(self._variable(node),)]

    def _combined(self, left: list[Product], operator: ast.operator, right: list[Product]) -> list[Product]:
        if len(left) * len(right) > MAX_TERMS and not isinstance(operator, ast.Add | ast.Sub):
            raise RoadpulseError(f"the formula expands to more than {MAX_TERMS} terms")
        match operator:
            case ast.Add():
                return left + right
            case ast.Sub():
                require_columns((one.column for term in right for one in term), self.columns)
                return [term for term in left if set(term) not in map(set, right)]
            case ast.Pow() | ast.Mult() if left and right:
                products = [tuple(dict.fromkeys(a + b)) for b in right for a in left]
                return products if isinstance(operator, ast.Pow) else left + right + products
            case ast.Div():
                return left + [tuple(dict.fromkeys(sum(left, ()) + term)) for term in right]
        raise ValueError

    def _variable(self, node: ast.expr) -> Variable:
        match node:
            case ast.Name(alias):
                return Variable(self.names[alias])
            case ast.Call(ast.Name(alias), [argument, *options], []):
                name, inner = self.names[alias], self._variable(argument)
                if name not in (known := (*filter(None, FUNCTIONS), *SHAPES)):
                    raise RoadpulseError(f"a formula cannot call {name!r}, only {', '.join(known)}")
                match options:
                    case [] if name in FUNCTIONS and inner == Variable(inner.column):
                        return replace(inner, function=name)
                    case [] if name in SHAPES and not (inner.shape or (name == "factor" and inner.function)):
                        return replace(inner, shape=name)
                    case [ast.Constant(int(size))] if name in ("trig", "bins") and not inner.shape:
                        if not 1 <= size <= 50:
                            raise RoadpulseError(f"the size of {name}() is from 1 to 50, not {size}")
                        return replace(inner, shape=name, size=size)
        raise ValueError
