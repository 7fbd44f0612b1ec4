import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadpulse.models.mixed import MixedModel
from roadpulse.models.terms import Number
from roadpulse.replay.tables import read_table
from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.training.loss import curves, evaluate
from roadpulse.training.loss.fit import fit_loss
from roadpulse.training.loss.portfolio import Portfolio
from roadpulse.training.loss.settings import Settings
from roadpulse.training.mixed.formula import parse
from roadpulse.training.mixed.terms import Rows

FORMULA = "loss ~ age + size + cover + (1|district)"


def fitted(table, text=FORMULA, **options):
    portfolio = Portfolio.checked(table, "loss", "expo", [])
    return fit_loss(portfolio, parse(text, table.columns), Settings.given(**options))


def prices(fit, table):
    return MixedModel(fit.artifact("loss")).predict(table.to_dict(as_series=False))


def test_the_gini_of_a_worked_example():
    loss, predicted, weight = np.array([[0, 0, 1, 0, 1], [0.1, 0.4, 0.3, 1.2, 0], [1, 2, 5, 4, 3]])
    assert curves.gini(loss, predicted, weight) == pytest.approx(-0.821428571428572)


@given(st.integers(0, 999))
def test_the_gini_and_the_deciles_ignore_row_order_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    rows = np.array([rng.gamma(0.3, 1, 30), rng.integers(1, 5, 30), rng.uniform(0.1, 1, 30)])
    (loss, predicted, weight), shuffled = rows, rng.permutation(rows, axis=1)
    assert curves.gini(*shuffled) == pytest.approx(curves.gini(*rows))
    assert [curves.gini(loss, key, weight) for key in (loss, 0 * loss)] == pytest.approx([1, 0])
    deciles = curves.deciles(predicted, weight, actual=loss, predicted=predicted)
    assert deciles["actual"].mean() == pytest.approx(np.average(loss, weights=weight))
    assert deciles["predicted"].diff().min() > -1e-9


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cap": 0.8, "downsample": 0.2},
        {"numbers": "bins"},
        {"numbers": "boxcox", "jitter": 0.1},
        {"power": "estimate"},
        {"method": "ml", "cap": 0.9, "downsample": 0.3, "numbers": "spline"},
    ],
    ids=str,
)
def test_every_preparation_keeps_the_total_and_finds_the_true_prices(policies, options):
    found = prices(fitted(policies, **options), policies)
    assert found @ policies["expo"].to_numpy() == pytest.approx(policies["loss"].dot(policies["expo"]))
    assert np.corrcoef(np.log(found), policies["mean"].log())[0, 1] > 0.92


def test_the_estimated_power_is_that_of_the_claims_sizes(policies):
    assert fitted(policies, power="estimate", cap=1).family.power == pytest.approx(4 / 3, abs=0.05)


@pytest.mark.parametrize("method", ["shrunk", "ml"])
def test_the_units_of_loss_and_exposure_do_not_matter(policies, method):
    other = policies.with_columns(pl.col("loss") / 1e6, pl.col("expo") * 1e4, pl.col("size") * 1e5 + 1e9)
    same = 1e6 * prices(fitted(other, method=method), other)
    assert same == pytest.approx(prices(fitted(policies, method=method), policies), rel=0.005)


def test_nested_intercepts_belong_to_their_outer_level(policies):
    numbered_within = policies.with_columns(pl.col("district") % 6)
    nested = fitted(numbered_within, "loss ~ size + (1|zone/district)", method="ml")
    crossed = fitted(policies, "loss ~ size + (1|zone) + (1|district)", method="ml")
    assert list(nested.random_sd) == ["zone", "zone:district"]
    assert nested.log_likelihood == pytest.approx(crossed.log_likelihood)


@pytest.mark.parametrize("select", ["stepwise", "tree"])
def test_selection_keeps_causes_and_drops_noise_and_copies(policies, select):
    table = policies.with_columns(months=12 * pl.col("age"), plan=pl.col("cover") + "er")
    table = table.with_columns(pl.when(pl.col("noise").abs() > 0.01).then("noise"))
    fit = fitted(table, "loss ~ age + months + noise + size + colour + cover + plan", select=select)
    assert fit.model.columns == ["age", "size", "cover"]
    assert fit.notes[0] == "dropped as redundant: months, plan"


def test_gaps_are_filled_by_the_median_or_by_regression_or_left_out(policies):
    gappy = pl.when(pl.int_range(pl.len()) % 4 > 0).then("size")
    table = policies.with_columns(gappy, weight=pl.col("size") + 0.4 * pl.col("noise"))
    errors = {}
    for impute in ("median", "regression"):
        fit = fitted(table, "loss ~ size + weight", impute=impute)
        size = fit.model.terms[0].bases[0]
        assert isinstance(size, Number) and np.isfinite(prices(fit, table)).all()
        errors[impute] = np.std(size.values(Rows(table)) - policies["size"].to_numpy())
    assert errors["regression"] < errors["median"] / 2
    assert fitted(table, impute="none").notes == ["left out 1500 rows that lack size"]


