"""`roadpulse drowsiness`: is the driver alert?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..telemetry.errors import RoadpulseError
from .mixed import Json, Models, Tables, print_json, print_rows, print_table, warn, write_tables
from .options import Config
from .report import ReportFile

if TYPE_CHECKING:
    from ..training.drowsiness.drives import Drive

app = typer.Typer(help="Detect drowsy driving from sensor channels.", no_args_is_help=True)

Paths = Annotated[
    list[Path], Argument(metavar="PATH...", help="Labelled sensor data: any input of `replay`.")
]
LeaveOut = Annotated[list[str] | None, Option(metavar="NAME", help="A channel or column to leave out.")]
Columns = Annotated[
    list[str] | None, Option(metavar="ROLE=NAME", help="A table's name for a role, as in `replay`.")
]
Period = Annotated[float | None, Option(help="Between the rows of a table without times.")]
Solution = Annotated[Path | None, Option(metavar="FILE", help="Ford's Solution.csv: the test file's labels.")]


@app.command()
def train(
    paths: Paths,
    models: Models,
    leave_out: LeaveOut = None,
    column: Columns = None,
    period_ms: Period = None,
    config: Config = None,
) -> None:
    """Train the model that the engine serves, and that the online model starts from."""
    from ..models.folder import ModelFolder
    from ..training.drowsiness.train import train

    artifact = train(_drives(paths, config, leave_out, column, period_ms))
    version, metrics = ModelFolder(models).publish(artifact).current, artifact.metrics
    print(f"Published drowsiness {version} to {models}, from {metrics['examples']:,} labelled seconds.")
    if metrics["auc"] is None:
        warn(["too few drivers or trials to hold any out, so the model is neither tested nor calibrated"])
    else:
        print(f"AUC on drivers or trials held out in tuning: {metrics['auc']:.3f}")


@app.command()
def evaluate(
    paths: Paths,
    test: Annotated[list[Path] | None, Option(metavar="PATH", help="Test on this, not by folds.")] = None,
    solution: Solution = None,
    folds: Annotated[int | None, Option(min=2, help="[default: one a driver up to 8, else 3]")] = None,
    study: Annotated[bool, Option(help="Compare simpler methods and feature sets.")] = True,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="A method of the study; may repeat.")
    ] = None,
    features: Annotated[list[str] | None, Option(metavar="SET", help="A feature set; may repeat.")] = None,
    feedback_delay: Annotated[
        float | None, Option(metavar="S", min=0, max=1e6, help="Also learn online from labels this late.")
    ] = None,
    out: Tables = None,
    report: ReportFile = None,
    json: Json = False,
    leave_out: LeaveOut = None,
    column: Columns = None,
    period_ms: Period = None,
    config: Config = None,
) -> None:
    """Measure the model, and simpler methods, on drivers or trials that they have not seen."""
    from ..training.drowsiness import ford
    from ..training.drowsiness.evaluate import evaluate, splits
    from ..training.drowsiness.study import entries

    if solution and not test:
        raise RoadpulseError("--solution labels the file given with --test")
    compared, reading = (
        entries(method or (), features or ()) if study else (),
        (config, leave_out, column, period_ms),
    )
    drives, held = _drives(paths, *reading), _drives(test, *reading) if test else []
    if solution:
        ford.label(held, solution)
    result = evaluate([(drives, held)] if held else splits(drives, folds), compared, feedback_delay)
    write_tables(result, out)
    if report:
        from ..dashboard.reports.drowsiness import drowsiness_report

        drowsiness_report(result).write(report)
    if json:
        print_json({name: getattr(result, name) for name in ("summary", "drivers", "methods", "importance")})
        return
    print_table(result.methods)
    shown = result.drivers.rows() if result.drivers.height <= 30 else []
    print_rows(result.drivers.columns, [*shown, ("all", *result.summary.values())])


@app.command()
def predict(
    test: Annotated[Path, Argument(help="A file in the layout of fordTest.csv.")],
    models: Models,
    out: Annotated[Path, Option(help="The CSV to write: TrialID,ObsNum,Prediction.")],
    solution: Solution = None,
    config: Config = None,
) -> None:
    """Write Ford's submission: for each row, the probability that the driver is alert."""
    from ..models.drowsiness import NAME, Drowsiness
    from ..models.folder import ModelFolder
    from ..training.drowsiness import ford
    from ..training.mixed.predict import write_table

    model = Drowsiness(ModelFolder(models).load(NAME))
    rows = ford.submission(model, _drives([test], config), test)
    write_table(rows, out)
    print(f"Wrote {rows.height:,} rows to {out}")
    if solution:
        print_rows(["measure", "value"], ford.score(rows, solution).items())


@app.command()
def select(
    paths: Paths,
    top: Annotated[int, Option(min=1, help="Features to show.")] = 24,
    json: Json = False,
    leave_out: LeaveOut = None,
    column: Columns = None,
    period_ms: Period = None,
    config: Config = None,
) -> None:
    """Rank the raw and min/max/range features in four ways, and list the named feature sets."""
    from ..training.drowsiness.drives import sample
    from ..training.drowsiness.selection import FEATURE_SETS, feature_set, rank, time_change
    from ..training.drowsiness.train import MOST_ROWS

    rows = sample(_drives(paths, config, leave_out, column, period_ms), MOST_ROWS)
    ranking, sets = rank(time_change(rows)), {name: feature_set(name, rows) for name in FEATURE_SETS}
    if json:
        print_json({"ranking": ranking, "sets": sets})
        return
    print_table(ranking.head(top))
    for name, features in sets.items():
        print(f"{name}: {' '.join(features) or '(its channels are absent)'}")


def _drives(
    paths: list[Path],
    config: Path | None,
    leave_out: list[str] | None = None,
    column: list[str] | None = None,
    period_ms: float | None = None,
) -> list["Drive"]:
    from ..replay.options import ReadOptions
    from ..telemetry.settings import load_settings
    from ..training.drowsiness.drives import read_drives

    settings = load_settings(config)
    columns = {role: name for role, _, name in (pair.partition("=") for pair in column or ())}
    options = ReadOptions(
        columns=columns, leave_out=leave_out or (), time_zone=settings.time_zone, period_ms=period_ms
    )
    return read_drives(paths, settings, options)
