"""The `roadpulse` command."""

import gc
import logging
import sys

import typer

from ..telemetry.errors import RoadpulseError
from . import drowsiness, loss, models, rating, signature
from .dashboard import dashboard
from .demo import demo
from .edge import edge
from .replay import replay
from .report import report
from .schema import schema
from .simulate import simulate
from .tail import tail
from .webhook import webhook
from .worker import worker

app = typer.Typer(
    help="Live alerts and scores from vehicle telemetry.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(replay)
app.command()(simulate)
app.command()(dashboard)
app.command()(report)
app.command()(worker)
app.command()(edge)
app.command()(tail)
app.command()(webhook)
app.command()(schema)
app.add_typer(signature.app, name="signature")
app.add_typer(drowsiness.app, name="drowsiness")
app.add_typer(rating.app, name="rating")
app.add_typer(loss.app, name="loss")
app.add_typer(models.app, name="models")


def main() -> None:
    gc.set_threshold(100_000, 20, 20)  # each message is a few objects, and none is in a cycle
    logging.basicConfig(format="roadpulse: %(message)s")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # its errors come back as exceptions
    try:
        app()
    except (RoadpulseError, OSError) as error:
        print(f"roadpulse: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(1)
