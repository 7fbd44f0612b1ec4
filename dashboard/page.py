"""The fleet page: one for each browser tab, all drawn from the same board."""

from pathlib import Path

from nicegui import events, ui
from nicegui.elements import leaflet

from ..telemetry.errors import RoadpulseError
from . import fleet_view
from .charts import BLUE
from .sources import Source
from .trip_dialog import TripDialog
from .trip_log import Episode, feedback_on
from .widgets import Feed, Figures, Map, Table, Tiles, card, choice, legend
from .wording import clock

REFRESH_S = 0.5
_ASSETS = Path(__file__).parent / "assets"
_STYLES = (
    Path(leaflet.__file__).parent / "dist/leaflet/leaflet.css",
    _ASSETS / "look.css",
    _ASSETS / "page.css",
)


class FleetPage:
    def __init__(self, source: Source, tiles: Tiles | None) -> None:
        self._source, self._board = source, source.board
        ui.colors(primary=BLUE)
        for style in _STYLES:
            ui.add_css(style)
        self._trip = TripDialog(tiles, self._judge)
        with ui.element().classes("fleet"):
            self._lay_out_top()
            self._lay_out_middle(tiles)
            self._lay_out_bottom()
        self._refresh()
        ui.timer(REFRESH_S, self._refresh)

    def _lay_out_top(self) -> None:
        with ui.element("header").classes("bar"):
            ui.label("roadpulse").classes("brand")
            ui.label(self._source.name).classes("source")
            ui.space()
            self._clock, self._state = ui.label().classes("clock"), ui.label().props("role=status")
            self._trouble = ui.label().classes("trouble").props("role=alert")
        self._figures = Figures()

    def _lay_out_middle(self, tiles: Tiles | None) -> None:
        with card("Vehicles", "wide") as header:
            with header:
                self._plane = choice({False: "Map", True: "Plane"})
                legend(fleet_view.LEGEND)
            self._map = Map(tiles, "No positions yet. Each vehicle reports one every 10 s of a trip.")
            self._map.on("open", lambda event: self._open_trip(event.args))
        with card("Alert feed") as header:
            with header:
                self._to_review = choice({False: "All", True: "To review"})
            self._feed = Feed("No alerts.").on("open", self._open_alert).on("judge", self._judge)

    def _lay_out_bottom(self) -> None:
        with card("Drivers") as header:
            with header:
                self._safest_first = choice({False: "Riskiest", True: "Safest"})
            columns = ["Rank", "Driver", "Trips", "Distance", "Score"]
            self._drivers = Table(columns, "No scored trips yet.", lambda id_: self._search.set_value(id_))
        with card("Trips") as header:
            with header:
                self._search = ui.input(placeholder="Vehicle, driver or trip").props(
                    "dense outlined clearable"
                )
            self._trips = Table(
                ["Vehicle", "Driver", "Ended", "Distance", "Score"], "No trips.", self._open_trip
            )
        with ui.element().classes("stack"):
            with card("Models in service"):
                self._models = Table(["Model", "Version"], "No result has named a model yet.")
            with card("Latest rejects"):
                self._rejects = Table(["Reason", "Vehicle", "Detail"], "None.")

    def _refresh(self) -> None:
        source, board, vehicles = self._source, self._board, self._board.vehicles()
        self._state.text = source.state
        self._state.classes(replace="state bad" if source.trouble else "state")
        self._trouble.text = (
            f"No new results are coming; trying again. {source.trouble}" if source.trouble else ""
        )
        self._clock.text = clock(board.now_ms, "%Y-%m-%d %H:%M:%S UTC") if board.now_ms else ""
        self._figures.show(fleet_view.figures(source, vehicles))

        placed = board.vehicles(placed=True)
        planes = {log.plane for log in placed}
        self._plane.visible = len(planes) > 1
        self._map.show(fleet_view.scene(placed, planes.pop() if len(planes) == 1 else self._plane.value))
        waiting = (episode for episode in board.drowsy if episode.awaits_review)
        self._feed.show(fleet_view.alerts(waiting if self._to_review.value else board.alerts))
        self._drivers.show(fleet_view.drivers(board, self._safest_first.value))
        self._trips.show(fleet_view.trips(board, self._search.value or ""))
        self._models.show(fleet_view.models(board, vehicles))
        self._rejects.show(fleet_view.rejects(board))
        self._trip.refresh()

    def _open_trip(self, number: int) -> None:
        self._trip.open(next((log for log in self._board.logs.values() if log.number == number), None))

    def _open_alert(self, event: events.GenericEventArguments) -> None:
        episode = self._episode(event.args)
        self._trip.open(episode and self._board.log_of(episode))

    async def _judge(self, event: events.GenericEventArguments) -> None:
        episode, drowsy = self._episode(event.args["id"]), bool(event.args["drowsy"])
        if not episode or not episode.awaits_review:
            ui.notify("That alert has been judged, or is no longer in the dashboard's memory.")
            return
        episode.verdict = drowsy  # at once, so that a second click or dispatcher sends nothing
        try:
            ui.notify(await self._source.send(feedback_on(episode, self._board.log_of(episode), drowsy)))
        except (RoadpulseError, OSError) as error:
            episode.verdict = None
            ui.notify(f"Not sent: {error}", type="negative")

    def _episode(self, episode_id: str) -> Episode | None:
        logs = (log for log in self._board.logs.values() if episode_id in log.episodes)
        listed = (one for one in (*self._board.alerts, *self._board.drowsy) if one.id == episode_id)
        return next(listed, None) or next((log.episodes[episode_id] for log in logs), None)
