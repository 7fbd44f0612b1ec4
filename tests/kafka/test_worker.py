import asyncio
import json
import signal
import time

import numpy as np
import pytest
from cluster import Cluster, until
from confluent_kafka.admin import AdminClient, NewTopic
from driving import drive, samples

from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import ModelFolder
from roadpulse.stream.kafka.model_topic import mirrored, send_records
from roadpulse.stream.kafka.topics import ensure_topics
from roadpulse.training.tracks import topic_tracks

BRAKE = [25] * 30 + [19, 13, 7] + [7] * 30


def now_ms():
    return int(time.time()) * 1000


def trip(vehicle_id, start_ms=None, **fields):
    fixes = drive(BRAKE, start_ms=start_ms or now_ms() - 40_000, vehicle_id=vehicle_id, trip_id="t", **fields)
    fixes[-1]["trip_end"] = True
    return fixes


def by_id(records):
    return sorted(records, key=lambda record: record["id"])


def of(*vehicle_ids):
    return lambda record: record["vehicle_id"] in vehicle_ids


@pytest.fixture(scope="module")
def served(kafka, tmp_path_factory):
    """One worker for the tests that only send and read, each with vehicles of its own."""
    with Cluster(kafka, tmp_path_factory.mktemp("served"), partitions=3) as cluster:
        cluster.start(traccar_topic=_create(cluster, "positions", 2)).ready()
        yield cluster


def _create(cluster, topic, partitions):
    admin = AdminClient({"bootstrap.servers": cluster.address})
    admin.create_topics([NewTopic(cluster.prefix + topic, partitions)])[cluster.prefix + topic].result()
    return cluster.prefix + topic


def assert_same_both_ways(cluster, path, topics):
    assert cluster.command("replay", path, "--out", "out", "--no-learn").returncode == 0
    assert cluster.command("replay", path, "--broker", cluster.address, "--speed", "max").returncode == 0
    cluster.drain()
    for topic in topics:
        expected = [json.loads(line) for line in (cluster.folder / "out" / f"{topic}.jsonl").open()]
        assert expected
        assert by_id(cluster.read(topic)) == by_id(expected)


def test_real_trips_give_the_same_through_kafka_as_to_files(cluster, datasets):
    cluster.start("--no-learn")
    assert_same_both_ways(cluster, datasets / "axa" / "drivers", ("trips", "alerts", "scores"))
    assert len(cluster.read("trips")) == len(list(topic_tracks(cluster.settings))) == 1000


def test_a_ford_file_gives_the_same_both_ways_and_again_when_replayed_again(cluster):
    cluster.start("--no-learn")
    assert cluster.command("simulate", "--out", "ford", "--layout", "ford", "--trips", 4).returncode == 0
    assert_same_both_ways(cluster, "ford/fordTrain.csv", ("trips", "alertness"))
    cluster.command("replay", "ford/fordTrain.csv", "--broker", cluster.address, "--speed", "max", "--packed")
    assert len(cluster.wait_for("trips", 8)) == 8


def test_live_alerts_are_fresh_and_old_ones_are_marked_stale(served):
    served.send("gps", trip("fresh") + trip("old", now_ms() - 3_600_000))
    starts = served.wait_for(
        "alerts", 2, lambda alert: of("fresh", "old")(alert) and alert["phase"] == "start"
    )
    assert {(a["vehicle_id"], a["kind"], a["stale"]) for a in starts} == {
        ("fresh", "harsh_brake", False),
        ("old", "harsh_brake", True),
    }


def test_a_vehicles_streams_meet_whichever_partitioner_sent_them(served):
    names, start_ms = [f"stray-{i}" for i in range(12)], now_ms() - 40_000
    librdkafka = served.producer(partitioner="consistent_random")
    served.send("gps", [fix for name in names for fix in trip(name, start_ms)[:40]], librdkafka)
    served.wait_for("scores", 3 * len(names), of(*names))
    readings = [
        m for name in names for m in samples(np.ones((21, 1)), ["a"], start_ms + 30_000, vehicle_id=name)
    ]
    served.send("sensors", readings)
    assert {second["trip_id"] for second in served.wait_for("alertness", 2 * len(names), of(*names))} == {"t"}
    assert served.workers[0].metric("roadpulse_forwarded_total") > 0


def test_bad_messages_are_rejected_by_name_and_the_rest_go_on(served):
    producer, fixes = served.producer(), trip("mixed")
    for key, value in [
        ("mixed", b"{"),
        ("mixed", None),
        ("other", json.dumps(fixes[0])),
        ("mixed", b" " * 300_000),
    ]:
        producer.produce(f"{served.prefix}gps", value, key)
    producer.produce(f"{served.prefix}feedback", b'{"kind":"horoscope"}', "mixed")
    served.send("gps", fixes[:1], producer, keyed=False)
    served.send("gps", fixes, producer)
    assert served.wait_for("trips", 1, of("mixed"))[0]["distance_m"] == sum(BRAKE)
    reasons = sorted(reject["reason"] for reject in served.wait_for("rejects", 6))
    assert reasons == ["malformed"] * 3 + ["missing_key", "oversized", "wrong_key"]
    assert served.workers[0].metric("roadpulse_rejects_total", reason="missing_key") == 1


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd", "snappy"])
def test_compressed_transactions_count_only_when_committed(served, codec):
    producer = served.producer(**{"compression.type": codec, "transactional.id": served.prefix + codec})
    producer.init_transactions()
    for speed, settle in ((2, producer.abort_transaction), (1, producer.commit_transaction)):
        producer.begin_transaction()
        served.send("gps", [fix | {"x_m": fix["x_m"] * speed} for fix in trip(codec)], producer)
        settle()
    assert [one["distance_m"] for one in served.wait_for("trips", 1, of(codec))] == [sum(BRAKE)]


