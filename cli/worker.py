"""`roadpulse worker`."""

import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..telemetry.errors import RoadpulseError
from .logs import log_as_json
from .options import Broker, Config, Learn, ModelsIn, models_in

if TYPE_CHECKING:
    from ..telemetry.settings import Settings

log = logging.getLogger(__name__)


def worker(
    broker: Broker = None,
    models: ModelsIn = None,
    learn: Learn = None,
    metrics_port: Annotated[int | None, Option(help="Serve /metrics, /live and /ready on this port.")] = None,
    config: Config = None,
) -> None:
    """Process the input topics. Start more workers to share the partitions."""
    from ..telemetry.settings import load_settings

    settings = load_settings(config, broker=broker, learn=learn, metrics_port=metrics_port)
    models_in(models)
    log_as_json()
    code = _run(settings, models)
    logging.shutdown()
    os._exit(code)  # Faust's consumer thread can outlive a broker that has gone


def _run(settings: "Settings", models: Path | None) -> int:
    import uvloop

    from ..stream.kafka.worker import run_worker

    sys.setswitchinterval(0.001)  # the consumer has a thread of its own
    try:
        uvloop.run(run_worker(settings, models))
    except (RoadpulseError, OSError) as error:
        log.error("%s", error)
        return 1
    except Exception:
        log.exception("the worker cannot go on")
        return 1
    log.info("handed over")
    return 0
