"""`roadpulse rating`: will a driver rate a trip badly?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..telemetry.errors import RoadpulseError
from . import mixed
from .groups import option_groups
from .mixed import Folds, Iterations, Models, Out, Seed
from .printing import Json, Tables, print_json, print_rows, print_table, warn, write_tables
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
Event = Annotated[str | None, typer.Option(help="The response's value that is a negative rating.")]
Hour = Annotated[str, typer.Option(help="The column of local time, in hours.")]
Length = Annotated[str, typer.Option(help="The column of the trip's length.")]


@option_groups(mixed.read_trips)
def _rated_trips(
    trips: "Trips",
    feedback: Annotated[Path | None, typer.Option(help="Rating and weather messages, to join on.")] = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Keep trips that are not drives.")] = False,
) -> "Trips":
    if feedback:
        trips.add_feedback(feedback)
    if not keep_all:
        trips.keep_drives()
    return trips


@app.command()
@option_groups(_rated_trips)
def fit(
    trips: "Trips",
    models: Models,
    formula: FormulaText = None,
    missing: Annotated[Literal["drop", "em"], typer.Option(help="What to do with unrated trips.")] = "drop",
    nonresponse: Annotated[
        str | None, typer.Option(help="For EM: the terms, like 'a + b', that decide whether a trip is rated.")
    ] = None,
    event: Event = None,
    max_iterations: Iterations = 500,
    as_json: Json = False,
) -> None:
    """Fit a logistic mixed model, and publish it as `rating`."""
    from ..training.mixed.formula import parse
    from ..training.rating.fit import Ratings, fit_rating, rating_formula
    from ..training.rating.missing import fit_weighted

    if nonresponse and missing != "em":
        raise RoadpulseError("--nonresponse goes with --missing em")
    model = rating_formula(formula, trips.table)
    asked = parse(f"`{model.response}` ~ {nonresponse}", trips.table.columns) if nonresponse else None
    ratings = Ratings.checked(trips.table, [model, asked or model], event, trips.notes)
    warn(trips.notes)
    em = fit_weighted(ratings, model, asked, max_iterations) if missing == "em" else None
    found = em.data if em else fit_rating(ratings, model, max_iterations)
    version = mixed.publish("rating", found, models)
    warn(found.notes)
    if as_json:
        result = {"event": ratings.event, "version": version, "notes": trips.notes + found.notes}
        others = {"nonresponse": em.nonresponse, "rated_only": em.rated_only} if em else {}
        summaries = {name: mixed.summary(other) for name, other in others.items()}
        return print_json(mixed.summary(found) | result | summaries)
    if em:
        print("Log-odds of going unrated:")
        mixed.print_fit(em.nonresponse)
        print("Without the unrated trips:")
        mixed.print_fit(em.rated_only)
    print(f"Log-odds that {model.response!r} is {ratings.event!r}{', by EM' if em else ''}:")
    mixed.print_fit(found)
    print(f"Published rating {version} to {models}")


@app.command()
@option_groups(mixed.read_trips)
def predict(trips: "Trips", models: Models, out: Out) -> None:
    """Add the probability of a negative rating to a table."""
    mixed.write_predictions("rating", trips, models, out)


@app.command()
@option_groups(_rated_trips)
def compare(
    trips: "Trips",
    formula: FormulaText = None,
    hour: Hour = "local_hour",
    length: Length = "distance_m",
    folds: Folds = 10,
    event: Event = None,
    seed: Seed = 0,
    out: Tables = None,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Compare six models by log-likelihood, AIC and cross-validated AUC."""
    from ..training.rating.compare import compare, six_models
    from ..training.rating.fit import Ratings, rating_formula

    formulas = six_models(rating_formula(formula, trips.table), hour, length)
    ratings = Ratings.checked(trips.table, list(formulas.values()), event, trips.notes)
    warn(trips.notes)
    result = compare(ratings, formulas, folds, seed)
    write_tables(result, out)
    if report:
        from ..dashboard.reports.rating import comparison_report

        comparison_report(result).write(report)
    print_json(result) if as_json else print_table(result.models.drop("formula"))


@app.command()
@option_groups(_rated_trips)
def clusters(
    trips: "Trips",
    formula: FormulaText = None,
    count: Annotated[int | None, typer.Option("--clusters", min=2, help="By default, by silhouette.")] = None,
    hour: Hour = "local_hour",
    length: Length = "distance_m",
    event: Event = None,
    seed: Seed = 0,
    out: Tables = None,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Cluster drivers by nine habits, and test whether those predict their intercepts."""
    from ..training.rating.clusters import cluster
    from ..training.rating.fit import Ratings, rating_formula

    model = rating_formula(formula, trips.table)
    ratings = Ratings.checked(trips.table, [model], event, trips.notes)
    warn(trips.notes)
    result = cluster(ratings, model, hour, length, count, seed)
    write_tables(result, out)
    if report:
        from ..dashboard.reports.rating import clusters_report

        clusters_report(result).write(report)
    if as_json:
        return print_json(result)
    print_rows(
        ["cluster", *map(str, result.clusters["cluster"])],
        ([one.name, *one] for one in result.clusters.drop("cluster")),
    )
    print_rows(["intercepts predicted from", "cross-validated R²"], result.r2.items())
    print_rows(["an intercept for", "cross-validated AUC"], result.auc.items())
    print(f"Silhouette {result.silhouette:.2f}")
