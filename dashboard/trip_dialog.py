"""One trip, over the fleet page, and live while the trip goes on."""

from collections.abc import Callable
from typing import Any

from nicegui import ui

from . import fleet_view, trip_view
from .trip_log import TripLog
from .widgets import Chart, Feed, Figures, Map, Tiles, card, legend


class TripDialog:
    def __init__(self, tiles: Tiles | None, on_judge: Callable[..., Any]) -> None:
        self.log: TripLog | None = None
        with ui.dialog() as self._dialog, ui.element().classes("trip"):
            with ui.element("header").classes("bar"):
                self._title, self._trip_id = ui.label().classes("brand"), ui.label().classes("source")
                ui.space()
                ui.button("Close", on_click=self._dialog.close).props("flat dense no-caps")
            self._figures = Figures()
            with card("Route", "route") as header:
                with header:
                    legend(trip_view.LEGEND)
                self._map = Map(tiles, "This trip has no positions.")
            with card("Events"):
                self._feed = Feed("No alerts on this trip.").on("judge", on_judge)
            self._charts = {
                trip_view.costs: Chart("What cost it points", "No score: that takes 500 m of GPS."),
                trip_view.speed: Chart("Speed, km/h over 30 s", "No GPS on this trip."),
                trip_view.drowsiness: Chart("Drowsiness", "No sensors, or no trained model yet."),
                trip_view.driver_match: Chart("Driver match", "No signature has judged this trip."),
            }

    def open(self, log: TripLog | None) -> None:
        if log is None:
            ui.notify("That trip is no longer in the dashboard's memory.")
            return
        self.log = log
        self._dialog.open()
        self.refresh()

    def refresh(self) -> None:
        if not (log := self.log) or not self._dialog.value:
            return
        self._title.text = fleet_view.who(log.vehicle_id, log.driver_id)
        self._trip_id.text = f"Trip {log.trip_id}" if log.trip_id else "Outside any trip"
        self._figures.show(trip_view.figures(log))
        self._map.show(trip_view.scene(log))
        self._feed.show(fleet_view.alerts(log.episodes.values()))
        for draw, chart in self._charts.items():
            chart.show(draw(log))
