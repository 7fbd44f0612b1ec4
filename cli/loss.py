"""`roadpulse loss`: what should a policy or a trip cost to insure?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..telemetry.errors import RoadpulseError
from ..training.loss.settings import Settings
from . import mixed
from .groups import option_groups
from .mixed import Folds, Iterations, Models, Out, Seed
from .printing import Json, Tables, print_json, print_table, warn, write_tables
from .report import ReportFile

if TYPE_CHECKING:
    from ..training.loss.portfolio import Portfolio
    from ..training.mixed.formula import Formula
    from ..training.mixed.trips import Trips

app = typer.Typer(help="Model the cost of claims per unit of exposure.", no_args_is_help=True)

FormulaText = Annotated[str, typer.Option(help="Like 'loss_cost ~ a + b + (1|zone/district)'.")]
Weight = Annotated[
    str | None, typer.Option(help="The column of exposure. The response must be loss per unit of it.")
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


def _settings(
    power: Power = "1.3",
    method: Method = "shrunk",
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
) -> Settings:
    return Settings.given(**locals())


@app.command()
@option_groups(_settings, mixed.read_trips)
def fit(
    settings: Settings,
    trips: "Trips",
    formula: FormulaText,
    models: Models,
    weight: Weight = None,
    claims: Claims = None,
    drop_zero: DropZero = False,
    as_json: Json = False,
) -> None:
    """Fit a Tweedie mixed model, and publish it as `loss`."""
    from ..training.loss.fit import fit_loss

    found = fit_loss(*_portfolio(trips, formula, weight, claims, drop_zero), settings)
    version = mixed.publish("loss", found, models)
    warn(found.notes)
    family = {name: getattr(found.family, name) for name in ("power", "dispersion")}
    if as_json:
        return print_json(mixed.summary(found) | family | {"version": version, "notes": found.notes})
    mixed.print_fit(found)
    print(f"Power {family['power']:.4g}, dispersion {family['dispersion']:.4g}")
    print(f"Published loss {version} to {models}")


@app.command()
@option_groups(mixed.read_trips)
def predict(trips: "Trips", models: Models, out: Out) -> None:
    """Add the expected loss per unit of exposure to a table."""
    mixed.write_predictions("loss", trips, models, out)


@app.command()
@option_groups(_settings, mixed.read_trips)
def evaluate(
    settings: Settings,
    trips: "Trips",
    formula: FormulaText,
    weight: Weight = None,
    claims: Claims = None,
    drop_zero: DropZero = False,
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

    portfolio, model = _portfolio(trips, formula, weight, claims, drop_zero, fold_by)
    result = evaluate(portfolio, model, settings, folds, fold_by)
    warn(result.notes)
    write_tables(result, out)
    if report:
        from ..dashboard.reports.loss import loss_report

        loss_report(result).write(report)
    if as_json:
        return print_json(result)
    print_table(result.folds)
    print_table(result.deciles)
    print_table(result.double_lift.select("decile", "actual", "mixed", "plain"))
    print_table(result.gain[[0, 4, 9, 19, 49]])
    without = result.gini_without_intercepts
    print(f"Normalized Gini {result.gini:.4f}; without random intercepts {without:.4f}")
    print(f"Predicted total loss is {result.predicted_over_actual:.2%} of actual")


def _portfolio(
    trips: "Trips",
    formula: str,
    weight: str | None,
    claims: Path | None,
    drop_zero: bool,
    fold_by: str | None = None,
) -> tuple["Portfolio", "Formula"]:
    from ..training.loss.portfolio import Portfolio
    from ..training.mixed.formula import parse
    from ..training.mixed.spelling import respelled
    from ..training.mixed.trips import OUTPUTS

    if claims:
        trips.add_claims(claims, weight)
    model = parse(formula, trips.table.columns, [weight, fold_by, *OUTPUTS])
    if trips.from_engine and model.response == "loss_cost" and not claims:
        raise RoadpulseError(
            "a trip's loss_cost is a prediction, not a loss: give the real ones with --claims"
        )
    if claims and weight and model.response == "claim_amount":
        raise RoadpulseError(f"with --weight, the response is loss_cost: claim_amount divided by {weight}")
    table = respelled(trips.table, model.columns, trips.notes)
    portfolio = Portfolio.checked(table, model.response, weight, trips.notes, drop_zero)
    warn(trips.notes)
    return portfolio, model
