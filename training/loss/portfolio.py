"""Rows with a loss per unit of exposure, and the preparations that change or resample those rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ...telemetry.errors import RoadpulseError
from ..mixed.formula import require_columns
from ..mixed.terms import numeric

ORDINARY = 10  # up to so many times the portfolio's loss per exposure, nothing is capped


@dataclass(frozen=True)
class Portfolio:
    table: pl.DataFrame
    loss: np.ndarray
    weight: np.ndarray
    exposure: str | None = None

    @classmethod
    def checked(
        cls,
        table: pl.DataFrame,
        response: str,
        exposure: str | None,
        notes: list[str],
        drop_unexposed: bool = False,
    ) -> Self:
        require_columns(filter(None, [response, exposure]), table.columns)
        weight = numeric(table, exposure) if exposure else np.ones(table.height)
        loss, unexposed = numeric(table, response), weight == 0
        if unexposed.any() and not drop_unexposed:
            raise RoadpulseError(
                f"zero exposure: {exposure!r} is 0 in {_rows(unexposed)}; "
                "correct them, or leave them out with --drop-zero-exposure"
            )
        if (wrong := ~np.isfinite(weight) | (weight < 0)).any():
            raise RoadpulseError(f"the exposure {exposure!r} is missing or negative in {_rows(wrong)}")
        if (wrong := ((loss < 0) | np.isinf(loss)) & ~unexposed).any():
            raise RoadpulseError(f"the loss {response!r} is negative or infinite in {_rows(wrong)}")
        if unexposed.any():
            notes.append(
                f"left out {unexposed.sum()} rows of zero exposure, {(loss[unexposed] > 0).sum()} with a loss"
            )
        if (unknown := np.isnan(loss) & ~unexposed).any():
            notes.append(
                f"left out {unknown.sum()} rows that lack {response}; a row without a claim needs a 0"
            )
        return cls(table, loss, weight, exposure).take(np.flatnonzero(~unexposed & ~unknown))

    @property
    def amount(self) -> np.ndarray:
        return self.loss * self.weight

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, table=self.table[rows], loss=self.loss[rows], weight=self.weight[rows])

    def capped(self, quantile: float) -> Self:
        """With no claim's amount above this quantile of them all, unless its exposure alone explains it."""
        if quantile == 1:
            return self
        ordinary = ORDINARY * np.average(self.loss, weights=self.weight)
        cap = np.quantile(self.amount[self.loss > 0], quantile)
        return replace(self, loss=np.minimum(self.loss, np.maximum(cap / self.weight, ordinary)))

    def downsampled(self, share: float, rng: np.random.Generator) -> Self:
        """With a share of the rows without a claim, whose weight then stands for all of them."""
        quiet = np.flatnonzero(self.loss == 0)
        if share == 1 or not len(quiet):
            return self
        kept = rng.choice(quiet, int(np.ceil(share * len(quiet))), replace=False)
        weight = self.weight.copy()
        weight[kept] *= weight[quiet].sum() / weight[kept].sum()
        return replace(self, weight=weight).take(np.union1d(kept, np.flatnonzero(self.loss)))

    def jittered(self, columns: list[str], noise: float, rng: np.random.Generator) -> Self:
        """With each claim's weight shared with a copy of it, whose numbers are blurred within their range."""
        if not noise:
            return self
        claims = np.flatnonzero(self.loss)
        copies = self.table[claims]
        for name in columns:
            values = numeric(self.table, name)
            blurred = rng.normal(values[claims], noise * np.nanstd(values))
            copies = copies.with_columns(pl.Series(name, blurred.clip(np.nanmin(values), np.nanmax(values))))
        weight = np.where(self.loss > 0, self.weight / 2, self.weight)
        return replace(
            self,
            table=pl.concat([self.table, copies], how="vertical_relaxed"),
            loss=np.append(self.loss, self.loss[claims]),
            weight=np.append(weight, weight[claims]),
        )


def _rows(wrong: np.ndarray) -> str:
    return f"{wrong.sum()} rows, first in data row {wrong.argmax() + 1}"
