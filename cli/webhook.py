"""`roadpulse webhook`."""

import logging
from typing import Annotated

from typer import Argument, Option

from .options import Broker, Config


def webhook(
    url: Annotated[str, Argument(metavar="URL", envvar="ROADPULSE_WEBHOOK_URL", help="Where to POST.")],
    broker: Broker = None,
    cooldown: Annotated[
        float, Option(metavar="S", min=0, help="Withhold a vehicle's warnings of one kind for this long.")
    ] = 0,
    group: Annotated[str, Option(help="The consumer group: one for each receiver.")] = "webhook",
    from_start: Annotated[bool, Option("--from-start", help="A new group begins with the oldest.")] = False,
    config: Config = None,
) -> None:
    """Deliver alerts to a URL, signed with ROADPULSE_WEBHOOK_SECRET."""
    import asyncio
    import signal

    from ..stream.webhook import Webhook
    from ..telemetry.settings import load_settings

    delivery = Webhook(load_settings(config, broker=broker), url, group, cooldown)
    logging.getLogger("roadpulse").setLevel(logging.INFO)

    async def run() -> None:
        running = asyncio.ensure_future(delivery.run(from_start))
        signal.signal(signal.SIGTERM, lambda *_: running.get_loop().call_soon_threadsafe(running.cancel))
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()

    asyncio.run(run())
