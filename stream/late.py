"""Fixes that came out of order wait beside their vehicle for the reviser."""

import msgspec

from ..telemetry.messages import Gps
from ..telemetry.results import Reject, Results
from .batch import Batch
from .fleet import Vehicle

MAX_LATE_FIXES = 100_000


def set_aside(vehicle: Vehicle, fix: Gps, clock_ms: int, out: Results) -> None:
    if len(vehicle.late) < MAX_LATE_FIXES:
        vehicle.late.append(fix)
        vehicle.late_at_ms = clock_ms
    else:
        out.rejects.append(refuse(fix, "late", f"{MAX_LATE_FIXES} late fixes are already waiting"))


def refuse(fix: Gps, reason: str, detail: str) -> Reject:
    """Reject a fix whose batch is gone."""
    return Batch("gps", [msgspec.json.encode(fix)]).reject(0, reason, detail, fix)
