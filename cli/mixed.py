"""The options and the printing that `rating` and `loss` share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    import polars as pl

    from ..training.mixed.design import Fit
    from ..training.mixed.trips import Trips

Table = Annotated[Path, typer.Argument(help="CSV, Parquet or JSON lines, such as the engine's trips.jsonl.")]
Models = Annotated[Path, typer.Option(envvar="ROADPULSE_MODELS", help="The folder of published models.")]
Out = Annotated[Path, typer.Option(help="The table to write, with a column `prediction`: CSV or .parquet.")]
Tables = Annotated[
    Path | None, typer.Option("--out", help="Write the tables behind the plots to this folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Weather = Annotated[Path | None, typer.Option(help="A table of readings by `ts_ms` or `time`, to join on.")]
Timezone = Annotated[str | None, typer.Option(help="Take local_hour and local_weekday from start_ms here.")]
Folds = Annotated[int, typer.Option(min=2, help="Folds of cross-validation.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of all that is random.")]
Iterations = Annotated[int, typer.Option(min=1, help="Give up on a fit after this many.")]


def read_trips(table: Path, weather: Path | None, timezone: str | None) -> "Trips":
    from ..training.mixed.trips import Trips

    trips = Trips(table)
    if weather:
        trips.add_weather(weather)
    if timezone:
        trips.add_local_time(timezone)
    return trips


def write_predictions(name: str, trips: "Trips", models: Path, out: Path) -> None:
    from ..models.folder import ModelFolder
    from ..training.mixed.predict import predicted, write_table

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
    print(_printable(f"{fit.model.formula}, on {fit.rows} rows"))
    rows = [
        (name, fit.coefficients[name], fit.standard_errors[name], *ends)
        for name, ends in fit.intervals().items()
    ]
    print_rows(["term", "estimate", "standard error", "2.5%", "97.5%"], rows)
    if sds := fit.random_sd | fit.curve_sd:
        print_rows(["random effect", "standard deviation"], sds.items())
    if fit.log_likelihood is not None:
        print(f"Log-likelihood {fit.log_likelihood:.2f}, AIC {fit.aic:.2f}")


def print_table(table: "pl.DataFrame") -> None:
    print_rows(table.columns, table.rows())


def print_rows(header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    cells = [header, *([_cell(value) for value in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *values in cells:
        print(name.ljust(first), *map(str.rjust, values, widths), sep="  ")
    print()


def print_json(result: Any) -> None:
    """Print a result, with each of its tables as a list of rows."""
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(result, enc_hook=lambda table: table.to_dicts())).decode())


def write_tables(result: Any, folder: Path | None) -> None:
    import polars as pl

    from ..training.mixed.predict import write_table

    for name, value in vars(result).items():
        if folder and isinstance(value, pl.DataFrame):
            write_table(value, folder / f"{name}.csv")


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"roadpulse: {_printable(note)}", file=sys.stderr)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return (
            f"{value:.1f}" if abs(value) >= 100 else f"{value:.4f}" if abs(value) >= 0.001 else f"{value:.2g}"
        )
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
