"""Scores a table with a published model."""

import numpy as np
import polars as pl

from ...models.artifact import Artifact
from ...models.mixed import Mixed, MixedModel
from ...models.terms import Curve, Levels, Number
from .formula import require_columns
from .spelling import respelled
from .terms import Rows, numeric


def predicted(table: pl.DataFrame, artifact: Artifact, notes: list[str]) -> pl.DataFrame:
    """The table with a column `prediction`, which is null where a row cannot be scored."""
    model, parts, read = MixedModel(artifact), artifact.params_as(Mixed), table
    require_columns(model.columns, table.columns)
    for part in [basis for term in parts.terms for basis in term.bases] + parts.groups:
        match part:
            case Number(column) | Curve(Number(column)):
                numeric(table, column)
            case Levels(columns, levels):
                for place, column in enumerate(columns):
                    read = respelled(read, [column], notes, [level[place] for level in levels])
                if (unseen := part.codes(Rows(read)) < 0).any():
                    example = ":".join(map(str, read.select(columns).row(int(unseen.argmax()))))
                    notes.append(
                        f"{unseen.sum()} rows have a new or missing {':'.join(columns)}, "
                        f"such as {example!r}, and get the population's value"
                    )
    rows = Rows(read)
    values = model.predict({name: rows[name] for name in ("", *model.columns)})
    if unscored := np.isnan(values).sum():
        notes.append(f"{unscored} rows lack a usable number that the model needs, and get no prediction")
    return table.with_columns(pl.Series("prediction", values, nan_to_null=True))
