"""What `rating` and `loss` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..telemetry.errors import RoadpulseError
from .printing import print_rows, printable, warn

if TYPE_CHECKING:
    from ..training.mixed.design import Fit
    from ..training.mixed.trips import Trips

Models = Annotated[Path, typer.Option(envvar="ROADPULSE_MODELS", help="The folder of published models.")]
Out = Annotated[Path, typer.Option(help="The table with a column `prediction`: .csv, .jsonl or .parquet.")]
Folds = Annotated[int, typer.Option(min=2, help="Folds of cross-validation.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of all that is random.")]
Iterations = Annotated[int, typer.Option(min=1, help="Give up on a fit after this many.")]


def read_trips(
    table: Annotated[Path, typer.Argument(help="CSV, Parquet or JSON lines, such as the engine's trips.")],
    weather: Annotated[Path | None, typer.Option(help="A table of readings by `time`, to join on.")] = None,
    time_zone: Annotated[
        str | None,
        typer.Option("--time-zone", "--timezone", help="Of local_hour, and of times without an offset."),
    ] = None,
    time_format: Annotated[
        str | None, typer.Option(metavar="CODES", help="strftime codes of the weather's times.")
    ] = None,
) -> "Trips":
    from ..replay.options import ReadOptions
    from ..training.mixed.trips import Trips

    reading, trips = ReadOptions(time_zone=time_zone, time_format=time_format), Trips(table)
    if weather:
        trips.add_weather(weather, reading)
    if time_zone:
        trips.add_local_time(time_zone)
    return trips


def write_predictions(name: str, trips: "Trips", models: Path, out: Path) -> None:
    from ..models.folder import ModelFolder
    from ..training.mixed.predict import predicted
    from ..training.mixed.tables import write_table

    if out.resolve() == trips.path.resolve():
        raise RoadpulseError(f"--out would overwrite the input {out}")
    write_table(predicted(trips.table, ModelFolder(models).load(name), trips.notes), out)
    warn(trips.notes)
    print(f"Wrote {trips.table.height} rows to {out}")


def publish(name: str, fit: "Fit", models: Path) -> str:
    from ..models.folder import ModelFolder

    return ModelFolder(models).publish(fit.artifact(name)).current


def summary(fit: "Fit") -> dict[str, Any]:
    names = ("coefficients", "standard_errors", "random_sd", "curve_sd", "log_likelihood", "aic", "rows")
    return {
        "formula": fit.model.formula,
        **{name: getattr(fit, name) for name in names},
        "intervals": fit.intervals(),
    }


def print_fit(fit: "Fit") -> None:
    print(printable(f"{fit.model.formula}, on {fit.rows} rows"))
    rows = [
        (name, fit.coefficients[name], fit.standard_errors[name], *ends)
        for name, ends in fit.intervals().items()
    ]
    print_rows(["term", "estimate", "standard error", "2.5%", "97.5%"], rows)
    if sds := fit.random_sd | fit.curve_sd:
        print_rows(["random effect", "standard deviation"], sds.items())
    if fit.log_likelihood is not None:
        print(f"Log-likelihood {fit.log_likelihood:.2f}, AIC {fit.aic:.2f}")
