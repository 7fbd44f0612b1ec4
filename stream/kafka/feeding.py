"""Sending input: replays, and single messages."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

from ...telemetry.messages import Feedback, Gps, Sensors
from ...telemetry.settings import Settings
from ...telemetry.units import SECOND_MS
from .client import connected, new_producer, partition_of, send_all
from .topics import ensure_topics

if TYPE_CHECKING:
    import polars as pl

# The header that marks a replay holds its number and, above this speed, the word "fast".
REPLAY_HEADER = "roadpulse-replay"
FAST_SPEED = 5
ACK_S = 60


def feed(settings: Settings, frames: Iterable["pl.DataFrame"], speed: float | None) -> Counter[str]:
    """Send a recording, end the trips that it leaves open, and return how many messages each topic got."""
    return asyncio.run(_feed(settings, frames, fast=speed is None or speed > FAST_SPEED))


async def send_feedback(settings: Settings, feedback: Feedback) -> None:
    await ensure_topics(settings)
    async with connected(new_producer(settings), settings) as producer:
        value = msgspec.json.encode(feedback)
        await asyncio.wait_for(
            producer.send_and_wait(f"{settings.prefix}feedback", value, feedback.vehicle_id.encode()), ACK_S
        )


async def _feed(settings: Settings, frames: Iterable["pl.DataFrame"], fast: bool) -> Counter[str]:
    import polars as pl

    partitions, counts, sent_ms = await ensure_topics(settings), Counter[str](), 0
    run = b"%d" % (secrets.randbits(48) + 1)
    unended: dict[tuple[str, str], bool] = {}

    async def send(frame: pl.DataFrame, fast: bool) -> None:
        """A frame's messages share a timestamp, by which workers keep the topics abreast. GPS goes first."""
        nonlocal sent_ms
        sent_ms, headers = max(time.time_ns() // 10**6, sent_ms + 1), [(REPLAY_HEADER, run + b" fast" * fast)]
        for (topic,), own in sorted(frame.partition_by("topic", as_dict=True).items()):
            places = {key: partition_of(key.encode(), partitions[topic]) for key in own["key"].unique()}
            placed = own.with_columns(
                pl.col("key").cast(pl.Binary), place=pl.col("key").replace_strict(places)
            )
            acks = []
            for (place,), part in placed.partition_by("place", as_dict=True).items():
                records = zip(part["key"].to_list(), part["value"].to_list(), strict=True)
                acks += await send_all(producer, settings.prefix + topic, place, records, headers, sent_ms)
            await asyncio.wait_for(asyncio.gather(*acks), ACK_S)

    async with connected(new_producer(settings), settings) as producer:
        try:
            for frame in frames:
                await send(frame, fast or frame["due_ms"][-1] - frame["due_ms"][0] > SECOND_MS)
                counts.update(dict(frame["topic"].value_counts().iter_rows()))
                lasts = frame.filter(pl.col("topic") != "feedback").unique(["topic", "key"], keep="last")
                for topic, key, value in lasts.select("topic", "key", "value").iter_rows():
                    if b'"trip_end":true' in value:
                        unended.pop((topic, key), None)
                    else:
                        unended[topic, key] = True
        finally:
            if endings := [(topic, key, _ending(topic, key, sent_ms)) for topic, key in unended]:
                await send(pl.DataFrame(endings, ["topic", "key", "value"], orient="row"), fast)
    return counts


def _ending(topic: str, vehicle_id: str, ts_ms: int) -> bytes:
    ending = (
        Gps(vehicle_id, ts_ms, trip_end=True)
        if topic == "gps"
        else Sensors(vehicle_id, ts_ms, {}, trip_end=True)
    )
    return msgspec.json.encode(ending)
