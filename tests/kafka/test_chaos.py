"""Workers and their broker are hurt at seeded random while a fleet drives. `make chaos` runs it long."""

import asyncio
import os
import random
import signal
import threading
import time
from collections import Counter

import msgspec
import pytest
from aiokafka import TopicPartition
from cluster import Cluster, until

from roadpulse.models.artifact import Artifact
from roadpulse.models.folder import ModelFolder
from roadpulse.models.service import Models
from roadpulse.replay.simulator import Fleet, write_axa
from roadpulse.stream.kafka.checkpoints import Checkpoints
from roadpulse.stream.kafka.client import connected, new_consumer
from roadpulse.stream.kafka.feeding import feed
from roadpulse.stream.kafka.model_topic import mirrored, publish_folder, send_records
from roadpulse.stream.learning.learner import Learner
from roadpulse.stream.local import LocalHost
from roadpulse.telemetry.results import Results
from roadpulse.telemetry.settings import Settings
from roadpulse.training.signature.train import train_signatures
from roadpulse.training.tracks import read_tracks

FAULTS = int(os.environ.get("CHAOS_FAULTS", 0))
SEED = int(os.environ.get("CHAOS_SEED", 0))
KINDS = ("add_worker", "freeze", "kill", "swap_model", "restart_broker", "remove_worker")
EXACTLY_ONCE = ("trips", "scores", "alertness")
MODEL_FREE = {
    "id",
    "vehicle_id",
    "driver_id",
    "trip_id",
    "ts_ms",
    "distance_m",
    "duration_s",
    "features",
    "recent",
}
MODEL_ALERTS = {"drowsiness", "unrecognized_driver"}


class Chaos:
    def __init__(self, cluster, broker, flags, swap, prelude=""):
        self.cluster, self.broker, self.random, self.swap_model = cluster, broker, random.Random(SEED), swap
        self.workers, self.start = cluster.workers, lambda: cluster.start(*flags, prelude=prelude)

    def run(self, fleet, faults):
        """Feed the fleet a slice at a time while the faults happen, then the rest at once."""
        self.start().ready()
        calm, frames = threading.Event(), [f[i : i + 500] for f in fleet for i in range(0, len(f), 500)]
        slices = (frame for frame in frames if calm.wait(10 * len(faults) / len(frames)) or True)
        feeder = threading.Thread(target=feed, args=(self.cluster.settings, slices, None))
        feeder.start()
        try:
            for fault in faults:
                time.sleep(self.random.uniform(0.5, 3))
                getattr(self, fault)()
        finally:
            calm.set()
            feeder.join()
        self.cluster.drain()

    def add_worker(self):
        if len(self.workers) == 3:
            self.remove_worker()
        self.start().ready()

    def remove_worker(self, signum=signal.SIGTERM):
        worker = self.workers.pop(self.random.randrange(len(self.workers)))
        assert worker.stop(signum) == (0 if signum == signal.SIGTERM else -signum), worker.log.read_text()
        if not self.workers:
            self.start().ready()

    def kill(self):
        self.remove_worker(signal.SIGKILL)

    def freeze(self):
        process = self.random.choice(self.workers).process
        process.send_signal(signal.SIGSTOP)
        time.sleep(self.cluster.settings.session_timeout_s + 4)
        process.send_signal(signal.SIGCONT)

    def restart_broker(self):
        self.broker.kill()
        self.broker.start()


def undisturbed(fleet, models):
    results = Results()
    for part in LocalHost(Settings(learn=False), Models(models)).play(fleet):
        results.extend(part)
    return msgspec.json.decode(msgspec.json.encode(results))


def faults_in(cluster, expected, fields=None):
    """Count the results that were lost, duplicated, unexpected or different, in all fields or these."""
    faults = Counter()
    for topic in (*EXACTLY_ONCE, "alerts"):
        found, wanted = (
            [
                {name: value for name, value in record.items() if fields is None or name in fields}
                for record in records
                if fields is None or record.get("kind") not in MODEL_ALERTS
            ]
            for records in (cluster.read(topic), expected[topic])
        )
        ids, by_id = Counter(record["id"] for record in found), {record["id"]: record for record in wanted}
        faults[f"lost {topic}"] = len(by_id.keys() - ids.keys())
        faults[f"duplicated {topic}"] = ids.total() - len(ids) if topic in EXACTLY_ONCE else 0
        faults[f"different {topic}"] = sum(record != by_id.get(record["id"]) for record in found)
        print(f"{len(wanted):,} {topic} expected, {len(found):,} found")
        assert wanted
    return +faults


