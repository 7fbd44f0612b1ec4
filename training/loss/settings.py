"""How a loss model is fitted."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from ...telemetry.errors import RoadpulseError

Method = Literal["shrunk", "ml"]
Impute = Literal["none", "median", "regression"]
Numbers = Literal["linear", "spline", "bins", "boxcox"]
Select = Literal["none", "stepwise", "tree"]


@dataclass(frozen=True)
class Settings:
    method: Method = "shrunk"
    power: float | None = 1.3  # None: estimate it
    cap: float = 0.95  # the quantile of the claims' amounts at which they are capped
    downsample: float = 1.0  # the share of rows without a claim that is kept
    impute: Impute = "median"
    clip: float = 0.001  # the share of each tail of a numeric column that is pulled in
    numbers: Numbers = "spline"
    jitter: float = 0.0  # the noise on copies of the claims, in each column's standard deviations
    redundant: float = 0.98  # the association above which the later of two columns is dropped
    select: Select = "none"
    max_iterations: int = 500
    seed: int = 0

    def __post_init__(self) -> None:
        limits = {"power": (1.01, 1.99), "cap": (0.5, 1), "downsample": (0.001, 1), "clip": (0, 0.25)}
        for name, (low, high) in (limits | {"jitter": (0, 1), "redundant": (0.1, 1)}).items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise RoadpulseError(f"--{name} is from {low} to {high}, not {value}")

    @classmethod
    def given(cls, **options: Any) -> Self:
        """Settings from options that are None where not given. `ml` prepares nothing unless asked to."""
        given = {one.name: options[one.name] for one in fields(cls) if options.get(one.name) is not None}
        if "power" in given:
            try:
                given["power"] = None if given["power"] == "estimate" else float(given["power"])
            except ValueError:
                raise RoadpulseError(f"--power is a number or 'estimate', not {given['power']!r}") from None
        return cls(**(AS_WRITTEN if given.get("method") == "ml" else {}) | given)


AS_WRITTEN: dict[str, Any] = {"cap": 1, "impute": "none", "clip": 0, "numbers": "linear", "redundant": 1}
