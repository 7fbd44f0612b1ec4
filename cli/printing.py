"""Results as text, JSON or CSV files."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    import polars as pl

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Tables = Annotated[Path | None, Option("--out", help="Write the tables behind the plots to this folder.")]


def print_table(table: "pl.DataFrame") -> None:
    print_rows(table.columns, table.rows())


def print_rows(header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    cells = [header, *([_cell(value) for value in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *values in cells:
        print(name.ljust(first), *map(str.rjust, values, widths), sep="  ")
    print()


def print_json(result: Any) -> None:
    """Print a result, with each of its tables as a list of rows."""
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(result, enc_hook=lambda table: table.to_dicts())).decode())


def write_tables(result: Any, folder: Path | None) -> None:
    import polars as pl

    from ..training.mixed.tables import write_table

    for name, value in vars(result).items():
        if folder and isinstance(value, pl.DataFrame):
            write_table(value, folder / f"{name}.csv")


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"roadpulse: {printable(note)}", file=sys.stderr)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return format(value, ".1f" if abs(value) >= 100 else ".4f" if abs(value) >= 0.001 else ".2g")
    return "" if value is None else printable(str(value))


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
