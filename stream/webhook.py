"""Delivers `alerts` to a URL, as a consumer group of its own, so that no receiver can hold up scoring."""

import asyncio
import base64
import hmac
import logging
import random
import time
from collections import OrderedDict
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote, urlsplit

import aiohttp
import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from ..telemetry.errors import RoadpulseError
from ..telemetry.results import Alert
from ..telemetry.settings import Secret, Settings
from .kafka.client import connected, new_consumer
from .kafka.topics import ensure_topics

log = logging.getLogger(__name__)

TIMEOUT_S = 15
FIRST_RETRY_S, LAST_RETRY_S = 0.5, 60
MIN_KEY_BYTES = 16
MOST_COOLING = 200_000


def signing_key(secret: Secret | None) -> bytes:
    """As Standard Webhooks: what follows `whsec_` is base64. Other text is the key itself."""
    text = secret.text if secret else ""
    try:
        key = base64.b64decode(text[6:] + "==") if text.startswith("whsec_") else text.encode()
    except ValueError:
        raise RoadpulseError("`webhook_secret` starts with whsec_, and the rest is not base64") from None
    if len(key) < MIN_KEY_BYTES:
        raise RoadpulseError(f"set ROADPULSE_WEBHOOK_SECRET to a secret of {MIN_KEY_BYTES} bytes or more")
    return key


def signed_headers(key: bytes, alert_id: str, body: bytes, now_s: int) -> dict[str, str]:
    """The id is percent-encoded, with its dots, which separate the signed parts."""
    name = quote(alert_id).replace(".", "%2E")
    digest = hmac.digest(key, f"{name}.{now_s}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": name,
        "webhook-timestamp": str(now_s),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


class Cooldown:
    """Withholds a warning that begins soon after the last delivered episode of its vehicle and kind."""

    def __init__(self, cooldown_s: float) -> None:
        self._cooldown_ms, self._starts = cooldown_s * 1000, OrderedDict[tuple[str, str], int]()

    def admits(self, alert: Alert) -> bool:
        key = (alert.vehicle_id, alert.kind)
        since_ms = abs(alert.start_ms - self._starts.get(key, alert.start_ms))
        if 0 < since_ms < self._cooldown_ms and alert.severity != "critical":
            return False
        self._starts[key] = alert.start_ms
        self._starts.move_to_end(key)
        if len(self._starts) > MOST_COOLING:
            self._starts.popitem(last=False)
        return True


class Webhook:
    """Partitions go side by side, and each in order. A URL may hold a token, so logs show only its host."""

    def __init__(self, settings: Settings, url: str, group: str, cooldown_s: float) -> None:
        try:
            parts = urlsplit(url)
            self._host = parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 else None
        except ValueError:
            self._host = None
        if not self._host:
            raise RoadpulseError("the webhook's URL must be http://HOST... or https://HOST...")
        self._settings, self._url, self._group = settings, url, settings.prefix + group
        self._key, self._cooldown = signing_key(settings.webhook_secret), Cooldown(cooldown_s)

    async def run(self, from_start: bool) -> None:
        settings, topic = self._settings, f"{self._settings.prefix}alerts"
        partitions = [TopicPartition(topic, i) for i in range((await ensure_topics(settings))["alerts"])]
        if not from_start:
            await self._begin_at_the_end(partitions)
        consumer = new_consumer(
            settings,
            group_id=self._group,
            session_timeout_ms=round(settings.session_timeout_s * 1000),
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=2**31 - 1,  # a receiver may be down for days
        )
        consumer.subscribe([topic])
        async with (
            connected(consumer, settings),
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_S)) as self._http,
        ):
            log.info("delivering %s to %s", topic, self._host)
            while True:
                fetched = await consumer.getmany(timeout_ms=1000, max_records=100)
                await asyncio.gather(*(self._pass_on(consumer, *own) for own in fetched.items()))

    async def _begin_at_the_end(self, partitions: list[TopicPartition]) -> None:
        """Commit a new group's start, so that it sends no history and a restart skips nothing."""
        async with connected(new_consumer(self._settings, group_id=self._group), self._settings) as consumer:
            if new := [tp for tp in partitions if await consumer.committed(tp) is None]:
                consumer.assign(new)
                ends = await consumer.end_offsets(new)
                with suppress(CommitFailedError):  # the group has members, and they know where they are
                    await consumer.commit(ends)

    async def _pass_on(
        self, consumer: AIOKafkaConsumer, partition: TopicPartition, records: list[ConsumerRecord]
    ) -> None:
        for record in records:
            try:
                alert = msgspec.json.decode(record.value or b"", type=Alert)
            except (ValueError, RecursionError) as error:
                log.warning("record %d of %s is no alert: %r", record.offset, partition, str(error))
                continue
            if not alert.stale and self._cooldown.admits(alert):
                await self._deliver(alert, record.timestamp / 1000 + self._settings.stale_s)
        with suppress(CommitFailedError, IllegalStateError):  # its new owner sends these again
            await consumer.commit({partition: records[-1].offset + 1})

    async def _deliver(self, alert: Alert, fresh_until_s: float) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            alert.stale = time.time() > fresh_until_s
            body = msgspec.json.encode(alert)
            headers = signed_headers(self._key, alert.id, body, int(time.time()))
            try:
                async with self._http.post(
                    self._url, data=body, headers=headers, allow_redirects=False
                ) as answer:
                    if answer.status == HTTPStatus.UNPROCESSABLE_ENTITY:
                        return log.warning("%s refused the alert %r for good", self._host, alert.id)
                    if answer.status // 100 == 2:
                        return
                    cause = f"status {answer.status}"
            except (aiohttp.ClientError, TimeoutError) as error:
                cause = type(error).__name__
            log.warning("%s did not take the alert %r (%s); trying again", self._host, alert.id, cause)
            await asyncio.sleep(retry_s * random.uniform(0.5, 1))
            retry_s = min(2 * retry_s, LAST_RETRY_S)
