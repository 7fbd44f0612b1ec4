"""The runs of the benchmark, in order."""

import sys
import time
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from .checks import compared
from .contenders import CHECKPOINT_S, CORE, EVERYTHING, FLOOR, KINDS, SHARES, Bench, Share
from .feed import Feed
from .fleet import new_fleet
from .latency import measure_latency
from .processes import Failure
from .report import Rows, cell
from .targets import targets
from .throughput import Run, measure

LARGE_FLEET = 10  # times the usual one
LARGE_SHARES = {"gps": Share(10, 20), "sensors": Share(1, 2)}


class Suite:
    def __init__(self, bench: Bench, options: Namespace) -> None:
        self._bench, self._options, self._now_ms = bench, options, time.time_ns() // 10**6
        self._runs: list[Run] = []
        self._scaled: list[Run] = []

    async def run(self) -> dict[str, Rows]:
        parts = self._options.parts
        for kind in self._options.inputs if {"throughput", "scale"} & set(parts) else ():
            await self._on_input(kind)
        latency = await self._latency() if "latency" in parts else {}
        shared = {name: value for name, value in latency.items() if name != "alerts"}
        delays = [{"alerts": source} | row | shared for source, row in latency.get("alerts", {}).items()]
        return {
            "throughput": list(map(asdict, self._runs)),
            "scale": list(map(asdict, self._scaled)),
            "latency": delays or [shared] * bool(shared),
            "targets": list(targets(self._runs, self._scaled, latency)),
        }

    async def _on_input(self, kind: str) -> None:
        options, ours = self._options, None
        feed = Feed(new_fleet(options.vehicles, self._bench.seed, self._now_ms), kind)
        scales = "scale" in options.parts and kind in LARGE_SHARES
        names = {*(options.contenders if "throughput" in options.parts else ()), *[CORE] * scales}
        rounds = [(name, 1, self._runs) for name in SHARES if name in names] + [
            (CORE, 2, self._scaled)
        ] * scales
        for name, workers, table in rounds:
            share = self._sized(SHARES[name][KINDS.index(kind)])
            own = Feed(feed.fleet, kind, share.vehicles) if share.vehicles else feed
            run, outputs = await measure(self._bench, name, own, share, workers)
            if run.failure is None and (name, workers) == (CORE, 1):
                ours, run.output = outputs, f"{len(outputs.results):,}, the reference"
            elif run.failure is None and ours and name != FLOOR:
                run.output = compared(ours, outputs, by_score=name != EVERYTHING)
            table.append(_said(run))
        if scales:
            feed = Feed(new_fleet(LARGE_FLEET * options.vehicles, self._bench.seed, self._now_ms), kind)
            run, _ = await measure(self._bench, CORE, feed, self._sized(LARGE_SHARES[kind]))
            self._scaled.append(_said(run))

    async def _latency(self) -> dict[str, Any]:
        options = self._options
        name = EVERYTHING if EVERYTHING in options.contenders else CORE
        fleet = new_fleet(min(options.live_vehicles, options.vehicles), self._bench.seed, self._now_ms)
        try:
            return await measure_latency(self._bench, name, fleet, options.live_seconds)
        except Failure as failure:
            return {"contender": name, "failure": str(failure)}

    def _sized(self, share: Share) -> Share:
        return share._replace(measured_s=max(round(share.measured_s * self._options.size), 1))


def _said(run: Run) -> Run:
    if run.failure is None and run.contender != FLOOR:
        run.spans_checkpoint = run.wall_s >= CHECKPOINT_S
    figure = run.failure or f"{cell(run.samples_per_cpu_s)} samples a CPU-second; output {run.output}"
    print(f"{time.strftime('%X')} {run.input}, {run.workers} x {run.contender}: {figure}", file=sys.stderr)
    return run
