"""`roadpulse demo`."""

from typing import Annotated

from typer import Option

from ..options import parse_speed


def demo(
    speed: Annotated[str, Option(metavar="N|max", help="Times real time.")] = "40",
    minutes: Annotated[int, Option(min=8, max=600, help="How long the simulated fleet drives.")] = 30,
    page: Annotated[bool, Option(help="Serve the live page on this machine.")] = True,
    port: Annotated[int, Option(min=0, max=65535, help="The page's port; 0 for any free one.")] = 0,
    stay: Annotated[bool, Option("--stay", help="Keep the page up at the end, until Ctrl-C.")] = False,
) -> None:
    """Watch a simulated fleet raise alerts and train its models. Needs no broker and no data."""
    pace = parse_speed(speed)
    from .run import run

    run(pace, minutes, port if page else None, stay)
