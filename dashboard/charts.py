"""ECharts options, in one look for the page and the reports.

Names go in as data only, never into a formatter or a key, so ECharts shows them as text.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Options = dict[str, Any]

BLUE, AMBER, GREEN, RED, VIOLET, GREY = "#2563eb", "#e08a00", "#0f9d76", "#dc2626", "#7c3aed", "#94a3b8"
PALETTE = [BLUE, AMBER, GREEN, RED, VIOLET, "#0891b2", "#db2777", "#65a30d", "#92400e", "#475569"]
SHARE = {"min": 0, "max": 1, "interval": 0.25}
_INK, _RULE = "#64748b", "#e8edf3"


def axis(name: str = "", **options: Any) -> Options:
    """Of numbers or, with `data`, of those categories."""
    categories = "data" in options
    return {
        "type": "category" if categories else "value",
        "name": name,
        "nameLocation": "middle",
        "nameGap": 28,
        "nameTextStyle": {"color": _INK},
        "axisLabel": {"color": _INK, "hideOverlap": True},
        "axisLine": {"show": categories, "onZero": False, "lineStyle": {"color": _RULE}},
        "axisTick": {"show": False},
        "splitLine": {"show": not categories, "lineStyle": {"color": _RULE}},
    } | options


def time_axis(**options: Any) -> Options:
    return axis(type="time", splitNumber=4, splitLine={"show": False}, **options)


def chart(x: Options, y: Options, *series: Options, legend: bool = False, by_item: bool = False) -> Options:
    rows = 1 + sum(len(one["name"]) + 6 for one in series) // 90
    return {
        "animation": False,
        "useUTC": True,
        "color": PALETTE,
        "grid": {
            "left": 8,
            "right": 20,
            "top": 14 + 22 * rows * legend,
            "bottom": 8,
            "outerBoundsMode": "same",
        },
        "legend": {
            "show": legend,
            "top": 0,
            "left": 0,
            "icon": "roundRect",
            "itemHeight": 4,
            "itemWidth": 14,
        },
        "tooltip": {"trigger": "item" if by_item else "axis", "confine": True},
        "xAxis": x,
        "yAxis": y,
        "series": list(series),
    }


def line(name: str, x: Any, y: Any, **options: Any) -> Options:
    return {"type": "line", "name": name, "data": pairs(x, y), "showSymbol": False} | options


def guide(x: Sequence[float], y: Sequence[float]) -> Options:
    """A dashed line to compare with."""
    return line("", x, y, color=GREY, lineStyle={"type": "dashed", "width": 1}, tooltip={"show": False})


def dots(name: str, x: Any, y: Any, labels: Iterable[str] | None = None, **options: Any) -> Options:
    data = pairs(x, y)
    if labels is not None:
        data = [{"name": label, "value": pair} for label, pair in zip(labels, data, strict=True)]
    return {"type": "scatter", "name": name, "data": data, "symbolSize": 7} | options


def bars(name: str, values: Any, **options: Any) -> Options:
    return {"type": "bar", "name": name, "data": numbers(values), "barMaxWidth": 26} | options


def ranked(name: str, values: Mapping[str, float], color: str = BLUE) -> Options:
    """A bar for each name, from the top down."""
    labels = {"color": _INK, "interval": 0, "width": 220, "overflow": "truncate"}
    names = axis(data=list(values), inverse=True, axisLabel=labels)
    return chart(axis(name), names, bars(name, list(values.values()), color=color, barMaxWidth=16))


def labelled(options: Options) -> Options:
    """The bars of `ranked`, each with its value written beside it."""
    options["series"][0]["label"] = {"show": True, "position": "right", "color": _INK}
    options["xAxis"]["boundaryGap"] = [0, 0.1]
    return options


def shaded(spans: Iterable[Sequence[float]], color: str) -> Options:
    """To add to a series: bands from each start to its end."""
    data = [[{"xAxis": start}, {"xAxis": end}] for start, end in spans]
    return {"markArea": {"silent": True, "itemStyle": {"color": color, "opacity": 0.14}, "data": data}}


def numbers(values: Any) -> list[Any]:
    """Rounded for show, with None for what is missing. A column of small numbers keeps more places."""
    array = np.asarray(values, float)
    largest = np.abs(array).max(0, where=np.isfinite(array), initial=1e-12)
    scale = 10 ** np.maximum(4, 3 - np.floor(np.log10(largest)))
    array = np.rint(array * scale) / scale
    return np.where(np.isfinite(array), array, np.array(None)).tolist()


def pairs(x: Any, y: Any) -> list[Any]:
    return numbers(np.column_stack([np.asarray(x, float), np.asarray(y, float)]))
