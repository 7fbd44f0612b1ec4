"""The runs of the benchmark, in order."""

import sys
import time
from argparse import Namespace
from dataclasses import asdict
from math import ceil
from typing import Any

from .checks import Outputs, compared
from .contenders import CHECKPOINT_S, CORE, EVERYTHING, FLOOR, KINDS, SHARES, Bench, Share
from .feed import Feed
from .fleet import new_fleet
from .latency import measure_latency
from .processes import Failure
from .report import Rows, cell
from .targets import targets
from .throughput import Run, measure

LARGE_FLEET = 10  # times the usual one
MOST_GROWTH = 3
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
        options, feed = self._options, self._feed(kind, self._options.vehicles)
        scales = "scale" in options.parts and kind in LARGE_SHARES
        names = {*(options.contenders if "throughput" in options.parts else ()), *[CORE] * scales}
        shares = {name: self._sized(SHARES[name][KINDS.index(kind)]) for name in SHARES if name in names}
        reference = None
        for name, share in shares.items():
            if reference and name in (EVERYTHING, FLOOR):
                run, outputs = await measure(self._bench, name, feed, shares[CORE])
            else:
                run, outputs = await self._spanning(name, feed, share)
            if name == CORE:
                shares[CORE] = share._replace(measured_s=run.fleet_s)
                reference = outputs
                run.output = f"{len(outputs.results):,}, the reference" if outputs else "none"
            self._runs.append(_judged(run, outputs, reference))
        if scales:
            self._scaled.append(_judged(*await measure(self._bench, CORE, feed, shares[CORE], 2), reference))
            feed = self._feed(kind, LARGE_FLEET * options.vehicles)
            self._scaled.append(
                _judged(*await self._spanning(CORE, feed, self._sized(LARGE_SHARES[kind])), None)
            )

    async def _spanning(self, name: str, feed: Feed, share: Share) -> tuple[Run, Outputs | None]:
        """Unless the size was given, a run too short to hold a checkpoint is replaced by a longer one."""
        feed = Feed(feed.fleet, feed.kind, share.vehicles) if share.vehicles else feed
        run, outputs = await measure(self._bench, name, feed, share)
        if self._options.size or run.spans_checkpoint is not False:
            return run, outputs
        growth = min(1.4 * CHECKPOINT_S / run.wall_s, MOST_GROWTH)
        return await measure(
            self._bench, name, feed, share._replace(measured_s=ceil(share.measured_s * growth))
        )

    def _feed(self, kind: str, vehicles: int) -> Feed:
        return Feed(new_fleet(vehicles, self._bench.seed, self._now_ms), kind)

    async def _latency(self) -> dict[str, Any]:
        options = self._options
        name = EVERYTHING if EVERYTHING in options.contenders else CORE
        fleet = new_fleet(min(options.live_vehicles, options.vehicles), self._bench.seed, self._now_ms)
        try:
            return await measure_latency(self._bench, name, fleet, options.live_seconds)
        except Failure as failure:
            return {"contender": name, "failure": str(failure)}

    def _sized(self, share: Share) -> Share:
        return share._replace(measured_s=max(round(share.measured_s * (self._options.size or 1)), 1))


def _judged(run: Run, outputs: Outputs | None, reference: Outputs | None) -> Run:
    """Check a run's outputs, and say how it went."""
    if reference and outputs and outputs is not reference:
        run.output = compared(reference, outputs, by_score=run.contender != EVERYTHING)
    figure = run.failure or f"{cell(run.samples_per_cpu_s)} samples a CPU-second; output {run.output}"
    print(f"{time.strftime('%X')} {run.input}, {run.workers} x {run.contender}: {figure}", file=sys.stderr)
    return run
