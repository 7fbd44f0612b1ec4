"""Measure roadpulse beside its peers on Apache Kafka or, with `breadth`, time every command."""

import logging
import secrets
import signal
import sys
import tempfile
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

import uvloop

from roadpulse.telemetry.errors import RoadpulseError
from tools.broker import Broker, Unavailable

from .breadth.cases import GROUPS, SIZES
from .breadth.run import run_breadth
from .contenders import KINDS, SHARES, Bench
from .report import print_report
from .suite import Suite

PARTS = ("throughput", "scale", "latency")


def parse() -> Namespace:
    parser = ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("command", nargs="?", choices=("stream", "breadth"), default="stream")
    add("--broker", metavar="HOST:PORT", help="a broker on this machine, instead of starting one")
    add("--seed", type=int, default=secrets.randbelow(10**6), help="a new one each time")
    add("--json", type=Path, metavar="FILE", help="write the JSON here too")

    add = parser.add_argument_group("stream").add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--contenders", nargs="+", choices=SHARES, default=tuple(SHARES))
    add("--inputs", nargs="+", choices=KINDS, default=KINDS)
    add("--vehicles", type=int, default=5000, help="the fleet's size")
    add(
        "--size", type=float, help="multiplies the measured input; without it, short runs are repeated longer"
    )
    add("--live-vehicles", type=int, default=1000, help="the fleet's size for latency")
    add("--live-seconds", type=int, default=15, help="how long latency is measured")
    add("--profiler", metavar="COMMAND", help="run during each measured span, with {pid} filled in")

    add = parser.add_argument_group("breadth").add_argument
    add("--groups", nargs="+", choices=("once", *GROUPS), default=("once", *GROUPS))
    add("--sizes", nargs="+", choices=SIZES, default=tuple(SIZES))
    options = parser.parse_args()
    if options.broker and options.broker.rpartition(":")[0] not in ("127.0.0.1", "localhost"):
        parser.error("--broker must be on 127.0.0.1 or localhost")
    if min(options.vehicles, options.live_vehicles, options.live_seconds, options.size or 1) <= 0:
        parser.error("sizes must be above 0")
    return options


def main() -> bool:
    """Return whether everything ran and every output matched. A missed target is a result, and no error."""
    options = parse()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="roadpulse-bench-")))
        broker = options.broker or stack.enter_context(Broker(folder / "kafka")).address
        bench = Bench(broker, folder, options.seed, options.profiler)
        if options.command == "breadth":
            tables = uvloop.run(run_breadth(bench, options.groups, options.sizes))
        else:
            tables = uvloop.run(Suite(bench, options).run())
    print_report(tables, options.json, seed=str(options.seed))
    rows = [row for table in tables.values() for row in table]
    return not any(row.get("failure") or row.get("output", "").startswith("DIFFERS") for row in rows)


if __name__ == "__main__":
    try:
        sys.exit(not main())
    except (Unavailable, RoadpulseError) as error:
        sys.exit(str(error))
