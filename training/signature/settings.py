"""The choices that an audit leaves open. Light to import, so that commands can show them."""

from dataclasses import dataclass
from pathlib import Path

from ...telemetry.errors import RoadpulseError

MEMBER_NAMES = ("svm", "lightgbm", "lasso", "movement", "seconds", "segments", "directions")
FALSE_ALARM_RATE = 0.05
UNKNOWN_SHARE = 0.5


@dataclass(frozen=True)
class AuditSettings:
    members: tuple[str, ...] = ("svm", "seconds", "segments", "directions")
    ratios: tuple[int, ...] = (2, 4)  # other drivers' trips for each of the driver's; a fit for each
    purify: bool = True
    routes: bool = True
    cache: Path | None = None
    jobs: int = -1

    def __post_init__(self) -> None:
        if not self.members or not set(self.members) <= set(MEMBER_NAMES):
            raise RoadpulseError(f"members must be among {', '.join(MEMBER_NAMES)}, not {self.members}")
        if not self.ratios or not all(1 <= ratio <= 10 for ratio in self.ratios):
            raise RoadpulseError(f"ratios must be from 1 to 10, not {self.ratios}")
