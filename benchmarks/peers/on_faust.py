"""Faust: an agent that takes a message at a time, and a Table with a changelog."""

import asyncio
import logging

import faust
import uvloop

from .job import Job
from .plan import begin

plan = begin()
job = Job(plan)


async def main() -> None:
    app = faust.App(
        plan.name,
        broker=f"kafka://{plan.broker}",
        broker_commit_interval=plan.checkpoint_s,
        topic_partitions=plan.partitions,
        topic_disable_leader=True,
        stream_recovery_delay=0,
        producer_linger=0.1,
        key_serializer="raw",
        value_serializer="raw",
        datadir=plan.folder,
        web_enabled=False,
        loop=asyncio.get_running_loop(),
    )
    source, sink = (app.topic(name, key_type=bytes, value_type=bytes) for name in (plan.source, plan.sink))
    states = app.Table("states", key_type=bytes, value_type=bytes)

    @app.agent(source)
    async def core(stream: faust.Stream) -> None:
        async for key, value in stream.items():
            own = job.load(states.get(key))
            results = job.step(own, value)
            states[key] = job.dump(own)
            for result in results:
                await sink.send(key=key, value=result)

    await app.start()
    await app.wait_until_stopped()


logging.basicConfig()  # or an agent's crash would go unsaid
uvloop.run(main())
