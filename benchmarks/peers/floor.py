"""The floor: aiokafka fetches and msgspec decodes. Its only output says when a round has ended."""

import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from . import gps, sensors
from .plan import MARKER, begin


async def main() -> None:
    plan = begin()
    decode = {"gps": gps.decode_fix, "sensors": sensors.decode_sample, "frames": sensors.decode_frame}[
        plan.kind
    ]
    consumer = AIOKafkaConsumer(plan.source, bootstrap_servers=plan.broker, auto_offset_reset="earliest")
    async with consumer, AIOKafkaProducer(bootstrap_servers=plan.broker) as producer:
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    decode(record.value)
                if records[-1].key.startswith(MARKER.encode()):
                    await producer.send(plan.sink, b"{}", records[-1].key)


uvloop.run(main())
