"""Scores `rating` and `loss`: a sum of terms and random intercepts, under a logit or log link."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from ..telemetry.errors import ArtifactError
from .artifact import Artifact
from .terms import Columns, Intercepts, Term, columns_of, floats

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


class Mixed(Struct):
    """An artifact's `params`."""

    link: Literal["logit", "log"]
    intercept: float
    terms: list[Term]
    groups: list[Intercepts]
    formula: str = ""
    exposure: str | None = None

    @property
    def columns(self) -> list[str]:
        bases = [basis for term in self.terms for basis in term.bases]
        return list(dict.fromkeys(name for part in (*bases, *self.groups) for name in columns_of(part)))

    def margin(self, columns: Columns) -> np.ndarray:
        """The linear predictor."""
        margin = np.full(_rows(columns), self.intercept)
        for term in self.terms:
            margin += term.matrix(columns) @ term.coefficients
        for group in self.groups:
            margin += group.lookup[0, group.codes(columns)]
        return margin


class MixedModel:
    """A checked artifact, ready to score.

    `exposure` names the column that weighted a loss model: its predictions are per unit of that column.
    """

    def __init__(self, artifact: Artifact) -> None:
        self._model = model = artifact.params_as(Mixed)
        self.version, self.columns, self.exposure = artifact.version, model.columns, model.exposure
        if {"rating": "logit", "loss": "log"}.get(artifact.name, model.link) != model.link:
            raise ArtifactError(f"model {artifact.name!r} cannot have a {model.link} link")
        no_rows = {column: [] for column in self.columns}
        for term in model.terms:
            width = math.prod(basis.matrix(no_rows).shape[1] for basis in term.bases)
            if not 0 < width == len(term.coefficients):
                raise ArtifactError(f"model {artifact.name!r}: a term has the wrong number of coefficients")
        self._drivers = next((group for group in model.groups if group.columns == ["driver_id"]), None)

    def predict(self, columns: Columns, offset: np.ndarray | float = 0.0) -> np.ndarray:
        """A probability or a cost for each row; NaN where a column is absent, or a needed number is."""
        if not all(column in columns for column in self.columns):
            return np.full(_rows(columns), np.nan)
        with np.errstate(all="ignore"):
            margin = floats(self._model.margin(columns) + offset)
            return floats(np.exp(margin)) if self._model.link == "log" else 1 / (1 + np.exp(-margin))

    def update(
        self, trip: Mapping[str, Any], negative: bool, shift: float = 0.0, precision: float = 0.0
    ) -> tuple[float, float]:
        """Fold one rating of a flattened trip into its driver's `(shift, precision)`; return the new pair.

        The pair is what ratings have added to this version's intercept and to its precision: it starts at
        (0, 0), and `shift` is the `offset` for `predict`. The update matches the posterior's two moments.
        """
        row = {column: [trip[column]] for column in self.columns if column in trip}
        if self._drivers is None or trip.get("driver_id") is None or len(row) < len(self.columns):
            return shift, precision
        prior = float(self._drivers.lookup[1, self._drivers.codes(row)[0]])
        shifts = shift + _NODES / math.sqrt(prior + precision)
        margins = self._model.margin(row) + shifts
        if not np.isfinite(margins).all():
            return shift, precision
        surprise = np.logaddexp(0, -margins if negative else margins)
        weights = _NODE_WEIGHTS * np.exp(surprise.min() - surprise)
        mean = float(np.average(shifts, weights=weights))
        variance = float(np.average((shifts - mean) ** 2, weights=weights))
        return mean, max(1 / variance - prior, precision)


def _rows(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))
