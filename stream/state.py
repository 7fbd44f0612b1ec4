"""The stored form of state: a versioned, checksummed MessagePack document. It holds no pickle."""

import struct
import zlib
from collections import OrderedDict
from typing import Any, TypeVar

import msgspec
import numpy as np

from ..telemetry.errors import ArtifactError, StateError

FORMAT = 1
_MARKER = b"RPST"
_HEADER = struct.Struct("<4sII")  # the marker, the format, and the CRC-32 of what follows

T = TypeVar("T")
Key = tuple[str, int | str]


def pack(document: Any) -> bytearray:
    data = bytearray(_HEADER.size)
    msgspec.msgpack.Encoder().encode_into(document, data, _HEADER.size)
    _HEADER.pack_into(data, 0, _MARKER, FORMAT, zlib.crc32(memoryview(data)[_HEADER.size :]))
    return data


def unpack(data: bytes | bytearray, kind: type[T]) -> T:
    if len(data) < _HEADER.size or not data.startswith(_MARKER):
        raise StateError("the stored state is not roadpulse's")
    _, version, checksum = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if version != FORMAT:
        raise StateError(
            f"the stored state has format {version}, and this roadpulse reads {FORMAT}: upgrade it"
        )
    if zlib.crc32(body) != checksum:
        raise StateError("the stored state is damaged: its checksum does not match")
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise StateError(f"the stored state is damaged: {error}") from None


class Column(msgspec.Struct):
    """An array with its layout, so that it is never read under another. One of all zeros has no data."""

    layout: str
    shape: tuple[int, ...]
    data: memoryview

    @classmethod
    def of(cls, array: np.ndarray) -> "Column":
        data = array.reshape(-1).view(np.uint8)
        return cls(_layout(array.dtype), array.shape, data[: len(data) * data.view(bool).any()].data)

    def read(self, name: str, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        fits = len(self.data) in (0, dtype.itemsize * np.prod(shape, dtype=object))
        if (self.layout, self.shape) != (_layout(dtype), shape) or not fits:
            raise StateError(f"the stored {name!r} state has another layout than this roadpulse's")
        return np.frombuffer(self.data, dtype).reshape(shape) if self.data else np.zeros(shape, dtype)


def _layout(dtype: np.dtype) -> str:
    return f"{zlib.crc32(repr(dtype.descr).encode()):08x}"


class Changes(msgspec.Struct, array_like=True):
    removed: list[Key]
    added: list[tuple[Key, bytes]]


class Shelf:
    """State too large to store at every checkpoint: values that do not change in place, oldest first.

    A host stores what changed since it last asked, and now and then everything.
    """

    def __init__(self) -> None:
        self.items: OrderedDict[Key, bytes] = OrderedDict()
        self.size = 0
        self._added: dict[Key, bytes] = {}
        self._removed: set[Key] = set()

    def put(self, key: Key, value: bytes) -> None:
        self.pop(key)
        self.items[key] = self._added[key] = value
        self.size += len(value)

    def pop(self, key: Key) -> bytes | None:
        value = self.items.pop(key, None)
        if value is not None:
            self.size -= len(value)
            if self._added.pop(key, None) is None:
                self._removed.add(key)
        return value

    def trim(self, most: int) -> list[Key]:
        """Drop the oldest values until `most` are left, and return their keys."""
        dropped = []
        while len(self.items) > most:
            dropped.append(next(iter(self.items)))
            self.pop(dropped[-1])
        return dropped

    def take_changes(self, everything: bool) -> Changes:
        changes = (
            Changes([], list(self.items.items()))
            if everything
            else Changes(list(self._removed), list(self._added.items()))
        )
        self._added, self._removed = {}, set()
        return changes

    def apply(self, changes: Changes) -> None:
        for key in changes.removed:
            self.pop(key)
        for key, value in changes.added:
            self.put(key, value)
        self._added, self._removed = {}, set()


class Stateful:
    """What hosts checkpoint: a core, stored whole each time, and shelves, stored by their changes."""

    shelves: dict[str, Shelf]

    def core(self) -> bytearray:
        raise NotImplementedError

    def restore_core(self, core: bytes | bytearray) -> None:
        raise NotImplementedError

    def journal(self, everything: bool) -> bytearray:
        return pack({name: shelf.take_changes(everything) for name, shelf in self.shelves.items()})

    def restore(self, core: bytes | bytearray, *journals: bytes | bytearray) -> None:
        """Fill a new object from a core, and the journals from the last that held everything."""
        for journal in journals:
            for name, changes in unpack(journal, dict[str, Changes]).items():
                self.shelves.setdefault(name, Shelf()).apply(changes)
        try:
            self.restore_core(core)
        except (msgspec.DecodeError, ArtifactError, RecursionError) as error:  # from documents inside it
            raise StateError(f"the stored state is damaged: {error}") from None

    def snapshot(self) -> bytes:
        """Everything, in one piece, for `restore_snapshot`."""
        return bytes(pack((self.core(), self.journal(everything=True))))

    def restore_snapshot(self, snapshot: bytes) -> None:
        self.restore(*unpack(snapshot, tuple[bytes, bytes]))
