"""`roadpulse dashboard`."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..dashboard import ui_library
from ..telemetry.errors import RoadpulseError
from .options import Broker, Config


def dashboard(
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="A replay's output folder. Without it, follow Kafka.")
    ] = None,
    broker: Broker = None,
    from_start: Annotated[bool, Option("--from-start", help="Read all that the topics still hold.")] = False,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 for any free one.")] = 8050,
    token: Annotated[
        str | None, Option(envvar="ROADPULSE_DASHBOARD_TOKEN", help="What a visitor must add as ?token=.")
    ] = None,
    tiles: Annotated[
        str | None,
        Option(metavar="URL", help="Map tiles by {z}/{x}/{y}. Their server learns where you look."),
    ] = None,
    tiles_credit: Annotated[
        str, Option(metavar="TEXT", help="The credit that the tiles' owner asks for.")
    ] = "",
    config: Config = None,
) -> None:
    """Serve the live fleet page, until Ctrl-C."""
    ui_library()
    from ..dashboard.folder import holds_results
    from ..dashboard.server import serving
    from ..dashboard.sources import FolderSource, KafkaSource
    from ..dashboard.widgets import Tiles
    from ..telemetry.settings import load_settings

    if folder and broker:
        raise RoadpulseError("give either a folder or --broker HOST:PORT")
    if folder and not (folder.is_dir() and (holds_results(folder) or not any(folder.iterdir()))):
        raise RoadpulseError(f"{folder} is not a folder that `roadpulse replay --out` writes to")
    source = FolderSource(folder) if folder else KafkaSource(load_settings(config, broker=broker), from_start)
    treat_sigterm_as_ctrl_c()
    with serving(source, host, port, token, Tiles(tiles, tiles_credit) if tiles else None) as address:
        print(f"{source.name}: see {address}" + ("/?token=..." if token else ""), flush=True)
        wait_for_ctrl_c()


def treat_sigterm_as_ctrl_c() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def wait_for_ctrl_c() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)
