"""`roadpulse rating`: will a driver rate a trip badly?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..telemetry.errors import RoadpulseError
from . import mixed
from .mixed import Folds, Iterations, Json, Models, Out, Seed, Table, Tables, Timezone, Weather
from .report import ReportFile

if TYPE_CHECKING:
    from ..training.mixed.trips import Trips

app = typer.Typer(help="Model which trips their drivers rate badly.", no_args_is_help=True)

FormulaText = Annotated[
    str | None,
    typer.Option(
        "--formula", help="Like 'y ~ a + b + (1|driver)'. By default: length, weather, hour and driver."
    ),
]
Feedback = Annotated[Path | None, typer.Option(help="Rating and weather messages, to join on.")]
Event = Annotated[str | None, typer.Option(help="The response's value that is a negative rating.")]
KeepAll = Annotated[bool, typer.Option("--keep-all", help="Keep trips too short or slow to be drives.")]
Hour = Annotated[str, typer.Option(help="The column of local time, in hours.")]
Length = Annotated[str, typer.Option(help="The column of the trip's length.")]


@app.command()
def fit(
    table: Table,
    models: Models,
    formula: FormulaText = None,
    missing: Annotated[Literal["drop", "em"], typer.Option(help="What to do with unrated trips.")] = "drop",
    nonresponse: Annotated[
        str | None, typer.Option(help="For EM: the terms, like 'a + b', that decide whether a trip is rated.")
    ] = None,
    feedback: Feedback = None,
    weather: Weather = None,
    timezone: Timezone = None,
    event: Event = None,
    keep_all: KeepAll = False,
    max_iterations: Iterations = 500,
    as_json: Json = False,
) -> None:
    """Fit a logistic mixed model, and publish it as `rating`."""
    from ..training.mixed.formula import parse
    from ..training.rating.fit import Ratings, fit_rating, rating_formula
    from ..training.rating.missing import fit_weighted

    if nonresponse and missing != "em":
        raise RoadpulseError("--nonresponse goes with --missing em")
    trips = _trips(table, feedback, weather, timezone, keep_all)
    model = rating_formula(formula, trips.table)
    asked = parse(f"`{model.response}` ~ {nonresponse}", trips.table.columns) if nonresponse else None
    ratings = Ratings.checked(trips.table, [model, asked or model], event, trips.notes)
    mixed.warn(trips.notes)
    em = fit_weighted(ratings, model, asked, max_iterations) if missing == "em" else None
    found = em.data if em else fit_rating(ratings, model, max_iterations)
    version = mixed.publish("rating", found, models)
    mixed.warn(found.notes)
    others = {"nonresponse": em.nonresponse, "rated_only": em.rated_only} if em else {}
    if as_json:
        extra = {"event": ratings.event, "version": version, "notes": trips.notes + found.notes}
        return mixed.print_json(
            mixed.summary(found) | extra | {name: mixed.summary(one) for name, one in others.items()}
        )
    for title, other in zip(
        ["Log-odds of going unrated", "Without the unrated trips"], others.values(), strict=False
    ):
        print(f"{title}:")
        mixed.print_fit(other)
    print(f"Log-odds that {model.response!r} is {ratings.event!r}{', by EM' if em else ''}:")
    mixed.print_fit(found)
    print(f"Published rating {version} to {models}")


@app.command()
def predict(
    table: Table, models: Models, out: Out, weather: Weather = None, timezone: Timezone = None
) -> None:
    """Add the probability of a negative rating to a table."""
    mixed.write_predictions("rating", mixed.read_trips(table, weather, timezone), models, out)


@app.command()
def compare(
    table: Table,
    formula: FormulaText = None,
    hour: Hour = "local_hour",
    length: Length = "distance_m",
    folds: Folds = 10,
    feedback: Feedback = None,
    weather: Weather = None,
    timezone: Timezone = None,
    event: Event = None,
    keep_all: KeepAll = False,
    seed: Seed = 0,
    out: Tables = None,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Compare six models by log-likelihood, AIC and cross-validated AUC."""
    from ..training.rating.compare import compare, six_models
    from ..training.rating.fit import Ratings, rating_formula

    trips = _trips(table, feedback, weather, timezone, keep_all)
    formulas = six_models(rating_formula(formula, trips.table), hour, length)
    ratings = Ratings.checked(trips.table, list(formulas.values()), event, trips.notes)
    mixed.warn(trips.notes)
    result = compare(ratings, formulas, folds, seed)
    mixed.write_tables(result, out)
    if report:
        from ..dashboard.reports.rating import comparison_report

        comparison_report(result).write(report)
    mixed.print_json(result) if as_json else mixed.print_table(result.models.drop("formula"))


@app.command()
def clusters(
    table: Table,
    formula: FormulaText = None,
    count: Annotated[int | None, typer.Option("--clusters", min=2, help="By default, by silhouette.")] = None,
    hour: Hour = "local_hour",
    length: Length = "distance_m",
    feedback: Feedback = None,
    weather: Weather = None,
    timezone: Timezone = None,
    event: Event = None,
    keep_all: KeepAll = False,
    seed: Seed = 0,
    out: Tables = None,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Cluster drivers by nine habits, and test whether those predict their intercepts."""
    from ..training.rating.clusters import cluster
    from ..training.rating.fit import Ratings, rating_formula

    trips = _trips(table, feedback, weather, timezone, keep_all)
    model = rating_formula(formula, trips.table)
    ratings = Ratings.checked(trips.table, [model], event, trips.notes)
    mixed.warn(trips.notes)
    result = cluster(ratings, model, hour, length, count, seed)
    mixed.write_tables(result, out)
    if report:
        from ..dashboard.reports.rating import clusters_report

        clusters_report(result).write(report)
    if as_json:
        return mixed.print_json(result)
    mixed.print_rows(
        ["cluster", *map(str, result.clusters["cluster"])],
        ([one.name, *one] for one in result.clusters.drop("cluster")),
    )
    mixed.print_rows(["intercepts predicted from", "cross-validated R²"], result.r2.items())
    mixed.print_rows(["an intercept for", "cross-validated AUC"], result.auc.items())
    print(f"Silhouette {result.silhouette:.2f}")


def _trips(
    table: Path, feedback: Path | None, weather: Path | None, timezone: str | None, keep_all: bool
) -> "Trips":
    trips = mixed.read_trips(table, weather, timezone)
    if feedback:
        trips.add_feedback(feedback)
    if not keep_all:
        trips.keep_drives()
    return trips
