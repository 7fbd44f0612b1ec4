"""The reports of `rating compare` and `rating clusters`."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from .. import charts
from ..charts import BLUE, GREY, Options, axis, bars, chart, dots, line
from ..wording import counted, number, title
from . import plots
from .document import Part, Plot, Report, Table

if TYPE_CHECKING:
    from ...training.rating.clusters import Clusters
    from ...training.rating.compare import Comparison

MOST_DRIVERS = 2000
_LOG_ODDS = "Log-odds"


def comparison_report(result: "Comparison") -> Report:
    models, hours = result.models, result.time_of_day
    likeliest, sharpest = models.sort("aic").row(0, named=True), models.sort("auc").row(-1, named=True)
    figures = {
        "Lowest AIC": (number(likeliest["aic"], "{:,.1f}"), f"model {likeliest['model']}"),
        "Highest AUC": (number(sharpest["auc"], "{:.3f}"), f"model {sharpest['model']}"),
        "Intercepts": (number(result.intercepts.height), "in model 4"),
    }
    by_hour = chart(
        axis("Hour of the day", min=0, max=24, interval=3),
        axis(_LOG_ODDS),
        *(line(effect.name, hours["hour"], effect) for effect in hours.drop("hour")),
        legend=True,
    )
    scores = models.select("model", "log_likelihood", "aic", "auc").rows()
    parts: list[Part] = [
        Table("Six models", "AUC is cross-validated.", ["Model", "Log-likelihood", "AIC", "AUC"], scores),
        Plot("Time of day", "Its effect on the odds of a negative rating, about the mean.", by_hour),
    ]
    for (group,), levels in result.intercepts.group_by("group", maintain_order=True):
        counts, edges = np.histogram(levels["intercept"], 20)
        parts += [
            Plot(f"Intercepts by {group}", "In order, each with its 95% interval.", _caterpillar(levels)),
            Plot(
                "How they spread",
                "Above 0, a negative rating is likelier than usual on the same trip.",
                plots.histogram(_LOG_ODDS, "Count", edges, counts),
            ),
        ]
    return Report("Trip ratings", "What drivers' intercepts and the time of day each add.", figures, parts)


def _caterpillar(levels: pl.DataFrame) -> Options:
    levels = levels.sort("intercept")[plots.spread(levels.height)]
    mean, margin = levels["intercept"].to_numpy(), 1.96 * levels["standard_error"].to_numpy()
    ends = np.column_stack([mean - margin, mean + margin, np.full(len(mean), np.nan)]).ravel()
    rank = np.arange(len(mean))
    intervals = line(
        "", rank.repeat(3), ends, color=GREY, lineStyle={"width": 1, "opacity": 0.6}, silent=True
    )
    means = dots("Intercept", rank, mean, levels["level"], color=BLUE, symbolSize=5, encode={"tooltip": 1})
    return chart(axis(show=False, min=-1, max=len(mean)), axis(_LOG_ODDS), intervals, means, by_item=True)


def clusters_report(result: "Clusters") -> Report:
    drivers = result.drivers
    habits = drivers.drop("driver", "trips", "intercept", "cluster")
    standard = habits.select(
        ((pl.all() - pl.all().mean()) / pl.all().std()).fill_nan(0).fill_null(0)
    ).to_numpy()
    across, up = (standard @ np.linalg.svd(standard, full_matrices=False)[2][:2].T).T
    placed = drivers.with_columns(across=across, up=up, jitter=np.arange(drivers.height) * 0.618 % 1 - 0.5)
    shown = placed[plots.spread(placed.height, MOST_DRIVERS)].sort("cluster")
    groups = {f"Cluster {key}": own for (key,), own in shown.group_by("cluster", maintain_order=True)}
    figures = {
        "Clusters": (number(result.clusters.height), f"of {counted(drivers.height, 'driver')}"),
        "Silhouette": (f"{result.silhouette:.2f}", "1 is well apart, 0 overlapping"),
    } | {f"R² from {name}": (f"{r2:.2f}", "of intercepts, cross-validated") for name, r2 in result.r2.items()}
    plane = chart(
        axis("First principal component", axisLine={"show": False}),
        axis("Second"),
        *(dots(name, own["across"], own["up"], own["driver"]) for name, own in groups.items()),
        legend=True,
        by_item=True,
    )
    intercepts = chart(
        axis(show=False, min=0.4, max=len(groups) + 0.6),
        axis(_LOG_ODDS),
        *(
            dots(
                name,
                own["cluster"] + own["jitter"] / 2,
                own["intercept"],
                own["driver"],
                encode={"tooltip": 1},
            )
            for name, own in groups.items()
        ),
        legend=True,
        by_item=True,
    )
    members = drivers["cluster"].to_numpy()
    profiles = chart(
        axis("Standard deviations from the fleet's mean"),
        axis(data=[title(name) for name in habits.columns], inverse=True),
        *(bars(name, standard[members == own["cluster"][0]].mean(0)) for name, own in groups.items()),
        legend=True,
    )
    means = [(title(column.name), *column) for column in result.clusters.drop("cluster")]
    aucs = charts.ranked(
        "Cross-validated AUC", {title(name): round(auc, 3) for name, auc in result.auc.items()}
    )
    return Report(
        "Clusters of drivers",
        "Drivers grouped by their habits, and whether that says how they will rate a trip.",
        figures,
        [
            Plot(
                "Drivers by their habits",
                "The two directions in which the habits differ most.",
                plane,
                "tall",
            ),
            Plot("What sets each cluster apart", "The mean of each habit.", profiles, "tall"),
            Plot(
                "Intercepts in each cluster",
                "Clusters at the same height cannot stand in for them.",
                intercepts,
            ),
            Plot("Predicting a rating", "By who gets an intercept of their own.", charts.labelled(aucs)),
            Table(
                "Means",
                "Lengths are logarithms.",
                ["Cluster", *map(str, result.clusters["cluster"])],
                means,
                "full",
            ),
        ],
    )
