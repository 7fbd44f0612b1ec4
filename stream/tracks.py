"""The fixes of open trips: full chunks on a shelf, and the one being filled in the vehicle's GPS state."""

import math

import numpy as np

from ..features.cleaning import EARTH_RADIUS_M, POINT
from ..features.gps_state import CHUNK_POINTS
from ..features.kernel import Records, kernel
from ..features.track import Track
from .fleet import Fleet, Vehicle
from .state import Shelf

FORMAT = 1
MAX_CHUNKS = 14 * 3600 // CHUNK_POINTS  # 14 hours at 1 Hz; a longer trip keeps its latest
POINTS_A_PART = 16_384


class Tracks:
    """Points are numbered from a vehicle's first."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self.shelf = fleet, Shelf()

    def seal(self, vehicle: Vehicle, points: int, chunk: np.ndarray) -> None:
        """Keep the chunk that ends at point number `points`."""
        self.shelf.put((vehicle.id, points // CHUNK_POINTS - 1), chunk.tobytes())

    def trim(self, slots: np.ndarray) -> None:
        """Drop these vehicles' chunks from before their present trips, and those past the cap."""
        gps = self._fleet["gps"]
        needed = np.maximum(
            gps["totals"]["first_point"][slots], gps["points"][slots] - MAX_CHUNKS * CHUNK_POINTS
        )
        for slot, point in zip(slots.tolist(), needed.tolist(), strict=True):
            self._forget(self._fleet.vehicles[slot], point)

    def drop(self, slot: int) -> None:
        self._forget(self._fleet.vehicles[slot], int(self._fleet["gps"]["points"][slot]))

    def _forget(self, vehicle: Vehicle, before_point: int) -> None:
        while vehicle.first_chunk < before_point // CHUNK_POINTS:
            self.shelf.pop((vehicle.id, vehicle.first_chunk))
            vehicle.first_chunk += 1

    def of_trip(self, report: np.void) -> np.ndarray:
        return self.read(int(report["slot"]), int(report["totals"]["first_point"]), int(report["points"]))

    def read(self, slot: int, first: int, stop: int) -> np.ndarray:
        vehicle, filling = self._fleet.vehicles[slot], self._fleet["gps"]["chunk"][slot].tobytes()
        first = max(
            first, (stop // CHUNK_POINTS - MAX_CHUNKS) * CHUNK_POINTS, vehicle.first_chunk * CHUNK_POINTS
        )
        chunks = range(first // CHUNK_POINTS, -(-stop // CHUNK_POINTS))
        data = b"".join([self.shelf.items.get((vehicle.id, chunk)) or filling for chunk in chunks])
        return np.frombuffer(data, POINT)[first % CHUNK_POINTS :][: stop - first]


def on_plane(points: np.ndarray, geo: bool, end_ms: int) -> Track:
    """The points up to `end_ms`, in seconds and metres from the first."""
    points = points[: max(np.searchsorted(points["ts_ms"], end_ms, "right"), 1)]
    return Track(*_unrolled(points, geo))


@kernel
def _unrolled(points: Records, geo: bool) -> np.ndarray:
    rows, scale = np.zeros((3, len(points))), math.radians(EARTH_RADIUS_M) if geo else 1.0
    for i in range(1, len(points)):
        east = points[i].east - points[0].east
        if geo:
            step = (points[i].east - points[i - 1].east + 180) % 360 - 180
            east = rows[1, i - 1] + step * math.cos(math.radians(points[i].north)) * scale
        rows[0, i] = (points[i].ts_ms - points[0].ts_ms) / 1000
        rows[1, i], rows[2, i] = east, (points[i].north - points[0].north) * scale
    return rows
