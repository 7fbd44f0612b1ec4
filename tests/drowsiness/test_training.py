import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from roadpulse.cli.main import app
from roadpulse.models.drowsiness import Drowsiness
from roadpulse.models.service import Models
from roadpulse.replay.options import ReadOptions
from roadpulse.replay.simulator import Fleet, write_ford, write_jsonl
from roadpulse.stream.learning.recent import auc
from roadpulse.stream.local import LocalHost
from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.telemetry.settings import Settings
from roadpulse.training.drowsiness import ford
from roadpulse.training.drowsiness.drives import Drive, folds, read_drives, sample
from roadpulse.training.drowsiness.evaluate import evaluate, splits, summarise
from roadpulse.training.drowsiness.scoring import scored
from roadpulse.training.drowsiness.selection import SELECTORS, feature_set, rank, time_change
from roadpulse.training.drowsiness.study import STUDY, entries
from roadpulse.training.drowsiness.train import train


@pytest.fixture(scope="module")
def ford_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ford")
    write_ford(folder, train_trials=30, test_trials=8)
    command("train", folder / "fordTrain.csv", "--models", folder / "models")
    return folder


def command(*words):
    return CliRunner().invoke(app, ["drowsiness", *map(str, words)], catch_exceptions=False).stdout


def test_auc_equals_scikit_learn_s():
    rng = np.random.default_rng(0)
    drowsy, scores = rng.random(500) < 0.3, rng.integers(9, size=500)
    assert auc(drowsy, scores) == pytest.approx(roc_auc_score(drowsy, scores))


def test_folds_never_share_a_driver(drives):
    found = folds(drives, 3)
    assert sum(len(test) for _, test in found) == len(drives)
    assert all({d.group for d in training}.isdisjoint(d.group for d in test) for training, test in found)


def test_evaluation_scores_as_the_engine_does(drives, batch_model):
    models = Models()
    models.serve(batch_model)
    fleet = Fleet(vehicles=1, minutes=25, drowsy_share=0.6, seed=5, packed=True)
    played = LocalHost(Settings(learn=False), models).play(fleet)
    live = {second.ts_ms: second.p_drowsy for results in played for second in results.alertness}
    drive = next(drive for drive in drives if drive.group == "1")
    assert scored(Drowsiness(batch_model), drive)["p_drowsy"].tolist() == [live[ts] for ts in drive.ts_ms]


def test_the_default_beats_the_study_and_sees_no_test_label(drives):
    training, test = splits(drives)[0]
    result = evaluate([(training, test)], STUDY, feedback_delay_s=60)
    default, *others = result.methods["auc"]
    assert default > max(others) > 0.7
    assert set(result.methods["method"]) == {"default", *(entry.method for entry in STUDY)}
    assert {"with_feedback_auc", "last_label_auc"} < result.summary.keys()
    flipped = evaluate([(training, [Drive(d.examples, d.ts_ms, 1 - d.labels) for d in test])])
    assert flipped.timeline["p_drowsy"].equals(result.timeline["p_drowsy"])


