"""Creates the topics, and refuses ones that do not fit together."""

import asyncio

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from ...telemetry.errors import RoadpulseError
from ...telemetry.results import PUBLIC_TOPICS
from ...telemetry.settings import Settings
from ...telemetry.units import DAY_MS, HOUR_MS
from .client import connected, connection

COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(128 * 2**20),
    "segment.ms": str(HOUR_MS),
    "min.cleanable.dirty.ratio": "0.2",
}
BY_VEHICLE = ("gps", "sensors", "state", "journal", "tracks")  # a partition of each makes one engine
SINGLE = ("feedback", "examples", "models", "learner-state", "learner-journal")
CONFIGS = dict.fromkeys(("state", "journal", "models", "learner-state", "learner-journal"), COMPACTED) | {
    "examples": {"retention.ms": str(DAY_MS)},
    "tracks": {"retention.ms": str(30 * DAY_MS)},
}


async def ensure_topics(settings: Settings) -> dict[str, int]:
    """Return how many partitions each topic has, by its name without the prefix."""
    names = (*BY_VEHICLE, *SINGLE, *PUBLIC_TOPICS)
    async with connected(AIOKafkaAdminClient(**connection(settings)), settings) as admin:
        found = await _partitions(admin, settings)
        count = next((found[name] for name in BY_VEHICLE if name in found), settings.partitions)
        _check(found, count, settings.prefix)
        if missing := [name for name in names if name not in found]:
            replicas = min(len((await admin.describe_cluster())["brokers"]), 3)
            safe = {"min.insync.replicas": "2"} if replicas == 3 else {}
            topics = [
                NewTopic(
                    settings.prefix + name,
                    1 if name in SINGLE else count,
                    replicas,
                    None,
                    CONFIGS.get(name, {}) | safe,
                )
                for name in missing
            ]
            for topic, code, *why in (await admin.create_topics(topics)).topic_errors:  # type: ignore
                if code and for_code(code) is not TopicAlreadyExistsError:
                    raise RoadpulseError(
                        f"cannot create the topic {topic}: {why[0] if why else for_code(code)}"
                    )
        async with asyncio.timeout(30):
            while not found.keys() >= set(names):
                await asyncio.sleep(0.05)
                found = await _partitions(admin, settings)
    _check(found, count, settings.prefix)
    return {name: found[name] for name in names}


async def _partitions(admin: AIOKafkaAdminClient, settings: Settings) -> dict[str, int]:
    return {
        topic["topic"].removeprefix(settings.prefix): len(topic["partitions"])
        for topic in await admin.describe_topics()
        if topic["topic"].startswith(settings.prefix) and topic["partitions"]
    }


def _check(found: dict[str, int], count: int, prefix: str) -> None:
    first = next((name for name in BY_VEHICLE if name in found), None)
    for name in BY_VEHICLE:
        if found.get(name, count) != count:
            raise RoadpulseError(
                f"unequal partition counts: {prefix}{name} has {found[name]} and {prefix}{first} has "
                f"{count}, so a vehicle's messages and its state would not meet"
            )
    for name in SINGLE:
        if found.get(name, 1) != 1:
            raise RoadpulseError(f"the topic {prefix}{name} must have 1 partition, not {found[name]}")