def test_a_level_without_claims_is_named(policies):
    table = policies.with_columns(pl.col("loss") * (pl.col("colour") != "r"))
    assert "separation: no claims in colourr" in fitted(table, "loss ~ colour").notes[0]
    with pytest.raises(RoadpulseError, match="separation: colourr singles out rows with no loss"):
        fitted(table, "loss ~ size + colour", method="ml")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("expo", 0, "zero exposure: 'expo' is 0 in 1 rows, first in data row 3"),
        ("expo", None, "missing or negative"),
        ("loss", -1, "negative"),
    ],
)
def test_a_bad_exposure_or_loss_is_named(policies, column, value, message):
    with pytest.raises(RoadpulseError, match=message):
        fitted(policies.with_columns(policies[column].clone().scatter(2, value)))


def test_a_folds_predictions_do_not_depend_on_its_own_losses(policies):
    table = policies.with_row_index("id")
    doubled = table.with_columns(
        pl.col("loss") * pl.when(pl.col("id") % 2 == 0).then(pl.col("age")).otherwise(1)
    )
    seen = []
    for one in (table, doubled):
        portfolio = Portfolio.checked(one, "loss", "expo", [])
        seen.append(
            evaluate.held_out(
                portfolio, parse(FORMULA, one.columns), Settings(numbers="bins"), np.arange(6000) % 2, []
            )[0]
        )
    assert np.array_equal(seen[0][::2], seen[1][::2])
    assert not np.allclose(seen[0][1::2], seen[1][1::2])


def test_a_column_that_is_constant_in_one_fold_is_dropped_only_there(run, policies):
    table = policies.with_columns(rare=pl.int_range(pl.len()) == 0, none=False)
    assert (
        "in a fold, dropped as constant" in run("loss", "evaluate", table, "--formula", "loss ~ rare").stderr
    )
    with pytest.raises(RoadpulseError, match="'none' has a single level"):
        run("loss", "evaluate", table, "--formula", "loss ~ none")


def test_intercepts_that_explain_nothing_change_no_price(policies):
    fit = fitted(policies, FORMULA + " + (1|agent)")
    assert fit.random_sd["agent"] == 0
    assert prices(fit, policies) == pytest.approx(prices(fitted(policies), policies))


def test_the_cap_spares_rows_that_are_large_only_by_their_exposure():
    weight = np.append(np.ones(99), 1000)
    loss = np.array([*[0] * 60, *[2] * 38, 500, 1.0])
    capped = Portfolio(pl.DataFrame(), loss, weight).capped(0.9).loss
    assert capped[-1] == 1 and capped[-2] < 20


def test_evaluate_shows_what_real_intercepts_add(run, policies):
    options = ["--formula", FORMULA, "--weight", "expo", "--out", "o", "--json"]
    result = json.loads(run("loss", "evaluate", policies, *options).stdout)
    assert result["gini"] > result["gini_without_intercepts"] + 0.03
    assert result["predicted_over_actual"] == pytest.approx(1, abs=0.02)
    top = pl.read_csv("o/double_lift.csv").row(-1, named=True)
    assert abs(top["mixed"] - top["actual"]) < abs(top["plain"] - top["actual"])
    assert pl.read_csv("o/gain.csv").row(-1) == pytest.approx((1, 1, 1, 1))
    assert pl.read_csv("o/residuals.csv")["rows"].sum() == len(policies)


def test_the_default_ranks_real_motorcycle_policies_better_with_intercepts(datasets):
    table = read_table(datasets / "insurance/dataOhlsson.csv").with_columns(
        y=pl.col("skadkost") / pl.col("duration")
    )
    formula = parse("y ~ agarald + kon + fordald + bonuskl + (1|zon) + (1|mcklass)", table.columns)
    result = evaluate.evaluate(Portfolio.checked(table, "y", "duration", [], True), formula, Settings(), 3)
    assert result.gini > max(0.68, result.gini_without_intercepts)


def test_a_level_typed_in_several_ways_is_one_level(policies, run):
    def prices(table):
        run("loss", "fit", table, "--formula", "loss ~ cover + colour", "--weight", "expo", "--models", "m")
        run("loss", "predict", table.tail(50), "--models", "m", "--out", "out.jsonl")
        return pl.read_ndjson("out.jsonl")["prediction"].to_list()

    typed = pl.col("cover").replace({"basic": "BASIC", "full": "Full."})
    untidy = pl.when(pl.int_range(pl.len()) >= len(policies) - 50).then(typed).otherwise("cover")
    assert prices(policies.with_columns(untidy)) == prices(policies)
