"""Tells what happens in the demo, a line at a time."""

from collections import Counter
from statistics import median

from rich.console import Console
from rich.text import Text

from ...dashboard.wording import clock, counted, measure, number, title
from ...models.artifact import Artifact
from ...replay.simulator import Fleet
from ...telemetry.results import Alert, Results, Score, Trip

_STYLES = {"alert": "yellow", "score": "green", "model": "bold cyan"}


class Story:
    def __init__(self, console: Console, fleet: Fleet) -> None:
        self._console, self.now_ms = console, 0
        self._strangers = set(fleet.truth().trips.filter("swapped")["trip_id"])
        self._counts = Counter[str]()
        self._unsigned: set[str | None] = set()  # trips that were scored before their driver had a signature
        self._flagged: set[str | None] = set()
        self._aucs: list[float] = []
        self._hot_loaded = False

    def tell(self, results: Results) -> None:
        for result in sorted([*results.alerts, *results.scores, *results.trips], key=lambda one: one.ts_ms):
            self.now_ms = max(self.now_ms, result.ts_ms)
            if isinstance(result, Alert):
                self._alert(result)
            elif isinstance(result, Score):
                self._score(result)
            else:
                self._trip(result)

    def examined(self, version: str, auc: float | None) -> None:
        if auc is None:
            return
        change = f" (was {self._aucs[-1]:.3f})" if self._aucs else ""
        self._say("model", f"drowsiness {version[:8]}: AUC {auc:.3f}{change} on simulated test drives")
        self._aucs.append(auc)

    def published(self, signatures: list[Artifact]) -> None:
        auc = median(artifact.metrics["auc"] or 0 for artifact in signatures)
        self._say("model", f"{len(signatures)} signatures published: median AUC {auc:.2f} on simulated trips")

    def end(self, messages: int) -> None:
        counts = ", ".join(counted(self._counts[thing], thing) for thing in ("alert", "score", "trip"))
        lines = [f"{messages:,} messages gave {counts}."]
        if self._aucs:
            lines.append(
                f"Drowsiness AUC went from {self._aucs[0]:.3f} to {self._aucs[-1]:.3f}, by feedback."
            )
        caught, strangers = len(self._flagged & self._strangers), len(self._strangers)
        lines.append(
            f"Signatures flagged {caught} of {counted(strangers, 'trip')} driven by a stranger, "
            f"and {len(self._flagged) - caught} by the enrolled driver."
        )
        self._console.print("\nAll of these figures are simulated:", style="bold")
        self._console.print(*(f"  {line}" for line in lines), sep="\n")

    def _alert(self, alert: Alert) -> None:
        if alert.phase != "start":
            return
        self._counts["alert"] += 1
        what = f"{alert.vehicle_id:7} {title(alert.kind)}, {measure(alert)}"
        if alert.kind == "unrecognized_driver":
            self._flagged.add(alert.trip_id)
            what += " (truly a stranger)" if alert.trip_id in self._strangers else " (a false alarm)"
        self._say("alert", what)

    def _score(self, score: Score) -> None:
        self._counts["score"] += 1
        if "signature" not in score.models:
            self._unsigned.add(score.trip_id)
        elif score.trip_id in self._unsigned and score.p_driver is not None and not self._hot_loaded:
            self._hot_loaded = True
            self._say(
                "model",
                f"{score.vehicle_id:7} hot-loaded its signature in mid-trip: {score.p_driver:.0%} match",
            )

    def _trip(self, trip: Trip) -> None:
        self._counts["trip"] += 1
        if trip.p_driver is None:
            self._strangers.discard(trip.trip_id or "")
        if trip.safety_score is None:
            return
        what = f"{trip.vehicle_id:7} {trip.safety_score:3.0f}/100 over {(trip.distance_m or 0) / 1000:.1f} km"
        if trip.p_driver is not None:
            what += f", {number(trip.p_driver, '{:.0%}')} match"
        factor, points = max(trip.factors.items(), key=lambda pair: pair[1])
        self._say("score", what + (f", -{points:.0f} for {title(factor).lower()}" if points >= 1 else ""))

    def _say(self, label: str, text: str) -> None:
        style = _STYLES[label]
        words = (text, style if label == "model" else "")
        self._console.print(Text.assemble((clock(self.now_ms), "dim"), "  ", (label, style), "  ", words))
