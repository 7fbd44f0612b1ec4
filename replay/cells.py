"""Some rows of a user's table, and the reading of their cells as text, numbers and flags."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from .files import File, bad_row

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "?", "-", "\\n"]
FLAGS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "on"], True) | dict.fromkeys(
    ["0", "0.0", "false", "f", "no", "n", "off"], False
)
COMMA_DECIMAL = r"^[-+]?\d*,\d+([eE][-+]?\d+)?$"
THREE_DIGITS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # the mark may be a decimal one or separate thousands
_DRESSED_NUMBER = r"^[-+(]?[$€£]? ?\d+([,.'\s]\d{3})*([.,]\d+)? ?[-)%$€£]?$|^#[A-Z/0]+[!?]$"


@dataclass(frozen=True)
class Batch:
    path: File
    cells: pl.DataFrame
    rows: pl.Series  # where each row is in the file, from 1
    share: float  # of the file
    decimal_comma: bool = False
    row_word: str = "row"

    def refuse(self, name: str, wrong: pl.Series, cause: str) -> None:
        """Stop at the first cell of column `name` that is `wrong`, if there is one."""
        if wrong.any():
            at = wrong.arg_true()[0]
            value = self.cells[name][at]
            shown = "an empty cell" if value in (None, "") else repr(str(value)[:60])
            raise bad_row(self.path, self.rows[at], f"{shown} in column {name!r} {cause}", self.row_word)

    def text(self, name: str) -> pl.Series:
        """A column without padding, and with null where a value is missing."""
        if self.cells[name].dtype.is_nested():
            self.refuse(name, self.cells[name].is_not_null(), "is not a single value")
        text = self.cells[name].cast(pl.String).str.strip_chars().str.normalize("NFC")
        return text.set(text.str.to_lowercase().is_in(MISSING), None)

    def flags(self, name: str, words: Mapping[str, bool] = FLAGS) -> pl.Series:
        text = self.text(name).str.to_lowercase().str.replace(r"^([01])[.,]0+$", "$1")
        flags = text.replace_strict(words, default=None, return_dtype=pl.Boolean)
        self.refuse(name, flags.is_null() & text.is_not_null(), f"is none of {', '.join(words)}")
        return flags

    def numbers(self, name: str) -> pl.Series:
        """A column as Float64, with null where a value is missing."""
        numbers, unread = self.try_numbers(name)
        if unread is not None:
            grouped = self.text(name).str.contains(r"\d[,.'\s]\d{3}\b") & self.text(name).str.contains(
                _DRESSED_NUMBER
            )
            advice = "may hold a thousands separator; save numbers without one"
            self.refuse(name, unread & grouped, advice)
            self.refuse(name, unread, "is not a number")
        if not numbers.is_finite().all():
            self.refuse(name, numbers.is_infinite(), "is not a finite number")
            return numbers.fill_nan(None)
        return numbers

    def try_numbers(self, name: str) -> tuple[pl.Series, pl.Series | None]:
        """The cells that are numbers, and a mask of the others that are not missing, if there are any."""
        cells = self.cells[name]
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64), None
        if cells.dtype == pl.String and not self.decimal_comma:
            numbers = cells.cast(pl.Float64, strict=False)
            if numbers.null_count() == cells.null_count():
                return numbers, None
        text = self.text(name).str.replace("\N{MINUS SIGN}", "-")
        other_mark = "." if self.decimal_comma else ","
        ambiguous = text.str.contains(THREE_DIGITS) & text.str.contains(other_mark, literal=True)
        numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False).set(ambiguous, None)
        unread = numbers.is_null() & text.is_not_null()
        return numbers, unread if unread.any() else None

    def typed(self, name: str) -> pl.Series:
        """A column of text as the integers, floats, booleans or text that it holds."""
        text = self.text(name)
        if text.null_count() == len(text):
            return text.cast(pl.Float64)
        if text.str.contains(r"^(0\d+|\d{19,})$").any() and not text.str.contains(r"[.,]").any():
            return text  # codes
        if text.str.contains("^(?i:true|false)$").all():
            return self.flags(name)
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
        return self.numbers(name) if self.holds_numbers(name) else text

    def holds_numbers(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if some are mistyped. Classes like 1, 2, 3+ are not."""
        numbers, unread = self.try_numbers(name)
        if unread is None:
            return True
        if self.cells[name].dtype != pl.String:
            return False
        words = (unread & ~self.text(name).str.contains(_DRESSED_NUMBER)).sum()
        read = numbers.drop_nulls()
        measured = (read % 1 != 0).any() and words <= len(read)
        return not words or measured or (read.n_unique() > 10 and words <= max(1, len(read) // 100))
