"""The targets, and the figures set against them. Runs that failed, or whose outputs differ, give none."""

from collections.abc import Iterator
from typing import Any

from .contenders import CORE, EVERYTHING, FLOOR, PEERS
from .throughput import Run

ON_JSON = {"quix": 5, "bytewax": 2, "faust": 30, "kafka-streams": 2, FLOOR: 0.5}
ON_FRAMES = {peer: 2 for peer in PEERS if peer != FLOOR}
FRAMES_OVER_JSON = 5
EVERYTHING_OVER_CORE = 0.5
LARGE_FLEET_COST = 1.5
TWO_WORKERS = 1.7
P99_MS = 50


def target(what: str, measured: float | None, goal: float, most: bool = False) -> dict[str, Any]:
    met = None if measured is None else measured <= goal if most else measured >= goal
    return {"target": what, "measured": measured, "goal": f"{'<=' if most else '>='} {goal}", "met": met}


def targets(runs: list[Run], scaled: list[Run], latency: dict[str, Any]) -> Iterator[dict[str, Any]]:
    found = {(run.contender, run.input): run for run in runs}
    for run in runs:
        core, goals = found.get((CORE, run.input)), ON_FRAMES if run.input == "frames" else ON_JSON
        if run.contender in goals:
            yield target(f"{run.input}: core job / {run.contender}", _ratio(core, run), goals[run.contender])
        elif run.contender == EVERYTHING and run.input != "frames":
            yield target(f"{run.input}: everything on / core job", _ratio(run, core), EVERYTHING_OVER_CORE)
        elif run is core and run.input == "frames":
            yield target("frames / sensor JSON", _ratio(run, found.get((CORE, "sensors"))), FRAMES_OVER_JSON)
    for run in scaled:
        core = found.get((CORE, run.input))
        if run.workers > 1:
            ratio = _ratio(run, core, "samples_per_wall_s")
            yield target(f"{run.input}: two workers / one, by the wall clock", ratio, TWO_WORKERS)
        else:
            what = f"{run.input}: cost of a sample, {run.vehicles:,} vehicles / {core.vehicles:,}"
            yield target(what, _ratio(core, run), LARGE_FLEET_COST, most=True)
    if latency:
        p99_ms = latency.get("alerts", {}).get("all", {}).get("p99_ms")
        yield target("sample to alert, p99 in ms", p99_ms, P99_MS, most=True)


def _ratio(a: Run | None, b: Run | None, rate: str = "samples_per_cpu_s") -> float | None:
    if any(run is None or run.failure or run.output.startswith("DIFFERS") for run in (a, b)):
        return None
    return getattr(a, rate) / getattr(b, rate)
