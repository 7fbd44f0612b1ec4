"""Passes each vehicle's latest weather on to the engine."""

import msgspec

from ...models.artifact import Artifact
from ...models.weather import Reports
from ...telemetry.messages import WeatherFeedback
from ..state import Shelf

KEPT_REPORTS = 4
MAX_VEHICLES = 200_000


class WeatherDesk:
    def __init__(self) -> None:
        self.shelf = Shelf()
        self._changed: dict[str, Reports] = {}

    def add(self, report: WeatherFeedback) -> None:
        stored = self.shelf.items.get((report.vehicle_id, 0))
        earlier = msgspec.msgpack.decode(stored, type=Reports).reports if stored else []
        self._changed[report.vehicle_id] = reports = Reports([*earlier, report][-KEPT_REPORTS:])
        self.shelf.put((report.vehicle_id, 0), msgspec.msgpack.encode(reports))
        self.shelf.trim(MAX_VEHICLES)

    def publish(self) -> list[Artifact]:
        changed, self._changed = self._changed, {}
        return [
            Artifact(f"weather/{name}", params=msgspec.to_builtins(reports))
            for name, reports in changed.items()
        ]
