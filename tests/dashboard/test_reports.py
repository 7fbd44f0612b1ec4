import json

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from showing import MARKUP, alert, alertness, append, reject, score, tooltip, trip
from typer.testing import CliRunner

from roadpulse import dashboard
from roadpulse.cli.main import app
from roadpulse.dashboard.reports.overlay import same_routes
from roadpulse.replay.simulator import Fleet, write_axa, write_jsonl
from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.training.rating import simulate


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def drawn(page, tmp_path):
    """Runs a command that ends with the option for its report, opens that, and gives each plot's series."""

    def drawn(*arguments):
        drawn.printed = run(*arguments, file := tmp_path / "new" / "report.html")
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(file.as_uri())
        plots = page.locator("section:has(.chart)")
        expect(page.locator(".chart:has(canvas)")).to_have_count(plots.count())
        assert [url for url in asked if not url.startswith("data:")] == [file.as_uri()]
        texts = plots.evaluate_all("all => all.map(one => [one.ariaLabel, one.querySelector('script').text])")
        return {name: json.loads(text)["series"] for name, text in texts}

    return drawn


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    write_axa(folder := tmp_path_factory.mktemp("axa"), 4, 12, trip_minutes=3)
    return folder / "drivers"


def test_a_replay_is_drawn_and_its_names_stay_text(drawn, page, tmp_path):
    append(
        tmp_path,
        scores=[score(MARKUP, second, trip=MARKUP) for second in (10, 20, 30)],
        alertness=[alertness(MARKUP, second, trip=MARKUP) for second in range(30)],
        alerts=[alert(MARKUP, trip=MARKUP)],
        trips=[trip(MARKUP, MARKUP, events={MARKUP: 3})],
        rejects=[reject()],
    )
    plots = drawn("report", tmp_path, "--out")
    assert plots["Alerts"][0]["data"] == [3]
    assert len(plots[f"Trip {MARKUP}"][0]["data"]) == 30
    expect(page.get_by_role("cell", name=f"of {MARKUP}")).to_be_visible()
    assert MARKUP in tooltip(page.get_by_role("region", name="Alerts", exact=True))


def test_a_replay_without_results_says_so(drawn, page, tmp_path):
    append(tmp_path)
    assert drawn("report", tmp_path, "--out") == {}
    expect(page.get_by_text("there are none")).to_be_visible()


def test_a_drivers_trips_are_drawn_aligned_matched_and_played(drawn, page, drivers):
    plots = drawn("report", drivers, "--driver", "2", "--out")
    assert {line["name"] for line in plots["As driven"]} == {f"2_{i}" for i in range(1, 13)}
    assert len(plots["Aligned"]) == 12
    assert any(name.startswith("Route 1") for name in plots)
    canvas = page.get_by_role("region", name="As driven").locator("canvas").first
    whole = canvas.evaluate("canvas => canvas.toDataURL()")
    page.get_by_role("slider").fill("61")
    expect(page.locator("output")).to_have_text("1:01")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert canvas.evaluate("canvas => canvas.toDataURL()") != whole
    page.get_by_role("button", name="Play").click()
    expect(page.locator("output")).not_to_have_text("1:01")


def test_a_route_is_laid_on_itself_turned_mirrored_or_reversed():
    route, other = (
        np.cumsum(10 * np.exp(1j * np.repeat(turns, 50))) for turns in ([0, 1, 1, 2], [0, 2, 0, 0])
    )
    paths = [route, other, route.conj() * 1j + 500, route[::-1] * -1]
    (found,) = same_routes([path - path[0] for path in paths], np.ones((4, 4), bool))
    assert list(found) == [0, 2, 3]
    assert max(np.abs(path - found[0]).max() for path in found.values()) < 1e-6
    assert same_routes(paths, np.zeros((4, 4), bool)) == []


