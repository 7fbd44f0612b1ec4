"""The `roadpulse` command."""

import sys

import typer

from ..telemetry.errors import RoadpulseError
from . import loss, rating, signature
from .demo import demo
from .replay import replay
from .simulate import simulate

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
app.add_typer(signature.app, name="signature")
app.add_typer(rating.app, name="rating")
app.add_typer(loss.app, name="loss")


def main() -> None:
    try:
        app()
    except (RoadpulseError, OSError) as error:
        print(f"roadpulse: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(1)
