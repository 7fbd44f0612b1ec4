"""Models on the compacted `models` topic: each version in pieces, and a pointer for each name."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from ...models.artifact import MAX_ARTIFACT_BYTES, Artifact
from ...models.folder import ModelFolder, Pointer
from ...models.service import open_model
from ...telemetry.errors import ArtifactError
from ...telemetry.settings import Settings
from .client import PIECE_BYTES, Record, connected, new_consumer, new_producer, pieces, send_all
from .reading import read_range
from .topics import ensure_topics

log = logging.getLogger(__name__)


class _Key(msgspec.Struct, array_like=True):
    """A pointer's key has no version."""

    name: str
    version: str = ""
    piece: int = 0
    pieces: int = 1


class Mirror:
    """Keeps a local folder equal to the topic."""

    def __init__(self, consumer: AIOKafkaConsumer, topic: str, folder: ModelFolder) -> None:
        self._consumer, self._partition, self.folder = consumer, TopicPartition(topic, 0), folder
        self._partial: dict[tuple[str, str], list[bytes]] = {}
        self._pieces: dict[tuple[str, str], int] = {}  # of the versions that have several
        self.refused = 0

    async def catch_up(self) -> None:
        first = (await self._consumer.beginning_offsets([self._partition]))[self._partition]
        async for record in read_range(self._consumer, self._partition, first):
            self._apply([record])

    async def follow(self, changed: Callable[[], None]) -> None:
        while True:
            if records := (await self._consumer.getmany(timeout_ms=1000)).get(self._partition):
                await asyncio.to_thread(self._apply, records)
                changed()

    def records_for(self, artifact: Artifact) -> list[Record]:
        """What publishes a model: its pieces, its pointer, and tombstones for the version pushed out."""
        before = self.folder.pointer(artifact.name)
        pointer, parts = Pointer.to(artifact, before), pieces(artifact.to_bytes())
        records: list[Record] = [
            (_key(artifact.name, artifact.version, i, len(parts)), part) for i, part in enumerate(parts)
        ]
        records.append(pointer_record(pointer))
        for version in set(before.versions if before else ()) - set(pointer.versions):
            count = self._pieces.get((artifact.name, version), 1)
            records += [(_key(artifact.name, version, i, count), None) for i in range(count)]
        return records

    def _apply(self, records: Iterable[ConsumerRecord]) -> None:
        for record in records:
            try:
                key = msgspec.json.decode(record.key or b"", type=_Key)
                if record.value is None:
                    self._pieces.pop((key.name, key.version), None)
                elif key.version:
                    self._add_piece(key, record.value)
                else:
                    self.folder.point(Pointer.from_bytes(record.value))
            except (ArtifactError, ValueError) as error:
                self.refused += 1
                log.warning("refused record %d of the models topic: %s", record.offset, error)

    def _add_piece(self, key: _Key, piece: bytes) -> None:
        version = (key.name, key.version)
        parts = [*(self._partial.pop(version, []) if key.piece else []), piece]
        if len(parts) < min(key.pieces, MAX_ARTIFACT_BYTES // PIECE_BYTES + 2):
            self._partial[version] = parts
            return
        self.folder.store(Artifact.from_bytes(b"".join(parts)))
        if key.pieces > 1:
            self._pieces[version] = key.pieces


@asynccontextmanager
async def mirrored(settings: Settings) -> AsyncIterator[Mirror]:
    """A mirror that has caught up, in a folder that lasts as long as it does."""
    await ensure_topics(settings)
    with tempfile.TemporaryDirectory(prefix="roadpulse-models-") as folder:
        async with connected(new_consumer(settings, fetch_max_wait_ms=200), settings) as consumer:
            mirror = Mirror(consumer, f"{settings.prefix}models", ModelFolder(Path(folder)))
            await mirror.catch_up()
            yield mirror


def pointer_record(pointer: Pointer) -> Record:
    return _key(pointer.name), msgspec.json.encode(pointer)


async def send_records(settings: Settings, records: Iterable[Record]) -> None:
    async with connected(new_producer(settings), settings) as producer:
        await asyncio.gather(*await send_all(producer, f"{settings.prefix}models", 0, records))


def publish_folder(settings: Settings, path: Path) -> list[Pointer]:
    """Check and publish a folder's current models, where the topic does not serve them already."""
    folder = ModelFolder(path)

    async def publish() -> list[Pointer]:
        async with mirrored(settings) as mirror:
            serving = {(pointer.name, pointer.current) for pointer in mirror.folder.pointers()}
            new = [pointer for pointer in folder.pointers() if (pointer.name, pointer.current) not in serving]
            for pointer in new:
                open_model(folder.load(pointer.name))
            records = (record for pointer in new for record in mirror.records_for(folder.load(pointer.name)))
            await send_records(settings, records)
            return new

    return asyncio.run(publish())


def _key(name: str, version: str = "", piece: int = 0, count: int = 1) -> bytes:
    return msgspec.json.encode(_Key(name, version, piece, count))
