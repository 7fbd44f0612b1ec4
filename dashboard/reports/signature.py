"""The report of `signature evaluate`."""

from typing import TYPE_CHECKING

import numpy as np

from ..charts import BLUE, RED, Options
from ..wording import counted, number
from . import plots
from .document import Plot, Report, Table
from .overlay import same_routes
from .routes import aligned_and_matched, as_rows

if TYPE_CHECKING:
    from ...training.signature.evaluate import Evaluation, Performance


def signature_report(result: "Evaluation") -> Report:
    best, routes = max(result.members, key=lambda one: one.auc), result.routes
    figures = {
        "AUC": (f"{result.stages[-1].auc:.3f}", "of the whole audit"),
        "Best member": (f"{best.auc:.3f}", f"{best.name} alone"),
        "Genuine trips": (number(result.genuine), f"of {counted(result.drivers, 'driver')}"),
        "False trips": (number(result.false), "filed under the wrong driver"),
    }
    rows = [(one.name, one.auc, one.cpu_s) for one in (*result.members, *result.stages)]
    gains = plots.importance("Share of LightGBM's gain", result.importance)
    driven = [
        (one.trip_id, as_rows(one.raw_m), {"color": RED if one.p_driver < 0.5 else BLUE}) for one in routes
    ]
    paths, groups = [one.raw_m for one in routes], np.array([one.group for one in routes])
    return Report(
        "Driver signatures",
        "How well the audit tells a driver's own trips from other people's.",
        figures,
        [
            Plot(
                "ROC of the ensemble", "A step at a time; the last is the audit.", _roc(result.stages), "tall"
            ),
            Plot("ROC of each member", "Alone, in one pass.", _roc(result.members), "tall"),
            Plot("Feature importance", "The trip statistics that tell drivers apart best.", gains, "tall"),
            Table(
                "Accuracy and cost",
                "Members, then the ensemble's steps.",
                ["Model", "AUC", "CPU s a driver"],
                rows,
            ),
            f"Trips filed under driver {result.routes_of}",
            Plot("As driven", "Red trips are judged to be someone else's.", plots.roads(driven), "square"),
            *aligned_and_matched(
                [one.trip_id for one in routes], paths, same_routes(paths, groups[:, None] == groups)
            ),
        ],
    )


def _roc(models: list["Performance"]) -> Options:
    return plots.roc(
        {f"{one.name} {one.auc:.3f}": (one.false_positive_rate, one.true_positive_rate) for one in models}
    )
