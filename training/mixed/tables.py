"""Reads the tables that are fitted on or joined, and writes those of results."""

import json
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from ...replay.cells import Batch
from ...replay.finding import plain
from ...replay.options import ReadOptions
from ...replay.tables import read_table
from ...replay.times import TimeReader
from ...telemetry.errors import RoadpulseError
from .formula import require_columns


def read_rows(path: Path, known: Iterable[str] = ()) -> pl.DataFrame:
    """A table that has rows. A column such as `Trip ID` gets its spelling in `known`."""
    table = read_table(path)
    if table.is_empty():
        raise RoadpulseError(f"{path} has no rows")
    found = {plain(name): name for name in table.columns}
    names = {found[plain(name)]: name for name in known if plain(name) in found and name not in table}
    return table.rename(names).with_columns(pl.col(pl.String).str.replace_all("\N{NO-BREAK SPACE}", " "))


def millis(path: Path, table: pl.DataFrame, name: str, reading: ReadOptions) -> pl.Series:
    """A column of times as milliseconds since 1970, with null where it is empty."""
    require_columns([name], table.columns, path)
    rows = table[name].is_not_null().arg_true()
    reader = TimeReader(reading, name, "date" if "date" in table else None)
    times = reader.read(Batch(path, table[rows], rows + 1, 1.0, row_word="data row"))
    if reader.relative:
        raise RoadpulseError(f"{path}: {name} {table[name][rows[0]]} is no time since 1970")
    return pl.repeat(None, table.height, dtype=pl.Int64, eager=True).scatter(rows, times)


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Parquet or JSON lines if the name says so, else CSV with no text that a spreadsheet would evaluate."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        return table.write_parquet(path)
    if path.suffix in (".jsonl", ".ndjson"):
        return table.write_ndjson(path)
    if path.suffix in (".gz", ".json", ".xls", ".xlsx", ".zip"):
        raise RoadpulseError(f"{path}: tables are written as .csv, .jsonl or .parquet")
    safe = pl.DataFrame([one if one.dtype.is_numeric() else _defused(one) for one in table])
    safe.columns = _defused(pl.Series(table.columns)).to_list()
    safe.write_csv(path)


def _defused(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested():
        text = [None if cell is None else json.dumps(cell, default=str) for cell in cells.to_list()]
        cells = pl.Series(cells.name, text, pl.String)
    return cells.cast(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
