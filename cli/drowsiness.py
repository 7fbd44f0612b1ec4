"""`roadpulse drowsiness`: is the driver alert?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..replay.options import ReadOptions
from ..telemetry.errors import RoadpulseError
from .mixed import Models
from .options import Config
from .printing import Json, Tables, print_json, print_rows, print_table, warn, write_tables
from .reading import reads_files
from .report import ReportFile

if TYPE_CHECKING:
    from ..training.drowsiness.drives import Drive

app = typer.Typer(help="Detect drowsy driving from sensor channels.", no_args_is_help=True)

Paths = Annotated[
    list[Path], Argument(metavar="PATH...", help="Labelled sensor data: any input of `replay`.")
]
Solution = Annotated[Path | None, Option(metavar="FILE", help="Ford's Solution.csv: the test file's labels.")]


@app.command()
@reads_files
def train(reading: ReadOptions, paths: Paths, models: Models, config: Config = None) -> None:
    """Train the model that the engine serves, and that the online model starts from."""
    from ..models.folder import ModelFolder
    from ..training.drowsiness.train import train

    artifact = train(_drives(paths, config, reading))
    version, metrics = ModelFolder(models).publish(artifact).current, artifact.metrics
    print(f"Published drowsiness {version} to {models}, from {metrics['examples']:,} labelled seconds.")
    if metrics["auc"] is None:
        warn(["too few drivers or trials to hold any out, so the model is neither tested nor calibrated"])
    else:
        print(f"AUC on drivers or trials held out in tuning: {metrics['auc']:.3f}")


@app.command()
@reads_files
def evaluate(
    reading: ReadOptions,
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
    config: Config = None,
) -> None:
    """Measure the model, and simpler methods, on drivers or trials that they have not seen."""
    from ..training.drowsiness import ford
    from ..training.drowsiness.evaluate import evaluate, splits
    from ..training.drowsiness.study import entries

    if solution and not test:
        raise RoadpulseError("--solution labels the file given with --test")
    compared = entries(method or (), features or ()) if study else ()
    drives, held = _drives(paths, config, reading), _drives(test, config, reading) if test else []
    if shared := {drive.group for drive in drives} & {drive.group for drive in held}:
        warn([f"{min(shared)!r} is in both the training and the test data, which flatters the figures"])
    if solution:
        ford.label(held, solution)
    result = evaluate([(drives, held)] if held else splits(drives, folds), compared, feedback_delay)
    absent = sorted(set(features or ()) - set(result.methods["features"])) if study else ()
    warn(f"the feature set {name!r} needs channels that the data lacks" for name in absent)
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
    from ..training.mixed.tables import write_table

    if out.resolve() in (test.resolve(), solution and solution.resolve()):
        raise RoadpulseError(f"--out would overwrite the input {out}")
    model = Drowsiness(ModelFolder(models).load(NAME))
    rows = ford.submission(model, _drives([test], config, ReadOptions()), test)
    write_table(rows, out)
    print(f"Wrote {rows.height:,} rows to {out}")
    if solution:
        print_rows(["measure", "value"], ford.score(rows, solution).items())


@app.command()
@reads_files
def select(
    reading: ReadOptions,
    paths: Paths,
    top: Annotated[int, Option(min=1, help="Features to show.")] = 24,
    json: Json = False,
    config: Config = None,
) -> None:
    """Rank the raw and min/max/range features in four ways, and list the named feature sets."""
    from ..training.drowsiness.drives import sample
    from ..training.drowsiness.selection import FEATURE_SETS, feature_set, rank, time_change
    from ..training.drowsiness.train import MOST_ROWS

    rows = sample(_drives(paths, config, reading), MOST_ROWS)
    ranking, sets = rank(time_change(rows)), {name: feature_set(name, rows) for name in FEATURE_SETS}
    if json:
        print_json({"ranking": ranking, "sets": sets})
        return
    print_table(ranking.head(top))
    for name, features in sets.items():
        print(f"{name}: {' '.join(features) or '(its channels are absent)'}")


def _drives(paths: list[Path], config: Path | None, reading: ReadOptions) -> list["Drive"]:
    from ..telemetry.settings import load_settings
    from ..training.drowsiness.drives import read_drives

    settings = load_settings(config)
    return read_drives(paths, settings, reading.in_zone(settings.time_zone))