def schedule(short):
    """Every kind of fault equally often, in a seeded order."""
    faults = [KINDS[i % len(KINDS)] for i in range(FAULTS)]
    random.Random(SEED).shuffle(faults)
    return ["add_worker", *faults] if faults else short


@pytest.fixture(scope="module")
def broker(new_broker):
    with new_broker() as broker:
        yield broker


@pytest.fixture(scope="module")
def fleet():
    return Fleet(8, max(15, 2 * FAULTS), SEED)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Signatures, norms, profiles and a drowsiness model, learned from another day of the same drivers."""
    folder, trips = ModelFolder(tmp_path_factory.mktemp("models")), tmp_path_factory.mktemp("trips")
    write_axa(trips, drivers=3, trips=20, seed=SEED, impostor_share=0)
    for artifact in train_signatures(read_tracks([trips / "drivers"], Settings())):
        folder.publish(artifact)
    host = LocalHost(Settings())
    serve = host.models.serve
    host.models.serve = lambda artifact: (serve(artifact), folder.publish(artifact))
    list(host.play(Fleet(8, 30, SEED, day=1)))
    return folder


def test_with_models_pinned_faults_change_no_result(broker, fleet, models, tmp_path):
    async def publish_a_bad_version():
        async with mirrored(cluster.settings) as mirror:
            bad = Artifact("signature/1", params={"made": time.time()})
            *pieces, pointer = mirror.records_for(bad)[:2]
            await send_records(
                cluster.settings, [*pieces, pointer, *mirror.records_for(models.load("signature/1"))]
            )

    with Cluster(broker, tmp_path, partitions=3) as cluster:
        publish_folder(cluster.settings, models.path)
        chaos = Chaos(cluster, broker, ["--no-learn"], lambda: asyncio.run(publish_a_bad_version()))
        chaos.run(fleet, schedule(short=KINDS[:5]))
        assert faults_in(cluster, undisturbed(fleet, models)) == {}


def test_with_learning_and_swaps_nothing_is_lost_or_learned_twice(broker, fleet, models, tmp_path):
    def swap():
        swapped = ModelFolder(tmp_path / "swapped")
        signature = models.load(f"signature/{chaos.random.randint(1, 3)}")
        swapped.publish(
            Artifact(
                "signature/1", signature.features, {"at": time.time()}, signature.params, signature.arrays
            )
        )
        publish_folder(cluster.settings, swapped.path)

    with Cluster(broker, tmp_path, partitions=3) as cluster:
        chaos = Chaos(cluster, broker, [], swap)
        chaos.run(fleet, schedule(short=["swap_model", "kill", "swap_model", "kill"]))
        assert faults_in(cluster, undisturbed(fleet, models), MODEL_FREE) == {}
        calm = LocalHost(Settings())
        list(calm.play(fleet))
        assert calm.learner.counts()["examples"] > 0
        until(
            lambda: sum(stored_learner(cluster).counts().values()) >= sum(calm.learner.counts().values()),
            "the learner",
        )
        time.sleep(2 * cluster.settings.checkpoint_s)
        assert stored_learner(cluster).counts() == calm.learner.counts()


def stored_learner(cluster):
    async def restore():
        state, journal = (
            TopicPartition(f"{cluster.prefix}learner-{name}", 0) for name in ("state", "journal")
        )
        async with connected(new_consumer(cluster.settings), cluster.settings) as consumer:
            await Checkpoints(state, journal).restore(consumer, learner)

    learner = Learner(Models())
    asyncio.run(restore())
    return learner


def test_the_suite_notices_a_broken_checkpoint(broker, models, tmp_path):
    fleet, forgetful = (
        Fleet(8, 15, SEED),
        "from roadpulse.stream import state; state.Stateful.restore = lambda *_: None",
    )
    with Cluster(broker, tmp_path) as cluster:
        chaos = Chaos(cluster, broker, ["--no-learn", "--models", models.path], None, prelude=forgetful)
        chaos.wait = lambda: cluster.wait_for("scores")
        chaos.run(fleet, ["wait", "remove_worker"])
        assert {"lost scores", "different trips"} <= faults_in(cluster, undisturbed(fleet, models)).keys()
