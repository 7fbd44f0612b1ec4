"""The engine's vehicles. Each has a slot: a row in every column of state, and an object for its names."""

from collections.abc import Sequence
from itertools import compress
from math import prod
from typing import Any

import numpy as np
from msgspec import Struct, field

from ..models.trip_score import Profile
from ..telemetry.errors import StateError
from ..telemetry.messages import MAX_CHANNELS, Gps
from ..telemetry.results import Alert
from .felt import Felt
from .state import Column

MAX_EVENTS = 1000


class TripNames(Struct):
    """What kernels cannot hold of a trip: its ids, its driver's profile, and its signature's last word."""

    trip_id: str
    given: bool
    driver_id: str | None = None
    driver_from_ms: int = 0
    profile: Profile = Profile()
    p_driver: float | None = None
    signature: str | None = None
    looked_s: float = 0
    episodes: dict[str, int] = field(default_factory=dict)  # when each that is going on began

    def driver_at(self, ts_ms: int) -> str | None:
        return self.driver_id if ts_ms >= self.driver_from_ms else None


class Session(Struct):
    """A run of sensor samples. It is a trip of its own unless GPS is there too."""

    start_ms: int
    trip_id: str | None
    driver_id: str | None
    located: bool = False


class Vehicle(Struct):
    id: str
    trips: dict[int, TripNames] = field(default_factory=dict)  # the last few, by the vehicle's count
    session: Session | None = None
    events: list[tuple[str, int, int]] = field(default_factory=list)
    held: list[Alert] = field(default_factory=list)  # until a trip is found around them
    late: list[Gps] = field(default_factory=list)
    late_at_ms: int = 0
    leap: Gps | None = None  # the last fix that was held for being far ahead in time
    felt: Felt | None = None
    first_chunk: int = 0
    cut_off_ms: int = 0  # where silence ended the last trip

    def count(self, kind: str, start_ms: int, seen_ms: int) -> None:
        """Note an episode for the trip that holds it, if that trip lasts until `seen_ms`."""
        self.events = [*self.events[-MAX_EVENTS:], (kind, start_ms, seen_ms)]


class Fleet:
    """Columns start as zeros. One made `by_channel` has the channels as its last axis."""

    def __init__(self) -> None:
        self.slots: dict[str, int] = {}
        self.vehicles: list[Vehicle] = []
        self.channels: tuple[str, ...] = ()
        self._columns: dict[str, np.ndarray] = {}
        self._by_channel: list[str] = []
        self._free: list[int] = []
        self._capacity, self._crowded = 8, False

    def __getitem__(self, column: str) -> np.ndarray:
        return self._columns[column]

    def add_column(self, name: str, dtype: Any, *shape: int, by_channel: bool = False) -> None:
        self._columns[name] = np.zeros((self._capacity, *shape, *[len(self.channels)] * by_channel), dtype)
        self._by_channel += [name] * by_channel

    def make_room_for(self, channels: Sequence[str]) -> bool:
        """Add those of these channels that are new, unless that makes too many."""
        if channels == self.channels:
            return True
        new = tuple(name for name in channels if name not in self.channels)
        if len(self.channels) + len(new) > MAX_CHANNELS:
            self._crowded = True
            return False
        self.channels += new
        for name in self._by_channel if new else ():
            self._grow(name, (*self[name].shape[:-1], len(self.channels)))
        return True

    def drop_unused_channels(self) -> None:
        """Once a channel has been refused, free those that left with their vehicles."""
        if self._crowded:
            axes = {name: tuple(range(self[name].ndim - 1)) for name in self._by_channel}
            used = np.any([self[name].any(axis=axis) for name, axis in axes.items()], axis=0)
            self.channels, self._crowded = tuple(compress(self.channels, used)), False
            self._columns |= {name: np.ascontiguousarray(self[name][..., used]) for name in axes}

    def admit(self, vehicle: Vehicle) -> int:
        if not self._free:
            self._free.append(len(self.vehicles))
            self.vehicles.append(vehicle)
            self._reserve(len(self.vehicles))
        slot = self.slots[vehicle.id] = self._free.pop()
        self.vehicles[slot] = vehicle
        return slot

    def release(self, slots: list[int]) -> None:
        for slot in slots:
            del self.slots[self.vehicles[slot].id]
            self.vehicles[slot] = Vehicle("")
        for column in self._columns.values():
            _rows(column)[slots] = 0
        self._free += slots

    def in_use(self) -> np.ndarray:
        return np.fromiter(self.slots.values(), np.intp, len(self.slots))

    def export(self) -> tuple[list[Vehicle], dict[str, Column]]:
        slots = self.in_use()
        columns = {
            name: Column.of(_rows(column)[slots].view(column.dtype).reshape(len(slots), *column.shape[1:]))
            for name, column in self._columns.items()
        }
        return [self.vehicles[slot] for slot in self.slots.values()], columns

    def load(self, channels: list[str], vehicles: list[Vehicle], columns: dict[str, Column]) -> None:
        if columns.keys() != self._columns.keys():
            raise StateError(
                f"the stored state has the columns {sorted(columns)}, not {sorted(self._columns)}"
            )
        self.make_room_for(channels)
        self._reserve(len(vehicles))
        self.vehicles, self.slots = vehicles, {vehicle.id: slot for slot, vehicle in enumerate(vehicles)}
        for name, column in self._columns.items():
            stored = columns[name].read(name, column.dtype, (len(vehicles), *column.shape[1:]))
            _rows(column)[: len(vehicles)] = _rows(stored)

    def _reserve(self, vehicles: int) -> None:
        if vehicles > self._capacity:
            self._capacity = max(vehicles, self._capacity * 3 // 2)
            for name, column in self._columns.items():
                self._grow(name, (self._capacity, *column.shape[1:]))

    def _grow(self, name: str, shape: tuple[int, ...]) -> None:
        old, new = self[name][: len(self.vehicles)], np.zeros(shape, self[name].dtype)
        if shape[1:] == old.shape[1:]:
            _rows(new)[: len(old)] = _rows(old)
        else:
            new[tuple(map(slice, old.shape))] = old
        self._columns[name] = new


def _rows(column: np.ndarray) -> np.ndarray:
    """A column as rows of bytes, which NumPy copies far sooner than nested records."""
    return column.reshape(-1).view(np.uint8).reshape(len(column), column.itemsize * prod(column.shape[1:]))
