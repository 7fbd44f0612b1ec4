"""Empties the spool into Kafka, and copies the fleet's models back, whenever the broker can be reached."""

import asyncio
import logging
import os
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

from ...models.folder import ModelFolder
from ...telemetry.settings import Settings
from ..kafka.client import Record, connected, connection, new_consumer, new_producer, partition_of, send_all
from ..kafka.model_topic import Mirror
from ..kafka.topics import ensure_topics
from .store import Spooled, Store

log = logging.getLogger(__name__)

POLL_S = 0.2
ACK_S = 30
FIRST_RETRY_S, LAST_RETRY_S = 0.5, 15
MODELS_WAIT_MS = 5000


class Forwarder(threading.Thread):
    """A result leaves the spool only once the broker has acknowledged it, so a crash may send it twice."""

    def __init__(self, settings: Settings, store: Store, models: ModelFolder | None) -> None:
        super().__init__(daemon=True)
        connection(settings)  # bad TLS or SASL settings stop the start, where someone sees it
        self._settings, self._store, self._models = settings, store, models
        self._draining, self._retry_s = False, 0.0

    def drain(self) -> None:
        """Return when the spool is empty or the broker is away."""
        self._draining = True
        self.join()

    def run(self) -> None:
        while True:
            try:
                return asyncio.run(self._connect())
            except Exception as error:  # whatever the network does, the spool waits
                if not self._retry_s:
                    log.warning("spooling until the broker is there: %s", str(error) or "no answer")
            if self._draining:
                return
            self._retry_s = min(2 * self._retry_s or FIRST_RETRY_S, LAST_RETRY_S)
            until_s = time.monotonic() + self._retry_s
            while time.monotonic() < until_s and not self._draining:
                time.sleep(POLL_S)

    async def _connect(self) -> None:
        settings = self._settings
        partitions = await ensure_topics(settings)
        async with connected(new_producer(settings, compression_type="gzip"), settings) as producer:
            log.info("forwarding to %s", settings.broker)
            following = asyncio.ensure_future(self._follow_models())
            while True:
                last_round, records = self._draining, self._store.next_to_send()
                if records:
                    async with asyncio.timeout(ACK_S):
                        acks = []
                        for (topic, partition), own in self._placed(records, partitions).items():
                            acks += await send_all(producer, settings.prefix + topic, partition, own)
                        await asyncio.gather(*acks)
                    self._store.remove(records)
                    self._retry_s = 0
                elif last_round:
                    following.cancel()
                    return
                else:
                    await asyncio.sleep(POLL_S)

    def _placed(
        self, records: list[Spooled], partitions: dict[str, int]
    ) -> dict[tuple[str, int], list[Record]]:
        placed, stale_before_ms = defaultdict(list), 1000 * (time.time() - self._settings.stale_s)
        for topic, key, value, _ in records:
            if topic == "alerts" and (alert := msgspec.json.decode(value))["ts_ms"] < stale_before_ms:
                value = msgspec.json.encode(alert | {"stale": True})
            placed[topic, partition_of(key or b"", partitions[topic])].append((key, value))
        return placed

    async def _follow_models(self) -> None:
        settings = self._settings
        while self._models:
            try:
                consumer = new_consumer(settings, fetch_max_wait_ms=MODELS_WAIT_MS)
                async with connected(consumer, settings):
                    await _ResumingMirror(consumer, f"{settings.prefix}models", self._models).resume()
            except Exception as error:  # models may wait; results go on
                log.debug("cannot read the models topic: %s", error)
                await asyncio.sleep(LAST_RETRY_S)


class _ResumingMirror(Mirror):
    """Remembers how far it has read, so that a box does not fetch the fleet's models at every start."""

    async def resume(self) -> None:
        mark = self.folder.path / f"{self._partition.topic}.offset"
        self.folder.path.mkdir(exist_ok=True)
        for pointer in self.folder.path.glob("*/current"):
            if not pointer.stat().st_size:  # a power cut came before its content
                pointer.unlink()
        self._consumer.assign([self._partition])
        with suppress(OSError, ValueError):
            self._consumer.seek(self._partition, int(mark.read_text()))
        while True:
            if records := (await self._consumer.getmany(timeout_ms=MODELS_WAIT_MS)).get(self._partition):
                await asyncio.to_thread(self._apply, records)
                if not self._partial:
                    await asyncio.to_thread(_advance, mark, records[-1].offset + 1)


def _advance(mark: Path, offset: int) -> None:
    """The models must be on the disk before the offset that says so."""
    os.sync()
    mark.write_text(str(offset))
