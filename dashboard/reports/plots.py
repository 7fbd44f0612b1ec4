"""Plots that several reports share."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from .. import charts
from ..charts import SHARE, Options, axis, bars, chart, line

MOST_POINTS = 400
MOST_FEATURES = 20


def spread(count: int, most: int = MOST_POINTS) -> np.ndarray:
    """The indices of at most `most` of `count` points, evenly, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def roc(curves: Mapping[str, tuple[Any, Any]]) -> Options:
    """From each curve's false and true positive rates."""
    lines = [line(name, *np.array(rates)[:, spread(len(rates[0]))]) for name, rates in curves.items()]
    x, y = axis("False positive rate", **SHARE), axis("True positive rate", **SHARE)
    return chart(x, y, *lines, charts.guide([0, 1], [0, 1]), legend=True)


def importance(name: str, values: Mapping[str, float]) -> Options:
    """The features that are largest in size."""
    ordered = sorted(values.items(), key=lambda pair: -abs(pair[1]))
    return charts.ranked(name, dict(islice(ordered, MOST_FEATURES)))


def histogram(x: str, y: str, edges: Any, counts: Any, **y_options: Any) -> Options:
    middles = np.convolve(edges, [0.5, 0.5], "valid")
    heights = np.where(np.asarray(counts) > 0, counts, np.nan)
    series = bars(y, [], data=charts.pairs(middles, heights), barWidth="88%", barMaxWidth=60)
    across = axis(x, scale=True, splitLine={"show": False})
    return chart(across, axis(y, minInterval=1, **y_options), series)


def roads(paths: list[tuple[str, np.ndarray, Options]]) -> Options:
    """Lines on equal axes, for a square. Each is a name, rows that begin with x and y in m, and a style."""
    everywhere = np.concatenate([rows[:, :2] for _, rows, _ in paths]) / 1000
    low, high = everywhere.min(0), everywhere.max(0)
    reach = max(float((high - low).max()) * 0.53, 0.05)
    x, y = (
        axis(name, min=middle - reach, max=middle + reach, axisLine={"show": False})
        for name, middle in zip(("km", ""), ((low + high) / 2).tolist(), strict=True)
    )
    for one in (x, y):
        one["axisLabel"] |= {"showMinLabel": False, "showMaxLabel": False}
        one["splitLine"] |= {"showMinLine": False, "showMaxLine": False}
    common = {
        "type": "line",
        "showSymbol": False,
        "lineStyle": {"width": 1.2, "opacity": 0.8},
        "endLabel": {"show": len(paths) <= 12, "formatter": "{a}", "fontSize": 10, "color": "inherit"},
        "labelLayout": {"hideOverlap": True},
    }
    series = [
        common | {"name": name, "data": charts.numbers(rows / [1000, 1000, 1][: rows.shape[1]])} | style
        for name, whole, style in paths
        for rows in [whole[spread(len(whole), 150)]]
    ]
    margins = {"left": 40, "right": 16, "top": 10, "bottom": 46, "outerBoundsMode": "none"}
    return chart(x, y, *series, by_item=True) | {"grid": margins}
