"""`roadpulse loss`: what should a policy or a trip cost to insure?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..telemetry.errors import RoadpulseError
from . import mixed
from .mixed import Folds, Iterations, Json, Models, Out, Seed, Table, Tables, Timezone, Weather
from .report import ReportFile

if TYPE_CHECKING:
    from ..training.loss.portfolio import Portfolio
    from ..training.mixed.formula import Formula

app = typer.Typer(help="Model the cost of claims per unit of exposure.", no_args_is_help=True)

FormulaText = Annotated[str, typer.Option(help="Like 'loss_cost ~ a + b + (1|zone/district)'.")]
Weight = Annotated[
    str | None, typer.Option(help="The column of exposure. The response is loss per unit of it.")
]
Claims = Annotated[
    Path | None, typer.Option(help="A table of trip_id and amount (or loss), which sets loss_cost.")
]
DropZero = Annotated[
    bool, typer.Option("--drop-zero-exposure", help="Leave such rows out, instead of stopping.")
]
Power = Annotated[str, typer.Option(metavar="P|estimate", help="The Tweedie variance power.")]
Method = Annotated[
    Literal["shrunk", "ml"],
    typer.Option(help="ml is plain maximum likelihood, and turns the preparations' defaults off."),
]
Cap = Annotated[float | None, typer.Option(help="Cap claims at this quantile; 1 for none.  [default: 0.95]")]
Downsample = Annotated[float, typer.Option(help="Keep this share of the rows without a claim.")]
Impute = Annotated[
    Literal["none", "median", "regression"] | None,
    typer.Option(help="Fill missing numbers.  [default: median]"),
]
Clip = Annotated[
    float | None, typer.Option(help="Pull in this share of each number's tails.  [default: 0.001]")
]
Numbers = Annotated[
    Literal["linear", "spline", "bins", "boxcox"] | None,
    typer.Option(help="The shape of a plain number's effect.  [default: spline]"),
]
Jitter = Annotated[float, typer.Option(help="Add copies of claims, blurred by so many standard deviations.")]
Redundant = Annotated[
    float | None, typer.Option(help="Drop a column this associated with an earlier one.  [default: 0.98]")
]
Select = Annotated[Literal["none", "stepwise", "tree"], typer.Option(help="Select among the terms.")]


@app.command()
def fit(
    context: typer.Context,
    table: Table,
    formula: FormulaText,
    models: Models,
    weight: Weight = None,
    power: Power = "1.3",
    method: Method = "shrunk",
    claims: Claims = None,
    weather: Weather = None,
    timezone: Timezone = None,
    drop_zero: DropZero = False,
    cap: Cap = None,
    downsample: Downsample = 1.0,
    impute: Impute = None,
    clip: Clip = None,
    numbers: Numbers = None,
    jitter: Jitter = 0.0,
    redundant: Redundant = None,
    select: Select = "none",
    max_iterations: Iterations = 500,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fit a Tweedie mixed model, and publish it as `loss`."""
    from ..training.loss.fit import fit_loss
    from ..training.loss.settings import Settings

    settings = Settings.given(**context.params)
    found = fit_loss(*_portfolio(table, formula, weight, claims, weather, timezone, drop_zero), settings)
    version = mixed.publish("loss", found, models)
    mixed.warn(found.notes)
    family = {name: getattr(found.family, name) for name in ("power", "dispersion")}
    if as_json:
        return mixed.print_json(mixed.summary(found) | family | {"version": version, "notes": found.notes})
    mixed.print_fit(found)
    print(f"Power {family['power']:.4g}, dispersion {family['dispersion']:.4g}")
    print(f"Published loss {version} to {models}")


@app.command()
def predict(
    table: Table, models: Models, out: Out, weather: Weather = None, timezone: Timezone = None
) -> None:
    """Add the expected loss per unit of exposure to a table."""
    mixed.write_predictions("loss", mixed.read_trips(table, weather, timezone), models, out)


@app.command()
def evaluate(
    context: typer.Context,
    table: Table,
    formula: FormulaText,
    weight: Weight = None,
    power: Power = "1.3",
    method: Method = "shrunk",
    claims: Claims = None,
    weather: Weather = None,
    timezone: Timezone = None,
    drop_zero: DropZero = False,
    cap: Cap = None,
    downsample: Downsample = 1.0,
    impute: Impute = None,
    clip: Clip = None,
    numbers: Numbers = None,
    jitter: Jitter = 0.0,
    redundant: Redundant = None,
    select: Select = "none",
    max_iterations: Iterations = 500,
    seed: Seed = 0,
    folds: Folds = 5,
    fold_by: Annotated[
        str | None, typer.Option(help="Fold by this column modulo --folds, not at random.")
    ] = None,
    out: Tables = None,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Cross-validate a formula, with and without its random intercepts."""
    from ..training.loss.evaluate import evaluate
    from ..training.loss.settings import Settings

    settings = Settings.given(**context.params)
    portfolio, model = _portfolio(table, formula, weight, claims, weather, timezone, drop_zero, fold_by)
    result = evaluate(portfolio, model, settings, folds, fold_by)
    mixed.warn(result.notes)
    mixed.write_tables(result, out)
    if report:
        from ..dashboard.reports.loss import loss_report

        loss_report(result).write(report)
    if as_json:
        return mixed.print_json(result)
    for shown in (
        result.folds,
        result.deciles,
        result.double_lift.select("decile", "actual", "mixed", "plain"),
    ):
        mixed.print_table(shown)
    mixed.print_table(result.gain[[0, 4, 9, 19, 49]])
    print(
        f"Normalized Gini {result.gini:.4f}; without random intercepts {result.gini_without_intercepts:.4f}"
    )
    print(f"Predicted total loss is {result.predicted_over_actual:.2%} of actual")


def _portfolio(
    table: Path,
    formula: str,
    weight: str | None,
    claims: Path | None,
    weather: Path | None,
    timezone: str | None,
    drop_zero: bool,
    fold_by: str | None = None,
) -> tuple["Portfolio", "Formula"]:
    from ..training.loss.portfolio import Portfolio
    from ..training.mixed.formula import parse
    from ..training.mixed.trips import OUTPUTS

    trips = mixed.read_trips(table, weather, timezone)
    if claims:
        trips.add_claims(claims, weight)
    model = parse(formula, trips.table.columns, [weight, fold_by, *OUTPUTS])
    if trips.from_engine and model.response == "loss_cost" and not claims:
        raise RoadpulseError(
            "a trip's loss_cost is a prediction, not a loss: give the real ones with --claims"
        )
    portfolio = Portfolio.checked(trips.table, model.response, weight, trips.notes, drop_zero)
    mixed.warn(trips.notes)
    return portfolio, model
