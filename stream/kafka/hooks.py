"""Every use of Faust's private hooks. Its per-message path is slow, so agents get whole fetches."""

import asyncio
import logging
import time
from itertools import count
from typing import Any, NamedTuple, Protocol

import faust
import uvloop
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import ConsumerMessage

from ...telemetry.settings import Settings
from .fetching import POLL_S, fetch, new_batch_consumer
from .inbox import Fetch
from .reading import group_of

# Faust logs each service under the module of its class.
logging.getLogger(__name__).setLevel(logging.ERROR)


class Delivery(NamedTuple):
    """What an agent receives: one fetch of all partitions, and an event to set once it is dealt with."""

    fetches: dict[TopicPartition, Fetch]
    done: asyncio.Event


class Reader(Protocol):
    def wanted(self) -> dict[TopicPartition, int]: ...


def new_app(settings: Settings, reader: Reader) -> faust.App:
    """An app whose agents are fed from the offsets that `reader` asks for, never from the group's.

    Faust drops what is queued when it rebalances. That loses nothing: those offsets are asked for again.
    """

    class Thread(driver.AIOKafkaConsumerThread):
        def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
            self._assignor = self.app.assignor
            return new_batch_consumer(
                settings,
                group_id=group_of(settings),
                partition_assignment_strategy=[self._assignor],
                session_timeout_ms=round(settings.session_timeout_s * 1000),
                rebalance_timeout_ms=30_000,
                heartbeat_interval_ms=1000,
                max_poll_interval_ms=2**31 - 1,
            )

    class Consumer(driver.Consumer):
        def _new_consumer_thread(self) -> Thread:
            return Thread(self, loop=self.loop, thread_loop=uvloop.new_event_loop(), beacon=self.beacon)

        async def seek_to_committed(self) -> dict:
            return {}

        async def verify_all_partitions_active(self) -> None:
            """Faust's own watch on commits, which this consumer does not make."""

        async def _drain_messages(self, fetcher: Any) -> None:
            for serial in count():
                if self.should_stop or fetcher.should_stop:
                    return
                if not self.flow_active or not (assigned := self.assignment()):
                    await asyncio.sleep(POLL_S)
                    continue
                fetches = await self._thread.call_thread(
                    fetch, self._thread._ensure_consumer(), reader.wanted()
                )
                delivery, tp = Delivery(fetches, asyncio.Event()), min(assigned)
                value: Any = delivery
                message = ConsumerMessage(
                    *tp, serial, time.time(), 0, [], None, value, None, 0, 0, tp,
                    generation_id=self.app.consumer_generation_id,
                )  # fmt: skip
                try:
                    async with asyncio.timeout(1):
                        await self.callback(message)
                        await delivery.done.wait()
                except (TimeoutError, KeyError):  # a rebalance took the delivery, or its partition, away
                    continue

    class Transport(driver.Transport):
        pass

    Transport.Consumer = Consumer

    class App(faust.App):
        class BootStrategy(faust.App.BootStrategy):
            enable_kafka_producer = enable_web = enable_sensors = False

        def _new_transport(self) -> Transport:
            return Transport(self.conf.broker_consumer, self, loop=self.loop)

    return App(
        group_of(settings),
        broker="kafka://unused",
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,
        stream_buffer_maxsize=2,
        stream_recovery_delay=0,
        stream_wait_empty=False,
        web_enabled=False,
        loop=asyncio.get_running_loop(),
    )


class Deliveries(faust.Schema):
    """Hands a delivery to the agent as it is."""

    def loads_key(self, app: Any, message: Any, **_: Any) -> None:  # type: ignore[override]
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Delivery:  # type: ignore[override]
        return message.value


def rejoin(app: faust.App) -> None:
    """Ask the group for a new assignment."""
    thread: Any = app.consumer._thread  # type: ignore[attr-defined]
    thread.thread_loop.call_soon_threadsafe(thread._ensure_consumer()._coordinator.request_rejoin)


def crash_of(app: faust.App) -> BaseException | None:
    """Why the app, or its consumer's thread, can go no further. Faust itself would idle."""
    thread: Any = app.consumer._thread  # type: ignore[attr-defined]
    return app.crash_reason or thread.crash_reason
