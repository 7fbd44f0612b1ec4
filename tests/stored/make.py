"""`PYTHONPATH=tests:tools python tests/stored/make.py N` stores simulated data of today's formats as N.zip.

Run it once for each release that changes a format, and never change a sample that exists.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import msgspec
from aiokafka import TopicPartition
from driving import batch
from test_stored import CUT_S, FIXES, SAMPLES, answers

from roadpulse.models.folder import ModelFolder
from roadpulse.models.service import Models
from roadpulse.replay.sources import open_recording
from roadpulse.stream.edge.store import Spooled, Store
from roadpulse.stream.engine import Engine
from roadpulse.stream.kafka.checkpoints import Checkpoints
from roadpulse.stream.kafka.model_topic import Mirror
from roadpulse.stream.local import LocalHost
from roadpulse.telemetry.settings import Settings

COMMANDS = """
simulate --out fleet --vehicles 3 --minutes 12
simulate --out past --vehicles 12 --minutes 100 --channels 0
simulate --out axa --layout axa --drivers 2 --trips 12
replay past/telemetry.jsonl --out first
signature train axa --models models
drowsiness train fleet/telemetry.jsonl --models models
rating fit first/trips.jsonl --feedback past/telemetry.jsonl --models models --formula {rating}
loss fit first/trips.jsonl --claims past/truth/claims.csv --models models --formula {loss}
""".format(rating="negative~log(distance_m)", loss="loss_cost~log(distance_m)+(1|driver_id)")


def records_of(subject, topics):
    checkpoints = Checkpoints(*(TopicPartition(topic, 0) for topic in topics))
    checkpoint = checkpoints.take(subject, {})
    journal = list(checkpoints.journal_records(checkpoint))
    return dict(zip(topics, (checkpoints.state_records(checkpoint, 0), journal), strict=True))


def make(work):
    for command in COMMANDS.strip().splitlines():
        subprocess.run([sys.executable, "-m", "roadpulse", *command.split()], cwd=work, check=True)
    models, host = ModelFolder(work / "models"), LocalHost(Settings())
    host.models.serve = models.publish
    played = host.play(open_recording([work / "fleet/telemetry.jsonl"]))
    tracks = [part for results in played for part in results.tracks]

    engine = Engine(Settings(), Models())
    alerts = engine.process(batch("gps", FIXES[:CUT_S]), batch("sensors", SAMPLES[: 10 * CUT_S])).alerts
    store = Store(work / "edge", 10**6)
    store.commit(engine, [Spooled("alerts", b"car", msgspec.json.encode(alert)) for alert in alerts])
    store.close()

    topics = records_of(engine, ("state", "journal"))
    topics |= records_of(host.learner, ("learner-state", "learner-journal"))
    topics["tracks"] = [(b"car", msgspec.msgpack.encode(part)) for part in tracks]
    topics["models"] = Mirror(None, "models", ModelFolder(work / "mirror")).records_for(models.load("norms"))
    (work / "topics.msgpack").write_bytes(msgspec.msgpack.encode(topics))
    expected = {
        "models": answers(models),
        "learned": host.learner.counts(),
        "spooled": [alert.id for alert in alerts],
        "tracks": sorted(part.trip.id for part in tracks),
    }
    (work / "expected.json").write_text(json.dumps(expected))
    return [*work.glob("models/*/*"), work / "edge/edge.db", work / "topics.msgpack", work / "expected.json"]


if __name__ == "__main__":
    target = Path(__file__).with_name(f"{sys.argv[1]}.zip")
    with tempfile.TemporaryDirectory() as scratch:
        paths = make(Path(scratch))
        with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as sample:
            for path in paths:
                sample.write(path, path.relative_to(scratch))