def test_alerts_are_counted_by_spell():
    seconds = np.arange(5400)
    timeline = pl.DataFrame(
        {"driver": "ann", "trip": "1", "ts_ms": 1000 * seconds, "label_free": None}
        | {"p_drowsy": [0.1] * 900 + [None] * 4500}
        | {"drowsy": np.isin(seconds // 900, (1, 4)), "alert": np.isin(seconds, (940, 3000))}
        | {"alerting": np.isin(seconds // 20, (47, 48, 150))}
    )
    assert summarise(timeline) == {"auc": 0.625, "label_free_auc": None, "spells": 2, "caught": 1} | {
        "first_alert_s": 40,
        "false_alerts_per_h": 1,
    }


def test_every_selector_finds_a_true_sign_and_one_set_does_without_the_eyes(drives):
    rows = sample(drives, 2000)
    ranking = rank(time_change(rows))
    for selector in SELECTORS:
        assert ranking.sort(selector)["feature"][-1].startswith(("eye_closure:", "lane_offset_m:"))
    assert {name.split(":")[0] for name in feature_set("no-physiology", rows)} <= set(
        drives[0].examples[0].channels
    ) - {"eye_closure"}
    assert feature_set("e8-e9-v11", rows) == []


def test_mistakes_are_named(drives):
    with pytest.raises(RoadpulseError, match="both labels"):
        train([Drive(d.examples, d.ts_ms, 0 * d.labels) for d in drives])
    with pytest.raises(RoadpulseError, match="at least two drivers"):
        splits(drives[:1])
    with pytest.raises(RoadpulseError, match="'svm' is not a method"):
        entries(["svm"], [])


def test_predict_writes_ford_s_submission_and_looks_at_no_later_row(ford_files, tmp_path):
    test, solution = ford_files / "fordTest.csv", ford_files / "Solution.csv"
    printed = command(
        "predict",
        test,
        "--models",
        ford_files / "models",
        "--out",
        tmp_path / "all.csv",
        "--solution",
        solution,
    )
    rows, truth = pl.read_csv(tmp_path / "all.csv"), pl.read_csv(solution)
    assert rows.columns == ["TrialID", "ObsNum", "Prediction"]
    assert rows[:, :2].equals(truth[:, :2])
    area = roc_auc_score(truth["Prediction"], rows["Prediction"])
    assert area > 0.7 and f"{area:.4f}" in printed

    pl.read_csv(test, infer_schema=False).head(555).write_csv(tmp_path / "start.csv")
    command(
        "predict", tmp_path / "start.csv", "--models", ford_files / "models", "--out", tmp_path / "few.csv"
    )
    assert pl.read_csv(tmp_path / "few.csv").equals(rows.head(555))


def test_evaluate_prints_the_study_on_ford_s_own_split(ford_files):
    split = ("--test", ford_files / "fordTest.csv", "--solution", ford_files / "Solution.csv")
    result = json.loads(command("evaluate", ford_files / "fordTrain.csv", *split, "--json"))
    assert [(row["method"], row["features"]) for row in result["methods"]] == [("default", "all"), *STUDY]
    assert result["summary"]["auc"] > 0.7


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0,8,7,Public", "row 10: '7' in column 'Prediction' is none of"),
        ("0,8.5,1,Public", "row 10: '8.5' in column 'ObsNum' is not a whole number"),
        ("0,8,,Public", "no answer for TrialID 0, ObsNum 8"),
        ("0,8,1,Public\n0,8,0,Public", "both answers for TrialID 0, ObsNum 8"),
    ],
)
def test_a_bad_solution_is_refused(ford_files, tmp_path, line, message):
    lines = (ford_files / "Solution.csv").read_text().splitlines()
    (tmp_path / "bad.csv").write_text("\n".join([*lines[:9], line, *lines[10:]]))
    with pytest.raises(RoadpulseError, match=message):
        ford.score(pl.read_csv(ford_files / "Solution.csv"), tmp_path / "bad.csv")


def test_the_test_file_needs_labels_and_is_never_overwritten(ford_files):
    test = ford_files / "fordTest.csv"
    with pytest.raises(RoadpulseError, match="give --solution"):
        command("evaluate", ford_files / "fordTrain.csv", "--test", test)
    with pytest.raises(RoadpulseError, match="would overwrite"):
        command("predict", test, "--models", ford_files / "models", "--out", test)


def test_a_table_of_one_s_own_is_evaluated_by_driver(ford_files, tmp_path):
    pl.read_csv(ford_files / "fordTrain.csv").select(
        "P1", "E5", who=pl.col("TrialID") // 10, trip="TrialID", time=pl.col("ObsNum") / 10, awake="IsAlert"
    ).write_csv(tmp_path / "own.csv")
    reading = ("--time-unit", "s", "--column", "driver_id=who")
    result = json.loads(command("evaluate", tmp_path / "own.csv", *reading, "--no-study", "--json"))
    assert [row["driver"] for row in result["drivers"]] == ["0", "1", "2"]
    assert result["summary"]["auc"] > 0.7


def test_select_names_ford_s_sets(ford_files):
    printed = command("select", ford_files / "fordTrain.csv")
    assert "winner: E5:std_120s V11:raw E9:raw" in printed
    assert " P" not in next(line for line in printed.splitlines() if line.startswith("no-physiology"))


def test_ford_s_real_solution_is_read(datasets):
    solution = datasets / "ford" / "Solution.csv"
    always_alert = pl.read_csv(solution).select("TrialID", "ObsNum", Prediction=1.0)
    assert ford.score(always_alert, solution) == pytest.approx({"auc": 0.5, "error": 0.25}, abs=0.01)


def test_a_channel_is_left_out_of_json_messages_too(tmp_path):
    write_jsonl(Fleet(vehicles=1, minutes=3), tmp_path)
    options = (ReadOptions(), ReadOptions(leave_out=["Eye_Closure"]))
    whole, less = (sample(read_drives([tmp_path], Settings(), one), 50, False) for one in options)
    assert less.names == tuple(name for name in whole.names if not name.startswith("eye_closure:"))
    assert np.array_equal(less.values, whole.only(less.names).values, equal_nan=True)
