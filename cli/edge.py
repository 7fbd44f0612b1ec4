"""`roadpulse edge`."""

import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..telemetry.errors import RoadpulseError
from .options import Broker, Config, ModelsIn, models_in

if TYPE_CHECKING:
    from ..telemetry.results import Results
    from ..telemetry.settings import Settings

log = logging.getLogger(__name__)

GPSD_PORT = 2947


def edge(
    vehicle: Annotated[
        str | None, Option(metavar="ID", help="For input that names none. [default: the host's name]")
    ] = None,
    driver: Annotated[str | None, Option(metavar="ID", help="For input that names none.")] = None,
    gpsd: Annotated[str | None, Option(metavar="HOST[:PORT]", help="Read fixes from gpsd too.")] = None,
    state: Annotated[Path, Option(metavar="DIR", help="Holds the state and the spool.")] = Path(
        "roadpulse-edge"
    ),
    broker: Broker = None,
    models: ModelsIn = None,
    fleet_models: Annotated[bool, Option(help="Serve the models on the broker too.")] = True,
    spool_mb: Annotated[float, Option(min=0.001, max=1e6, help="The most unsent results to keep.")] = 256,
    shown: Annotated[
        str, Option("--print", metavar="TOPIC,...", help="The results to print, as JSON lines.")
    ] = "alerts",
    status: Annotated[bool, Option("--status", help="Print what waits and what was dropped.")] = False,
    config: Config = None,
) -> None:
    """Run the engine in a vehicle, on JSON lines or NMEA from standard input, or on gpsd."""
    import json
    import signal
    import socket
    import time

    from ..stream.edge.store import Store, spool_totals
    from ..telemetry.results import PUBLIC_TOPICS
    from ..telemetry.settings import load_settings

    if status:
        print(json.dumps({topic: totals._asdict() for topic, totals in spool_totals(state).items()}))
        return
    settings, topics = load_settings(config, broker=broker), shown.split(",")
    if not set(topics) <= set(PUBLIC_TOPICS):
        raise RoadpulseError(f"--print takes some of {','.join(PUBLIC_TOPICS)}, not {shown!r}")
    address, given, vehicle = gpsd and _address(gpsd), models_in(models), vehicle or socket.gethostname()
    store, stopped = Store(state, round(spool_mb * 1e6)), []
    logging.getLogger("roadpulse").setLevel(logging.INFO)
    _load_engine(settings)

    from ..models.folder import ModelFolder
    from ..models.service import Models
    from ..replay.live import LiveInput
    from ..stream.edge.host import EdgeHost
    from ..stream.edge.lines import Lines

    copied = [ModelFolder(state / "models")] if fleet_models else []
    host = EdgeHost(settings, Models(*given.folders, *copied), store, _Printer(topics))
    forwarder = None
    if broker or config or {"ROADPULSE_BROKER", "ROADPULSE_CONFIG"} & set(os.environ):
        from ..stream.edge.forwarding import Forwarder

        forwarder = Forwarder(settings, store, copied[0] if copied else None)
        forwarder.start()
    handlers = {
        number: signal.signal(number, lambda *_: stopped.append(True))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    lines, live = Lines(sys.stdin.fileno(), address or None), LiveInput(vehicle, driver)
    log.info("ready, as vehicle %r", vehicle)
    while not (stopped or lines.ended):
        host.step(live.messages(lines.read()), time.monotonic(), time.time_ns() // 10**6)
    if not stopped:
        host.finish()
    host.save()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if forwarder and not stopped:
        forwarder.drain()
    if waiting := sum(totals.waiting for totals in spool_totals(state).values()):
        log.info("%d results wait in %s", waiting, state)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.partition(":")
    if not host or (port and not (port.isdecimal() and int(port) < 2**16)):
        raise RoadpulseError(f"--gpsd takes HOST or HOST:PORT, not {text!r}")
    return host, int(port or GPSD_PORT)


def _load_engine(settings: "Settings") -> None:
    """Numba imports SciPy wherever it is installed, which costs time and memory that no kernel needs."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.modules.setdefault("scipy", None)  # type: ignore
    from ..stream.engine import warm_up

    warm_up(settings)
    if sys.modules["scipy"] is None:
        del sys.modules["scipy"]


class _Printer:
    """Prints the chosen results, and explains the first reject of each reason."""

    def __init__(self, topics: list[str]) -> None:
        import msgspec

        self._topics, self._reasons, self._encode = topics, set[str](), msgspec.json.Encoder().encode_lines

    def __call__(self, results: "Results") -> None:
        if records := [record for topic in self._topics for record in getattr(results, topic)]:
            sys.stdout.buffer.write(self._encode(records))
            sys.stdout.buffer.flush()
        for reject in results.rejects:
            if reject.reason not in self._reasons:
                self._reasons.add(reject.reason)
                log.warning("rejecting input as %s: %r", reject.reason, reject.detail)