def test_signature_evaluate_draws_the_auc_that_it_prints(drawn, drivers):
    plots = drawn("signature", "evaluate", drivers, "--jobs", 1, "--no-purify", "--json", "--report")
    false_rate, true_rate = np.transpose(plots["ROC of the ensemble"][-2]["data"])
    assert np.trapezoid(true_rate, false_rate) == pytest.approx(json.loads(drawn.printed)["auc"], abs=1e-3)
    assert {"ROC of each member", "Feature importance", "As driven", "Aligned"} <= set(plots)


def test_drowsiness_evaluate_draws_trips_against_their_labels(drawn, tmp_path):
    fleet = Fleet(4, 6, seed=1, drowsy_share=1)
    write_jsonl(fleet, tmp_path)
    options = ("--folds", 2, "--method", "logistic", "--features", "basic", "--report")
    plots = drawn("drowsiness", "evaluate", tmp_path / "telemetry.jsonl", *options)
    assert [curve["name"].partition(",")[0] for curve in plots["ROC"]] == ["default", "logistic", ""]
    shaded = {name for name, (model, *_) in plots.items() if model.get("markArea", {}).get("data")}
    assert set() < shaded <= {f"Trip {name}" for name in fleet.truth().drowsy_spells["trip_id"]}


def test_rating_reports_draw_every_driver(drawn, tmp_path):
    simulate.rides(0, count=1500, drivers=20).write_csv(rides := tmp_path / "rides.csv")
    formula = ("--formula", "negative ~ distance_m + (1|driver_id)")
    plots = drawn("rating", "compare", rides, *formula, "--folds", 2, "--json", "--report")
    printed = {row["level"]: row["intercept"] for row in json.loads(drawn.printed)["intercepts"]}
    shown = {dot["name"]: dot["value"][1] for dot in plots["Intercepts by driver_id"][1]["data"]}
    assert shown == pytest.approx(printed, abs=1e-4)
    assert len(plots["Time of day"]) == 4
    plots = drawn("rating", "clusters", rides, *formula, "--clusters", 3, "--json", "--report")
    sizes = [row["drivers"] for row in json.loads(drawn.printed)["clusters"]]
    assert [len(cluster["data"]) for cluster in plots["Drivers by their habits"]] == sizes


def test_loss_evaluate_draws_its_six_plots(drawn, tmp_path):
    rng = np.random.default_rng(0)
    size, zone = rng.normal(size=1000), rng.integers(8, size=1000)
    loss = rng.gamma(2.0 * rng.poisson(0.3 * np.exp(size / 2 + zone / 8)), 500)
    pl.DataFrame({"loss": loss, "size": size, "zone": zone}).write_csv(table := tmp_path / "policies.csv")
    options = ("--formula", "loss ~ size + (1|zone)", "--folds", 2, "--json", "--report")
    plots = drawn("loss", "evaluate", table, *options)
    assert set(plots) == {"Deciles", "Double lift", "Lift", "Cumulative gain", "Residuals", "QQ plot"}
    predicted = [row["predicted"] for row in json.loads(drawn.printed)["deciles"]]
    assert plots["Deciles"][1]["data"] == pytest.approx(predicted, abs=1e-4)


def test_mistakes_are_named_before_any_work(tmp_path, drivers, monkeypatch):
    with pytest.raises(RoadpulseError, match="is a folder"):
        run("loss", "evaluate", "missing.csv", "--formula", "y ~ x", "--report", tmp_path)
    with pytest.raises(RoadpulseError, match="of driver 'nobody'"):
        run("report", drivers, "--driver", "nobody", "--out", tmp_path / "report.html")
    with pytest.raises(RoadpulseError, match="replay --out"):
        run("dashboard", drivers)
    monkeypatch.setattr(dashboard, "find_spec", lambda _: None)
    with pytest.raises(RoadpulseError, match=r"\.\[dashboard\]"):
        run("loss", "evaluate", "missing.csv", "--formula", "y ~ x", "--report", tmp_path / "report.html")
