"""A vehicle's latest weather readings. They reach the engine from the learner, as models do."""

from msgspec import Struct

from ..telemetry.messages import WeatherFeedback
from ..telemetry.units import HOUR_MS
from .artifact import Artifact

READINGS = WeatherFeedback.__struct_fields__[2:]
GOOD_FOR_MS = 3 * HOUR_MS


class Reports(Struct):
    reports: list[WeatherFeedback]


class Weather:
    def __init__(self, artifact: Artifact) -> None:
        self.version = artifact.version
        self._reports = sorted(artifact.params_as(Reports).reports, key=lambda report: -report.ts_ms)

    def at(self, ts_ms: int) -> dict[str, float | None]:
        """The last readings made by `ts_ms`, if they are recent."""
        report = next((report for report in self._reports if 0 <= ts_ms - report.ts_ms <= GOOD_FOR_MS), None)
        return {name: getattr(report, name) for name in READINGS} if report else {}
