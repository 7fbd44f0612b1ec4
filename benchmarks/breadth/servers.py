"""The commands that never end by themselves, each timed until it has dealt with its input."""

import asyncio
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import orjson

from tools.broker import free_port

from ..contenders import Running, get
from ..processes import ROADPULSE, Process
from ..topics import Topics


async def serve(
    arguments: list[str], topics: Topics, variables: dict[str, str], folder: Path
) -> dict[str, float]:
    port = free_port()
    options = {
        "worker": ["--metrics-port", port],
        "dashboard": ["--port", port],
        "webhook": [f"http://127.0.0.1:{port}"],
    }[arguments[0]]
    began_s = time.monotonic()
    with closing(Process([*ROADPULSE, *arguments, *options], variables, folder / "log", folder)) as process:
        running = Running([process], [port])
        extra = await SERVERS[arguments[0]](running, topics)
        cost = {"wall_s": time.monotonic() - began_s, "cpu_s": process.cpu_s(), "peak_mb": process.peak_mb()}
        await asyncio.to_thread(process.stop)  # a worker commits as it leaves
    return cost | extra


async def _worker(running: Running, topics: Topics) -> dict[str, float]:
    """Its rate leaves out the start-up."""
    messages = await topics.count("gps") + await topics.count("sensors")
    counters = tuple(f'roadpulse_messages_total{{topic="{topic}"}}' for topic in ("gps", "sensors"))
    await running.until(lambda: get(running.ports[0], "/ready"))
    ready_s, before = time.monotonic(), running.metric(counters)
    await running.until(lambda: running.metric(counters) >= messages)
    return {"messages": messages, "messages_per_s": (messages - before) / (time.monotonic() - ready_s)}


async def _dashboard(running: Running, _: Topics) -> dict[str, float]:
    await running.until(lambda: get(running.ports[0], "/"))
    return {}


async def _webhook(running: Running, topics: Topics) -> dict[str, float]:
    waiting = {orjson.loads(record.value)["id"] for record in await topics.receive_rest()}

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            waiting.discard(orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))["id"])
            self.send_response_only(204)
            self.end_headers()

    alerts = len(waiting)
    with ThreadingHTTPServer(("127.0.0.1", running.ports[0]), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        try:
            await running.until(lambda: not waiting)
        finally:
            receiver.shutdown()
    return {"messages": alerts}


SERVERS = {"worker": _worker, "dashboard": _dashboard, "webhook": _webhook}