def test_traccar_positions_become_trips_without_the_devices_details(served):
    producer, start_s = served.producer(), int(time.time()) - 100
    device = {"uniqueId": "356307042441013", "phone": "555-0100"}
    for i in range(61):
        zone = ("Z", "+00:00", "+0000")[i % 3]
        position = {
            "deviceId": 7,
            "valid": True,
            "latitude": 50 + i * 20 / 111_195,
            "longitude": 4,
            "speed": 38.9,
        }
        position |= {"fixTime": time.strftime(f"%Y-%m-%dT%H:%M:%S.000{zone}", time.gmtime(start_s + i))}
        position |= {"accuracy": 0, "attributes": {"ignition": i < 60, "driverUniqueId": "ada"}}
        producer.produce(
            f"{served.prefix}positions", json.dumps({"position": position, "device": device}), "7"
        )
    producer.flush()
    (found,) = served.wait_for("trips", 1, of(device["uniqueId"]))
    assert (found["driver_id"], found["flags"], round(found["features"]["mean_speed_mps"])) == ("ada", [], 20)
    assert device["phone"] not in "".join(served.read("gps", repr))


def test_models_are_published_listed_and_rolled_back_and_a_bad_one_is_refused(served):
    folder, worker = ModelFolder(served.folder / "models"), served.workers[0]
    versions = []
    for padding in (10, 300_000):  # the second takes several records
        artifact = Artifact("weather/x", params={"reports": []}, arrays={"padding": np.zeros(padding)})
        versions.append(folder.publish(artifact).current)
        assert served.command("models", "publish", folder.path).returncode == 0
    assert f"{versions[1]}  20" in served.command("models", "list", "weather/x").stdout
    assert versions[0] in served.command("models", "rollback", "weather/x").stdout

    async def publish_unchecked():
        async with mirrored(served.settings) as mirror:
            assert mirror.folder.pointer("weather/x").current == versions[0]
            await send_records(served.settings, mirror.records_for(Artifact("rating", params={"link": 3})))

    asyncio.run(publish_unchecked())
    until(lambda: worker.metric("roadpulse_models_refused"), "the refusal")
    served.send("gps", trip("after-bad-model"))
    assert served.wait_for("trips", 1, of("after-bad-model"))[0]["p_negative_rating"] is None


def test_tail_prints_a_table_or_json_and_ids_cannot_steer_the_terminal(served):
    served.send("gps", trip("\x1b[2J"))
    served.wait_for("trips", 1, of("\x1b[2J"))
    table = served.command("tail", "trips", "--no-follow").stdout
    assert "distance_m" in table and "\\x1b[2J" in table and "\x1b" not in table
    lines = served.command("tail", "trips", "--no-follow", "--json").stdout.splitlines()
    assert any(json.loads(line)["vehicle_id"] == "\x1b[2J" for line in lines)


def test_silence_ends_a_trip_and_late_fixes_revise_it(cluster):
    prelude = "import roadpulse.stream.reviser as r; r.due.__defaults__ = (500,)"
    worker = cluster.start(prelude=prelude, silence_s=4).ready()
    fixes = drive([20] * 100, start_ms=now_ms() - 200_000, trip_id="t")
    cluster.send("gps", fixes[:40] + fixes[42:])
    cluster.wait_for("trips")
    until(lambda: worker.metric("roadpulse_vehicles") == 0, "the slot to be given back")
    cluster.send("gps", fixes[40:42])
    assert [(t["trip_id"], t["revision"]) for t in cluster.wait_for("trips", 2)] == [("t", 0), ("t", 1)]


def test_sigterm_hands_over_and_state_of_other_settings_is_refused_by_name(cluster):
    first, fixes = cluster.start(checkpoint_s=30).ready(), trip("car")
    cluster.send("gps", fixes[:35])
    cluster.wait_for("alerts")
    assert first.get("/live") and first.stop(signal.SIGTERM) == 0
    assert len(cluster.read("scores")) == 3
    assert all(json.loads(line)["level"] for line in first.log.open())

    misfit = cluster.start(windows_s="5,60")
    assert misfit.process.wait(120) == 1
    assert "`windows_s` [5, 30, 120], not [5, 60]" in misfit.log.read_text()

    second = cluster.start()
    cluster.send("gps", fixes[35:])
    assert cluster.wait_for("trips")[0]["distance_m"] == sum(BRAKE)
    assert second.metric("roadpulse_messages_total", topic="gps") == len(fixes[35:])
    assert len({alert["id"] for alert in cluster.read("alerts")}) == len(cluster.read("alerts"))


def test_unequal_partition_counts_are_refused_by_name(cluster):
    _create(cluster, "gps", 3), _create(cluster, "sensors", 2)
    worker = cluster.start()
    assert worker.process.wait(120) == 1
    assert "unequal partition counts" in worker.log.read_text()


def test_missing_topics_take_the_partition_count_of_those_that_exist(cluster):
    _create(cluster, "gps", 5)
    until(lambda: cluster.prefix + "gps" in cluster.producer().list_topics().topics, "the topic")
    partitions = asyncio.run(ensure_topics(cluster.settings))
    assert (partitions["sensors"], partitions["state"], partitions["feedback"]) == (5, 5, 1)
