"""Telemetry to Kafka and typed results back, from ordinary blocking code, notebooks included."""

import asyncio
import threading
import time
from collections.abc import Coroutine, Iterator
from contextlib import AsyncExitStack, suppress
from typing import Any, Self, TypeVar

import msgspec
from aiokafka.errors import KafkaError

from ..stream.kafka import reading
from ..stream.kafka.client import connected, new_producer
from ..stream.kafka.topics import ensure_topics
from ..telemetry.errors import MessageError, RoadpulseError
from ..telemetry.frames import unpack_frame
from ..telemetry.messages import Feedback, Gps, Sensors
from ..telemetry.results import Alert, Alertness, Reject, Score, Trip
from ..telemetry.schemas import RESULT_TYPES
from ..telemetry.settings import Settings, load_settings

ACK_S = 60

T = TypeVar("T")
R = TypeVar("R", Alert, Alertness, Score, Trip, Reject)

_encode = msgspec.json.Encoder(enc_hook=lambda number: number.tolist()).encode  # NumPy's numbers too


class Client:
    """A connection to a fleet's topics. Without `settings`, they come from `ROADPULSE_*` as for commands."""

    def __init__(self, broker: str | None = None, settings: Settings | None = None) -> None:
        settings = settings or load_settings()
        self._settings = msgspec.structs.replace(settings, broker=broker or settings.broker)
        self._loop, self._open = asyncio.new_event_loop(), AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._wait(self._connect())
        except BaseException:
            self.close()
            raise

    def send(self, *messages: Gps | Sensors | Feedback | bytes) -> None:
        """Send messages, or frames from `pack_frame`, in order. Returns when the broker has them all."""
        self._wait(self._send([_record(message) for message in messages]))

    def subscribe(
        self, kind: type[R], *, from_start: bool = False, idle_s: float | None = None, committed: bool = True
    ) -> Iterator[R]:
        """The results of one type from this call on, until none has come for `idle_s`.

        With `committed` off they come before their checkpoint, and a crash may repeat them.
        """
        topic = next((topic for topic, own in RESULT_TYPES.items() if own is kind), None)
        if topic is None:
            raise RoadpulseError(
                f"subscribe to one of {', '.join(t.__name__ for t in RESULT_TYPES.values())}"
            )
        stream = reading.subscribe(self._settings, [topic], from_start=from_start, committed=committed)
        self._open.push_async_callback(stream.aclose)
        first, decode = self._wait(stream.__anext__()), msgspec.json.Decoder(kind).decode

        def results() -> Iterator[R]:
            fetched, heard_s = first, time.monotonic()
            try:
                while True:
                    if values := fetched.records.get(topic):
                        yield from map(decode, values)
                        heard_s = time.monotonic()
                    elif idle_s is not None and not fetched.lag and time.monotonic() - heard_s >= idle_s:
                        return
                    fetched = self._wait(stream.__anext__())
            except msgspec.DecodeError as error:
                raise MessageError(
                    "malformed", f"a record on {topic} is no {kind.__name__}: {error}"
                ) from None
            finally:
                with suppress(RuntimeError, RoadpulseError):  # it is in mid-fetch, or the client is closed
                    self._wait(stream.aclose())

        return results()

    def close(self) -> None:
        if self._thread.is_alive():
            self._wait(self._disconnect())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        if not self._thread.is_alive():
            work.close()
            raise RoadpulseError("the client is closed")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _connect(self) -> None:
        await ensure_topics(self._settings)
        producer = new_producer(self._settings)
        self._producer = await self._open.enter_async_context(connected(producer, self._settings))

    async def _disconnect(self) -> None:
        with suppress(RuntimeError):  # a subscription that Ctrl-C left in mid-fetch
            await self._open.aclose()
        for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _send(self, records: list[tuple[str, str, bytes]]) -> None:
        prefix = self._settings.prefix
        try:
            async with asyncio.timeout(ACK_S):
                acks = [
                    await self._producer.send(prefix + t, value, key.encode()) for t, key, value in records
                ]
                await asyncio.gather(*acks)
        except (KafkaError, TimeoutError) as error:
            raise RoadpulseError(f"Kafka at {self._settings.broker}: {str(error) or 'no answer'}") from error


def _record(message: Gps | Sensors | Feedback | bytes) -> tuple[str, str, bytes]:
    """Its topic, key and value."""
    if isinstance(message, bytes):
        return "sensors", unpack_frame(message)[0].vehicle_id, message
    if not isinstance(message, Gps | Sensors | Feedback):
        raise TypeError(f"send takes Gps, Sensors, feedback or a packed frame, not {type(message).__name__}")
    topic = "gps" if isinstance(message, Gps) else "sensors" if isinstance(message, Sensors) else "feedback"
    return topic, message.vehicle_id, _encode(message)
