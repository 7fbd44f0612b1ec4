"""A task's state on two compacted partitions, so that a restore reads about as much as the state holds.

`state` gets the whole core each time, and then a manifest. `journal` gets the shelves' changes, and all of
them again once the changes have outgrown them; the manifest says how far back that is.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from ...telemetry.errors import StateError
from ..state import Stateful, pack, unpack
from .client import Record, pieces
from .reading import read_range

MANIFEST_KEY = b"manifest"
SMALL_JOURNAL_BYTES = 2**20


class Manifest(msgspec.Struct):
    offsets: dict[str, int]  # where each input topic is to be read from next
    pieces: int
    journal_pieces: int  # from the last journal that held everything
    journal_offset: int  # of the first of those


class Checkpoint(NamedTuple):
    core: bytearray
    journal: bytearray
    offsets: dict[str, int]
    rebased: bool


class Checkpoints:
    def __init__(self, state: TopicPartition, journal: TopicPartition) -> None:
        self.state, self.journal = state, journal
        self._last, self._journal_bytes = Manifest({}, 0, 0, 0), 0

    def take(self, subject: Stateful, offsets: dict[str, int]) -> Checkpoint:
        live_bytes = sum(shelf.size for shelf in subject.shelves.values())
        rebased = not self._last.journal_pieces or self._journal_bytes > 3 * live_bytes + SMALL_JOURNAL_BYTES
        journal = subject.journal(everything=rebased)
        self._journal_bytes = len(journal) + (0 if rebased else self._journal_bytes + 200)
        return Checkpoint(subject.core(), journal, offsets, rebased)

    def journal_records(self, checkpoint: Checkpoint) -> Iterator[Record]:
        """Keys count up from the last rebase, so compaction keeps all that is needed and little else."""
        first, parts = 0 if checkpoint.rebased else self._last.journal_pieces, pieces(checkpoint.journal)
        gone = [(b"%d" % i, None) for i in range(first + len(parts), self._last.journal_pieces)]
        self._last.journal_pieces = first + len(parts)
        return chain(((b"%d" % (first + i), bytes([i == 0]) + part) for i, part in enumerate(parts)), gone)

    def state_records(self, checkpoint: Checkpoint, journal_offset: int) -> list[Record]:
        """`journal_offset` is where this checkpoint's journal records landed."""
        parts, last = pieces(checkpoint.core), self._last
        gone: list[Record] = [(b"%d" % i, None) for i in range(len(parts), last.pieces)]
        base = journal_offset if checkpoint.rebased else last.journal_offset
        self._last = Manifest(checkpoint.offsets, len(parts), last.journal_pieces, base)
        return [
            *gone,
            *((b"%d" % i, part) for i, part in enumerate(parts)),
            (MANIFEST_KEY, bytes(pack(self._last))),
        ]

    async def restore(self, consumer: AIOKafkaConsumer, subject: Stateful) -> dict[str, int]:
        """Fill `subject` from the last checkpoint and return its offsets. Fence the last owner first."""
        if (found := await self._find_manifest(consumer)) is None:
            return {}
        at, last = found
        core = [
            record.value or b"" async for record in read_range(consumer, self.state, at - last.pieces, at)
        ]
        journals, count = [], 0
        async for record in read_range(consumer, self.journal, last.journal_offset):
            if record.value:
                if record.value[0]:
                    journals.append(bytearray())
                journals[-1] += record.value[1:]
                count += 1
        if (len(core), count) != (last.pieces, last.journal_pieces):
            raise StateError(
                f"{self.state.topic} or {self.journal.topic} lacks part of the checkpoint: was it deleted?"
            )
        subject.restore(b"".join(core), *journals)
        self._last, self._journal_bytes = last, sum(map(len, journals))
        return last.offsets

    async def _find_manifest(self, consumer: AIOKafkaConsumer) -> tuple[int, Manifest] | None:
        """Look back from the end, past transaction markers and any checkpoint that was aborted."""
        first = (await consumer.beginning_offsets([self.state]))[self.state]
        stop, reach = (await consumer.end_offsets([self.state]))[self.state], 2
        while stop > first:
            start = max(stop - reach, first)
            found = [r async for r in read_range(consumer, self.state, start, stop) if r.key == MANIFEST_KEY]
            if found:
                return found[-1].offset, unpack(found[-1].value or b"", Manifest)
            stop, reach = start, 2 * reach
        return None
