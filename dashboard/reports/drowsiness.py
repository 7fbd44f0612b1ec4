"""The report of `drowsiness evaluate`."""

from typing import TYPE_CHECKING

import polars as pl

from .. import charts
from ..charts import GREEN, RED, SHARE, VIOLET, Options, axis, chart, dots, line
from ..wording import counted, number
from . import plots
from .document import Part, Plot, Report, Table

if TYPE_CHECKING:
    from ...training.drowsiness.evaluate import Evaluation

MOST_CURVES = 6
MOST_TRIPS = 8
_HEADINGS = {"auc": "AUC", "label_free_auc": "Label-free AUC", "with_feedback_auc": "With feedback"}
_HEADINGS |= {"last_label_auc": "Last label", "first_alert_s": "First alert, s"}
_HEADINGS |= {"false_alerts_per_h": "False alerts an hour"}


def drowsiness_report(result: "Evaluation") -> Report:
    summary, methods = result.summary, result.methods
    figures = {
        "AUC": (number(summary["auc"], "{:.3f}"), "over all labelled seconds"),
        "Spells caught": (number(summary["caught"]), f"of {counted(int(summary['spells'] or 0), 'spell')}"),
        "First alert": (number(summary["first_alert_s"], "{:.0f} s"), "into the median spell"),
        "False alerts": (number(summary["false_alerts_per_h"], "{:.1f}"), "an hour of alert driving"),
    }
    best = pl.concat([methods.head(1), methods[1:].sort("auc", descending=True)]).head(MOST_CURVES)
    curves = {
        f"{method}, {features} {auc:.3f}": (own["false_positive_rate"], own["true_positive_rate"])
        for method, features, auc in best.select("method", "features", "auc").rows()
        for own in [result.roc.filter(method=method, features=features)]
    }
    splits = plots.importance("Share of the trees' splits", dict(result.importance.rows()))
    parts: list[Part] = [
        Plot(
            "ROC",
            "The default model and the best simpler ones, on an even sample.",
            plots.roc(curves),
            "tall",
        ),
        Plot("Feature importance", "What the default model relies on.", splits, "tall"),
        "Over time, against the labels",
        *(
            Plot(f"Trip {trip['trip'][0]}", "Shaded where it is labelled drowsy.", _over_time(trip))
            for trip in _telling_trips(result.timeline)
        ),
        "In full",
        Table.of("Methods", "Errors are at a threshold of 0.5.", _headed(methods), "full"),
        Table.of("Drivers", "Each scored by a model that never saw them.", _headed(result.drivers), "full"),
    ]
    return Report("Drowsiness", "On drivers or trials that the model has not seen.", figures, parts)


def _headed(table: pl.DataFrame) -> pl.DataFrame:
    return table.rename(_HEADINGS, strict=False)


def _telling_trips(timeline: pl.DataFrame) -> list[pl.DataFrame]:
    """Chosen by their labels alone: evenly from the drowsiest down to the first with no drowsiness."""
    trips = timeline.partition_by("driver", "trip")
    trips.sort(key=lambda trip: -trip["drowsy"].sum() / trip.height)
    count = min(sum(trip["drowsy"].any() for trip in trips) + 1, len(trips))
    return [trips[i] for i in plots.spread(count, MOST_TRIPS)]


def _over_time(trip: pl.DataFrame) -> Options:
    minute = pl.col("minute")
    trip = trip.with_columns(
        minute=(pl.col("ts_ms") - pl.col("ts_ms").min()) / 60_000, run=pl.col("drowsy").rle_id()
    )
    spells = (
        trip.filter("drowsy").group_by("run").agg(start=minute.min(), end=minute.max()).drop("run").rows()
    )
    shown, alerts = trip[plots.spread(trip.height)], trip.filter("alert")
    series = [line("Model", shown["minute"], shown["p_drowsy"], color=VIOLET) | charts.shaded(spells, RED)]
    if "with_feedback" in trip.columns:
        series.append(line("With feedback", shown["minute"], shown["with_feedback"], color=GREEN, z=1))
    series.append(dots("Alert", alerts["minute"], alerts["p_drowsy"], color=RED, symbolSize=10, z=5))
    minutes = axis("Minutes", max="dataMax", splitLine={"show": False})
    minutes["axisLabel"] |= {"showMaxLabel": False}
    return chart(minutes, axis("Probability of drowsiness", **SHARE), *series, legend=True)
