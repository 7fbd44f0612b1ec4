"""The one place that reads users' tables: delimited text, Parquet and JSON lines, plain or gzipped."""

import gzip
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from ..telemetry.errors import RoadpulseError
from .cells import Batch
from .delimited import delimited_header, read_delimited
from .files import File, bad_row, head, naming, open_text, plain_name

_PARQUET_BATCH_ROWS = 50_000
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]|\\.)*+"?)|NaN')


def read_table(path: Path) -> pl.DataFrame:
    """Read a whole table. Columns of text files become Int64, Float64, Boolean or String; missing is null."""
    batches = list(read_batches(path))
    try:
        cells = pl.concat([batch.cells for batch in batches], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise _unreadable(path, error) from None
    if kind_of(path) != "delimited":
        return cells.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
    whole = replace(batches[0], cells=cells, rows=pl.concat([batch.rows for batch in batches]))
    table = pl.DataFrame([whole.typed(name) for name in cells.columns])
    return table.filter(pl.any_horizontal(pl.all().is_not_null()))


def read_batches(path: File) -> Iterator[Batch]:
    """Read a table in bounded memory, as at least one batch. Cells of delimited text stay text."""
    readers = {"delimited": read_delimited, "parquet": _read_parquet, "json": _read_json_lines}
    try:
        yield from readers[kind_of(path)](path)
    except pl.exceptions.PolarsError as error:
        raise _unreadable(path, error) from None


def read_header(path: File) -> list[str]:
    return delimited_header(path) if kind_of(path) == "delimited" else next(read_batches(path)).cells.columns


def kind_of(path: File) -> Literal["delimited", "parquet", "json"]:
    start = head(path)
    if re.match(r"\[\s*[{\]]", start):
        raise RoadpulseError(f"{path}: a JSON array; write one object a line instead")
    if start.startswith("PK\x03\x04"):
        raise RoadpulseError(f"{path}: a workbook or an archive; save the table as CSV")
    if start.startswith("PAR1"):
        return "parquet"
    named = plain_name(path).suffix.lower() in (".jsonl", ".ndjson")
    return "json" if start.startswith("{") or (start and named) else "delimited"


def json_line(path: File, row: int, line: str) -> str:
    """One JSON object, with null for each NaN, which is how Python writes a missing number."""
    if "NaN" in line:
        line = _STRING_OR_NAN.sub(lambda found: found[1] or "null", line)
    try:
        msgspec.json.decode(line, type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise bad_row(path, row, f"{line[:60]!r} is not one JSON object on one line ({error})") from None
    return line


def _read_parquet(path: File) -> Iterator[Batch]:
    with naming(path):
        zipped = path.name.lower().endswith(".gz")
        table = pl.scan_parquet(gzip.decompress(path.read_bytes()) if zipped else str(path), glob=False)
        height = max(table.select(pl.len()).collect().item(), 1)
        for start in range(0, height, _PARQUET_BATCH_ROWS):
            cells = _flatten(table.slice(start, _PARQUET_BATCH_ROWS).collect())
            rows = pl.int_range(start + 1, start + 1 + cells.height, eager=True)
            yield Batch(path, cells, rows, cells.height / height)


def _read_json_lines(path: File) -> Iterator[Batch]:
    with open_text(path) as file:
        for first, text, share in file.chunks():
            numbered = enumerate(text.split("\n"), first)
            lines = {row: json_line(path, row, line) for row, line in numbered if line.strip()}
            if lines:
                cells = pl.read_ndjson("\n".join(lines.values()).encode(), infer_schema_length=None)
                yield Batch(path, _flatten(cells), pl.Series(list(lines)), share)


def _flatten(cells: pl.DataFrame) -> pl.DataFrame:
    while nested := [name for name, kind in cells.schema.items() if kind == pl.Struct]:
        cells = cells.unnest(nested, separator="_")
    return cells.rename(str.strip)


def _unreadable(path: File, error: Exception) -> RoadpulseError:
    return RoadpulseError(f"{path}: {str(error).splitlines()[0]}")
