"""Settings, from flags, then `ROADPULSE_*` variables, then one TOML file."""

import os
import tomllib
import zoneinfo
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from .errors import RoadpulseError

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Hour = Annotated[float, Meta(ge=0, le=24)]


class Secret:
    """Text that no log or traceback shows."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return "Secret(...)"


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """Where alerts start, for one class of vehicle."""

    acceleration_g: Positive = 0.37
    braking_g: Positive = 0.38
    cornering_g: Positive = 0.38
    speeding_kmh: Positive = 120
    speeding_s: Positive = 10
    idling_s: Positive = 300
    driving_s: Positive = 4.5 * 3600
    night_from_hour: Hour = 0
    night_to_hour: Hour = 5


class VehicleSettings(Struct, frozen=True, forbid_unknown_fields=True):
    vehicle_class: str = field(default="car", name="class")
    time_zone: str | None = None


BUILT_IN_CLASSES = {"car": Limits(), "van": Limits(acceleration_g=0.35, braking_g=0.36, cornering_g=0.35)}


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """Every field is described in docs/settings.md."""

    broker: str = "127.0.0.1:9092"
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{0,200}\Z")] = "roadpulse."
    partitions: Annotated[int, Meta(ge=1, le=10_000)] = 4
    checkpoint_s: Annotated[float, Meta(ge=0.1, le=30)] = 5
    session_timeout_s: Annotated[float, Meta(ge=6, le=300)] = 6
    traccar_topic: str | None = None

    tls: bool = False
    tls_ca_file: str | None = None
    tls_cert_file: str | None = None
    tls_key_file: str | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: Secret | None = None
    webhook_secret: Secret | None = None

    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, Meta(ge=0, le=65535)] | None = None

    learn: bool = True
    windows_s: tuple[Annotated[int, Meta(ge=1, le=3600)], ...] = (5, 30, 120)
    trip_stop_s: Positive = 180
    silence_s: Positive = 900
    stale_s: Positive = 60
    max_vehicles: Annotated[int, Meta(ge=1)] = 100_000
    time_zone: str | None = None
    classes: dict[str, Limits] = {}
    vehicles: dict[str, VehicleSettings] = {}

    def __post_init__(self) -> None:
        steps = list(pairwise((1, *self.windows_s)))
        if not steps or any(long % short or not 1 < long // short <= 60 for short, long in steps):
            raise ValueError("each of `windows_s` must be 2 to 60 times the one before, starting from 1")
        for vehicle_id, vehicle in self.vehicles.items():
            if vehicle.vehicle_class not in self.all_classes:
                raise ValueError(f"vehicle {vehicle_id!r} has the unknown class {vehicle.vehicle_class!r}")
        for zone in filter(
            None, {self.time_zone, *(vehicle.time_zone for vehicle in self.vehicles.values())}
        ):
            try:
                zoneinfo.ZoneInfo(zone)
            except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
                raise ValueError(f"unknown time zone {zone!r}: use a name such as 'Europe/Madrid'") from None
        if (self.sasl_username is None) != (self.sasl_password is None):
            raise ValueError("`sasl_username` and `sasl_password` go together")

    @property
    def all_classes(self) -> dict[str, Limits]:
        return BUILT_IN_CLASSES | self.classes

    def class_of(self, vehicle_id: str) -> str:
        return self.vehicles.get(vehicle_id, _ANY_VEHICLE).vehicle_class

    def time_zone_of(self, vehicle_id: str) -> str | None:
        return self.vehicles.get(vehicle_id, _ANY_VEHICLE).time_zone or self.time_zone


_ANY_VEHICLE = VehicleSettings()


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Read the file (`config`, else `ROADPULSE_CONFIG`), the variables over it, and the flags over those."""
    values: dict[str, Any] = {}
    if path := config or os.environ.get("ROADPULSE_CONFIG"):
        try:
            values = tomllib.loads(Path(path).read_text("utf-8-sig"))
        except ValueError as error:
            raise RoadpulseError(f"{path}: {error}") from None
    for name in Settings.__struct_fields__:
        if text := os.environ.get(f"ROADPULSE_{name.upper()}"):
            values[name] = text.replace(",", " ").split() if name == "windows_s" else text
    values |= {name: value for name, value in flags.items() if value is not None}
    try:
        return msgspec.convert(values, Settings, strict=False, dec_hook=lambda _, text: Secret(str(text)))
    except msgspec.ValidationError as error:
        raise RoadpulseError(f"{path or 'settings'}: {str(error).replace('$.', '')}") from None
