"""`roadpulse signature`: is the enrolled driver at the wheel?"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..replay.options import ReadOptions
from ..telemetry.errors import RoadpulseError
from ..training.signature.settings import FALSE_ALARM_RATE, MEMBER_NAMES, UNKNOWN_SHARE, AuditSettings
from .groups import option_groups
from .mixed import Models, Seed
from .options import Broker, Config
from .printing import Json, print_json, print_rows
from .reading import read_options, reads_files
from .report import ReportFile

if TYPE_CHECKING:
    from ..features.track import NamedTrack

app = typer.Typer(help="Tell drivers apart by how and where they drive.", no_args_is_help=True)

Drivers = Annotated[list[Path], typer.Argument(help="An AXA folder or zip, or any input of `replay`.")]
Members = Annotated[
    list[str], typer.Option("--member", help=f"Repeat for each of: {', '.join(MEMBER_NAMES)}.")
]
Ratios = Annotated[
    list[int], typer.Option("--ratio", help="Other drivers' trips for each own one; may repeat.")
]
Purify = Annotated[bool, typer.Option(help="Fit again, with less weight on trips that look misfiled.")]
Routes = Annotated[bool, typer.Option(help="Judge a driver's trips that share a road together.")]
Cache = Annotated[Path | None, typer.Option(help="Keep work in this folder, and redo only what changed.")]
Jobs = Annotated[int, typer.Option(min=0, help="Processes to use; 0 for one a core.")]

MEMBERS, RATIOS = [*AuditSettings.members], [*AuditSettings.ratios]


def _settings(
    members: Members = MEMBERS,
    ratios: Ratios = RATIOS,
    purify: Purify = True,
    routes: Routes = True,
    cache: Cache = None,
    jobs: Jobs = 0,
) -> AuditSettings:
    return AuditSettings(tuple(members), tuple(ratios), purify, routes, cache, jobs or -1)


@app.command()
@option_groups(_settings, read_options)
def audit(
    settings: AuditSettings,
    reading: ReadOptions,
    drivers: Drivers,
    out: Annotated[Path, typer.Option(help="The CSV to write: driver_trip,prob.")],
    config: Config = None,
) -> None:
    """Score how likely each trip is to be of the driver it is filed under."""
    import csv

    from ..training.signature.audit import audit

    out.parent.mkdir(parents=True, exist_ok=True)
    if out.is_dir():
        raise RoadpulseError(f"{out}: is a folder, and --out names a file")
    scores = audit(_tracks(drivers, config, reading), settings)
    with out.open("w", newline="", encoding="utf-8") as file:
        rows = ((score.driver_trip, f"{score.p_driver:.8g}") for score in scores)
        csv.writer(file, lineterminator="\n").writerows([("driver_trip", "prob"), *rows])
    print(f"Wrote {len(scores)} trips to {out}")


@app.command()
@option_groups(_settings, read_options)
def evaluate(
    settings: AuditSettings,
    reading: ReadOptions,
    drivers: Drivers,
    protocol: Annotated[
        Literal["planted", "local"],
        typer.Option(help="Plant trips of unseen drivers, or hold out a tenth of everyone's."),
    ] = "planted",
    impostors: Annotated[
        list[str] | None, typer.Option("--impostor", help="A driver to plant; by default a fifth of them.")
    ] = None,
    seed: Seed = 0,
    config: Config = None,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Measure `audit`, and each member alone, on trips whose driver is known."""
    from functools import partial

    from ..training.signature import protocols
    from ..training.signature.evaluate import evaluate

    if impostors and protocol == "local":
        raise RoadpulseError("--impostor goes with --protocol planted")
    trial = protocols.local if protocol == "local" else partial(protocols.planted, impostors=impostors or [])
    result = evaluate(_tracks(drivers, config, reading), partial(trial, seed=seed), settings)
    if report:
        from ..dashboard.reports.signature import signature_report

        signature_report(result).write(report)
    tables = {"members": result.members, "stages": result.stages}
    if as_json:
        figures = {
            name: {p.name: {"auc": p.auc, "cpu_s": p.cpu_s} for p in rows} for name, rows in tables.items()
        }
        return print_json({"auc": result.stages[-1].auc, **figures, "importance": result.importance})
    print(f"{result.drivers} drivers, {result.genuine} genuine trips and {result.false} false ones\n")
    for name, rows in tables.items():
        print_rows([name, "AUC", "CPU s a driver"], ((p.name, p.auc, f"{p.cpu_s:.2f}") for p in rows))
    print_rows(["statistic", "share of LightGBM's gain"], [*result.importance.items()][:10])


@app.command()
@reads_files
def train(
    reading: ReadOptions,
    models: Models,
    drivers: Annotated[
        list[Path] | None, typer.Argument(help="Any input of `replay` that names drivers.")
    ] = None,
    broker: Broker = None,
    false_alarm_rate: Annotated[
        float, typer.Option(help="The share of a driver's own trips that may raise an alert.")
    ] = FALSE_ALARM_RATE,
    cache: Cache = None,
    jobs: Jobs = 0,
    config: Config = None,
) -> None:
    """Train a signature for each driver, and publish it. Without DRIVERS, read the `tracks` topic."""
    from ..models.folder import ModelFolder
    from ..telemetry.settings import load_settings
    from ..training.signature.train import train_signatures
    from ..training.tracks import read_tracks, topic_tracks

    if drivers and broker:
        raise RoadpulseError("give DRIVERS or --broker, not both; `models publish` sends signatures to Kafka")
    settings, rows = load_settings(config, broker=broker), []
    tracks = read_tracks(drivers, settings, reading) if drivers else topic_tracks(settings)
    for artifact in train_signatures(tracks, false_alarm_rate=false_alarm_rate, cache=cache, jobs=jobs or -1):
        ModelFolder(models).publish(artifact)
        rows.append((artifact.name, artifact.version, *artifact.metrics.values()))
    print_rows(["model", "version", "trips", "held-out AUC", "false alarms", "others detected"], rows)


@app.command()
@reads_files
def identify(
    reading: ReadOptions,
    trips: Drivers,
    models: Models,
    top: Annotated[int, typer.Option(min=1, help="How many drivers to list for a trip.")] = 3,
    unknown_share: Annotated[
        float, typer.Option(help="The share of trips expected to be of drivers without a signature.")
    ] = UNKNOWN_SHARE,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Name the likeliest drivers of each trip, or say that the driver is unknown."""
    from ..models.folder import ModelFolder
    from ..training.signature.identify import identify

    answers = identify(_tracks(trips, config, reading), ModelFolder(models), top, unknown_share)
    if as_json:
        return print_json([answer._asdict() for answer in answers])
    rows = (
        (
            trip_id,
            "unknown" if driver_id is None else driver_id,
            p_unknown,
            ", ".join(f"{driver} {p:.2f}" for driver, p in likeliest.items()) or "too little driving",
        )
        for trip_id, driver_id, p_unknown, likeliest in answers
    )
    print_rows(["trip", "driver", "p unknown", "likeliest"], rows)


def _tracks(paths: list[Path], config: Path | None, reading: ReadOptions) -> Iterator["NamedTrack"]:
    from ..telemetry.settings import load_settings
    from ..training.signature.inputs import all_tracks

    return all_tracks(paths, load_settings(config), reading)
