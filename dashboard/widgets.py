"""The page's parts. Each has `show`, which sends the browser nothing when nothing has changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec
from nicegui import ui

from .charts import Options
from .fleet_view import Row

_NUMERIC = ("Trips", "Distance", "Score")


class Tiles(NamedTuple):
    url: str
    credit: str


@contextmanager
def card(heading: str, classes: str = "") -> Iterator[ui.element]:
    """Yields the heading's row, for controls."""
    with ui.element("section").classes(f"card {classes}").props(f'aria-label="{heading}"'):
        with ui.element("header") as header:
            ui.label(heading).classes("heading").props("role=heading aria-level=2")
        yield header


def choice(options: dict[Any, str]) -> ui.toggle:
    return ui.toggle(options, value=next(iter(options))).props("dense flat no-caps")


def legend(colors: dict[str, str]) -> None:
    for name, color in colors.items():
        ui.label(name).classes("key").style(f"--color: {color}")


class _JsonElement(ui.element):
    """Takes its content as JSON text, which neither NiceGUI nor Vue then watches item by item."""

    def show(self, content: Any) -> None:
        if (text := msgspec.json.encode(content).decode()) != self.props.get("content"):
            self.props["content"] = text


class Map(_JsonElement, component="assets/map.js"):
    """Emits `open`, with the last item of the dot that was clicked."""

    def __init__(self, tiles: Tiles | None, empty: str) -> None:
        super().__init__()
        self.props.update(tiles=tiles and tiles._asdict(), empty=empty)


class Feed(_JsonElement, component="assets/feed.js"):
    """Emits `open` with an alert's id, and `judge` with its id and whether the driver was drowsy."""

    def __init__(self, empty: str) -> None:
        super().__init__()
        self.props["empty"] = empty


class Figures(ui.element):
    def __init__(self) -> None:
        super().__init__()
        self.classes("figures")
        self._labels: dict[str, tuple[ui.label, ui.label]] = {}

    def show(self, figures: dict[str, tuple[str, str]]) -> None:
        for name, (value, note) in figures.items():
            if name not in self._labels:
                with self, ui.element().classes("card figure").props(f'role=group aria-label="{name}"'):
                    ui.label(name).classes("name")
                    self._labels[name] = ui.label().classes("value"), ui.label().classes("note")
            self._labels[name][0].text, self._labels[name][1].text = value, note


class Table:
    def __init__(self, columns: list[str], empty: str, on_click: Callable[[Any], Any] | None = None) -> None:
        described = [
            {"name": name, "label": name, "field": name, "align": "right" if name in _NUMERIC else "left"}
            for name in columns
        ]
        self._table = ui.table(rows=[], columns=described).props("dense flat hide-bottom")
        self._empty = ui.label(empty).classes("empty")
        if on_click:
            self._table.on(
                "rowClick", lambda event: on_click(event.args["id"]), js_handler="(_, row) => emit(row)"
            )

    def show(self, rows: list[Row]) -> None:
        self._table.visible, self._empty.visible = bool(rows), not rows
        if rows != self._table.rows:
            self._table.rows = rows


class Chart:
    def __init__(self, heading: str, empty: str, classes: str = "") -> None:
        with card(heading, classes):
            self._chart, self._empty = ui.echart({}), ui.label(empty).classes("empty")

    def show(self, options: Options | None) -> None:
        self._chart.visible, self._empty.visible = bool(options), not options
        if options and options != self._chart.options:
            self._chart.props["options"] = options
