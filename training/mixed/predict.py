"""Scores a table with a published model, and writes it out."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from ...models.artifact import Artifact
from ...models.mixed import Mixed, MixedModel
from ...models.terms import Curve, Levels, Number
from .formula import require_columns
from .terms import Rows, numeric


def predicted(table: pl.DataFrame, artifact: Artifact, notes: list[str]) -> pl.DataFrame:
    """The table with a column `prediction`, which is null where a row cannot be scored."""
    model, rows = MixedModel(artifact), Rows(table)
    require_columns(model.columns, table.columns)
    parts = artifact.params_as(Mixed)
    for part in [basis for term in parts.terms for basis in term.bases] + parts.groups:
        match part:
            case Number(column) | Curve(Number(column)):
                numeric(table, column)
            case Levels(columns) if unseen := (part.codes(rows) < 0).sum():
                notes.append(
                    f"{unseen} rows have a new or missing {':'.join(columns)}, and get the population's value"
                )
    values = model.predict({name: rows[name] for name in ("", *model.columns)})
    if unscored := np.isnan(values).sum():
        notes.append(f"{unscored} rows lack a usable number that the model needs, and get no prediction")
    return table.with_columns(pl.Series("prediction", values, nan_to_null=True))


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write Parquet if the name says so, else CSV in which no text can be taken for a spreadsheet formula."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        return table.write_parquet(path)
    columns = [
        pl.Series(
            one.name,
            [None if cell is None else json.dumps(cell, default=str) for cell in one.to_list()],
            pl.String,
        )
        if one.dtype.is_nested()
        else one
        for one in table
    ]
    safe = pl.DataFrame(
        [_defused(one.cast(pl.String)) if not one.dtype.is_numeric() else one for one in columns]
    )
    safe.columns = _defused(pl.Series(table.columns)).to_list()
    safe.write_csv(path)


def _defused(text: pl.Series) -> pl.Series:
    return text.str.replace(r"^([=+\-@\t\r])", "'$1")
