"""Delimited text: finding the separator and the header, and cutting the rows into batches of text cells."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from ..telemetry.errors import RoadpulseError
from .cells import COMMA_DECIMAL, THREE_DIGITS, Batch
from .files import File, Text, bad_row, open_text

_SEPARATORS = "\t;|,"  # the earlier wins a tie, since a comma may be a decimal one
_HEAD_LINES = 100
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class Layout(NamedTuple):
    separator: str
    names: list[str]
    header_row: int
    decimal_comma: bool


def read_delimited(path: File) -> Iterator[Batch]:
    with open_text(path) as file:
        text = file.chunk()
        layout = _find_layout(path, text)
        text = "".join(text.split("\n", layout.header_row)[layout.header_row :])
        row, done = layout.header_row + 1, 0.0
        while True:
            cells, rows, row = _split_plain(text, row, layout) or _split_any(text, row, layout, file)
            before, done = done, file.done()
            batch = Batch(path, cells, rows, done - before, layout.decimal_comma)
            if not (text := file.chunk()):
                _refuse_totals(batch)
                yield batch
                return
            yield batch


def delimited_header(path: File) -> list[str]:
    with open_text(path) as file:
        return _find_layout(path, file.chunk(2**16)).names


def _find_layout(path: File, text: str) -> Layout:
    """The header is the row with the most names, and no number, that stands above the data."""
    lines = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    best, best_score = None, (False, 0)
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        rows = [(number, row) for number, row in rows if any(row)]
        for at, (number, row) in enumerate(rows):
            filled = sum(map(bool, row))
            if any(map(_NUMBER.fullmatch, row)):
                if filled > 2:
                    break
                continue
            if len(row) == 1 and any(other in row[0] for other in _SEPARATORS):
                continue
            below = rows[at + 1][1] if at + 1 < len(rows) else row
            score = (1 < len(row) <= len(below), filled)
            if score > best_score:
                best, best_score = (separator, row, number, rows[at + 1 :]), score
    if best is None:
        cause = "no row of column names was found" if "".join(lines).strip() else "the file is empty"
        raise RoadpulseError(f"{path}: {cause}")
    separator, header, number, data = best
    while not header[-1]:
        header.pop()
    names = [unicodedata.normalize("NFC", name) or f"column_{at}" for at, name in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise bad_row(path, number, f"two columns are named {max(names, key=names.count)!r}")
    sample = [cell for _, row in data for cell in row]
    commas = [cell for cell in sample if re.match(COMMA_DECIMAL, cell)]
    points = any(
        "." in cell and _NUMBER.fullmatch(cell) and not re.match(THREE_DIGITS, cell) for cell in sample
    )
    sure = any(separator == ";" or not re.match(THREE_DIGITS, cell) for cell in commas)
    return Layout(separator, names, number, sure and not points)


def _split_plain(text: str, row: int, layout: Layout) -> tuple[pl.DataFrame, pl.Series, int] | None:
    """Split a chunk quickly, if it has no quotes and every line is a whole row."""
    count = text.count("\n") + (not text.endswith("\n"))
    if '"' in text or not text or text.count(layout.separator) != count * (len(layout.names) - 1):
        return None
    header = layout.separator.join(map(str, range(len(layout.names))))
    try:
        cells = pl.read_csv(f"{header}\n{text}".encode(), separator=layout.separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    cells.columns = layout.names
    rows = pl.int_range(row, row + cells.height, eager=True)
    if (cells.to_series().fill_null("").str.strip_chars() == "").any():
        filled = cells.select(pl.any_horizontal(pl.all().fill_null("").str.strip_chars() != "")).to_series()
        cells, rows = cells.filter(filled), rows.filter(filled)
    return cells, rows, row + count


def _split_any(text: str, row: int, layout: Layout, file: Text) -> tuple[pl.DataFrame, pl.Series, int]:
    """Split a chunk row by row, reading on in `file` if it ends inside quotes."""
    lines, width = io.StringIO(text).readlines(), len(layout.names)
    reader = csv.reader(itertools.chain(lines, file.lines), delimiter=layout.separator, skipinitialspace=True)
    records, rows = [], []
    while reader.line_num < len(lines):
        number = row + reader.line_num
        try:
            record = next(reader)
        except csv.Error as error:
            raise bad_row(file.path, number, f"{error}; is a quote left open?") from None
        if not "".join(record).strip():
            continue
        if row + reader.line_num > number + 1 and record[-1].count(layout.separator) >= width - 1 > 0:
            raise bad_row(file.path, number, "a quote is left open")
        if len(record) < width or "".join(record[width:]).strip():
            shown = layout.separator.join(record)[:60]
            raise bad_row(file.path, number, f"{shown!r} has {len(record)} fields; the header has {width}")
        records.append(record[:width])
        rows.append(number)
    cells = pl.DataFrame(records, dict.fromkeys(layout.names, pl.String), orient="row")
    return cells, pl.Series(rows, dtype=pl.Int64), row + reader.line_num


def _refuse_totals(batch: Batch) -> None:
    for column in batch.cells if batch.cells.height > 1 else ():
        if _TOTAL.fullmatch((column[-1] or "").strip()) and (column == column[-1]).sum() == 1:
            batch.refuse(column.name, column == column[-1], "marks a row of totals; remove that row")
