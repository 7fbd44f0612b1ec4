"""Serves the page from a thread. NiceGUI's app is global, so a process does this once."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI
from nicegui import app, ui

from ..telemetry.errors import RoadpulseError
from .guard import Guard, is_loopback
from .page import FleetPage
from .sources import Source
from .widgets import Tiles

SHORTEST_TOKEN = 16
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">'
    '<path d="M1 8h3l2-5 4 10 2-5h3" fill="none" stroke="#2563eb" stroke-width="2"/></svg>'
)


@contextmanager
def serving(
    source: Source,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
    tiles: Tiles | None = None,
) -> Iterator[str]:
    """Yields the page's address. Port 0 is any free one."""
    if token is None and not is_loopback(host):
        raise RoadpulseError(
            f"other machines could reach {host!r}: set a token, in ROADPULSE_DASHBOARD_TOKEN"
        )
    if token is not None and len(token) < SHORTEST_TOKEN:
        raise RoadpulseError(f"the token must have at least {SHORTEST_TOKEN} characters")
    site = FastAPI(openapi_url=None)
    guarded = Guard(site, token, _origin(tiles.url) if tiles else "")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise RoadpulseError(f"cannot listen on port {port} of {host}: {error.strerror}") from None

    @ui.page("/", response_timeout=30)
    def page() -> None:
        FleetPage(source, tiles)

    app.on_startup(source.run)
    ui.run_with(
        site,
        title="roadpulse",
        favicon=_ICON,
        language="en-US",
        tailwind=False,
        reconnect_timeout=15,
        message_history_length=100,
        cache_control_directives="no-cache",
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    server = uvicorn.Server(uvicorn.Config(guarded, log_level="error", timeout_graceful_shutdown=2))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise RoadpulseError("the page's server did not start")
            time.sleep(0.02)
        yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(5)


def _origin(tile_url: str) -> str:
    parts = urlsplit(tile_url)
    if parts.scheme not in ("http", "https") or not all(f"{{{axis}}}" in tile_url for axis in "zxy"):
        raise RoadpulseError("--tiles takes an address such as https://tiles.example.com/{z}/{x}/{y}.png")
    return f"{parts.scheme}://{parts.netloc.replace('{s}', '*')}"
