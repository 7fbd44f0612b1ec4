"""A worker's Prometheus metrics, and its liveness and readiness."""

import threading
from collections import Counter as Tally
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import Counter, Gauge, Histogram, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from ...models.service import KINDS, Models

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 600)

MESSAGES = Counter("roadpulse_messages", "Input messages read", ["topic"])
RESULTS = Counter("roadpulse_results", "Results made", ["topic"])
REJECTS = Counter("roadpulse_rejects", "Input messages rejected", ["reason"])
FORWARDED = Counter("roadpulse_forwarded", "Messages passed on to their vehicle's partition")
FAILURES = Counter("roadpulse_task_failures", "Tasks dropped, to be restored from their checkpoints")
REFUSED_MODELS = Gauge("roadpulse_models_refused", "Model versions refused since the start")
LAG = Gauge("roadpulse_lag_messages", "Messages waiting on this worker's partitions", ["topic"])
VEHICLES = Gauge("roadpulse_vehicles", "Vehicles in state")
MODELS = Gauge("roadpulse_model", "The fleet-wide models in service", ["name", "version"])
LATENCY_SECONDS = Histogram(
    "roadpulse_latency_seconds", "From a batch's oldest send to its results", buckets=_SECONDS
)
CHECKPOINT_SECONDS = Histogram(
    "roadpulse_checkpoint_seconds", "Time to commit a checkpoint", buckets=_SECONDS
)


def count_results(topic: str, records: list[Any]) -> None:
    RESULTS.labels(topic).inc(len(records))
    if topic == "rejects":
        for reason, count in Tally(reject.reason for reject in records).items():
            REJECTS.labels(reason).inc(count)


def show(lags: dict[str, int], models: Models, refused: int) -> None:
    for topic in ("gps", "sensors", "examples", "feedback", *lags):
        LAG.labels(topic).set(lags.get(topic, 0))
    MODELS.clear()
    for name in KINDS:
        if model := models.get(name):
            MODELS.labels(name, model.version).set(1)
    REFUSED_MODELS.set(models.refused + refused)


class _Quiet(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve(host: str, port: int, probes: dict[str, Callable[[], bool]]) -> None:
    """Serve `/metrics`, and each probe's path as 200 or 503, on a thread."""
    metrics = make_wsgi_app()

    def app(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            return metrics(environ, start_response)
        probe = probes.get(environ["PATH_INFO"])
        status = "404 Not Found" if probe is None else "200 OK" if probe() else "503 Service Unavailable"
        start_response(status, [("Content-Type", "text/plain")])
        return [status.encode()]

    server = make_server(host, port, app, ThreadingWSGIServer, _Quiet)
    threading.Thread(target=server.serve_forever, daemon=True).start()
