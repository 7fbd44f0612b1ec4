"""Real workers on a real broker, watched with plain confluent-kafka."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid

import msgspec
from broker import free_port
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from roadpulse.telemetry.settings import load_settings

PATIENCE_S = 180


def until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Worker:
    def __init__(self, cluster, *flags, prelude="", **settings):
        self.port, self.log = free_port(), cluster.folder / f"worker-{uuid.uuid4().hex[:6]}.log"
        program = f"{prelude}\nfrom roadpulse.cli.main import main; main()"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, "worker", "--metrics-port", str(self.port), *map(str, flags)],
                env=cluster.environment(**settings),
                cwd=cluster.folder,
                stderr=log,
            )

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
                return response.read().decode()
        except (urllib.error.URLError, OSError):
            return None

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.get("/ready")

    def ready(self):
        until(self.is_ready, f"the worker of {self.log}")
        return self

    def metric(self, name, /, **labels):
        samples = (
            s for family in text_string_to_metric_families(self.get("/metrics") or "") for s in family.samples
        )
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def stop(self, signum=signal.SIGTERM):
        self.process.send_signal(signum)
        return self.process.wait(PATIENCE_S)


class Cluster:
    """Topics of their own on a broker, and the workers on them."""

    def __init__(self, broker, folder, /, **settings):
        self.address, self.folder, self.workers = broker.address, folder, []
        self.prefix = f"t{uuid.uuid4().hex[:8]}."
        self.values = {
            "broker": self.address,
            "prefix": self.prefix,
            "partitions": 2,
            "checkpoint_s": 1,
        } | settings
        self.settings = load_settings(**self.values)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.stop(signal.SIGKILL)

    def environment(self, **settings):
        values = {f"ROADPULSE_{name.upper()}": str(value) for name, value in (self.values | settings).items()}
        return os.environ | values | {"TMPDIR": str(self.folder)}

    def command(self, *arguments, **settings):
        command = [sys.executable, "-m", "roadpulse", *map(str, arguments)]
        options = {"capture_output": True, "text": True, "timeout": PATIENCE_S, "cwd": self.folder}
        return subprocess.run(command, env=self.environment(**settings), **options)

    def start(self, *flags, **options):
        self.workers.append(Worker(self, *flags, **options))
        return self.workers[-1]

    def producer(self, **config):
        return Producer({"bootstrap.servers": self.address, "partitioner": "murmur2_random"} | config)

    def send(self, topic, messages, producer=None, keyed=True):
        producer = self.producer() if producer is None else producer
        for message in messages:
            producer.produce(
                self.prefix + topic, msgspec.json.encode(message), message["vehicle_id"] if keyed else None
            )
        assert producer.flush(PATIENCE_S) == 0

    def _consumer(self, group):
        config = {"isolation.level": "read_committed", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        return Consumer(
            {"bootstrap.servers": self.address, "group.id": group, "enable.auto.commit": False} | config
        )

    def _partitions(self, consumer, topic):
        name = self.prefix + topic
        return [
            TopicPartition(name, i, 0) for i in consumer.list_topics(name, PATIENCE_S).topics[name].partitions
        ]

    def read(self, topic, decode=json.loads):
        """All that is committed on a topic."""
        consumer, records = self._consumer("tests"), []
        consumer.assign(partitions := self._partitions(consumer, topic))
        ended = set()
        while len(ended) < len(partitions):
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    records.append(decode(message.value()))
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    ended.add(message.partition())
        consumer.close()
        return records

    def wait_for(self, topic, count=1, where=lambda _: True):
        def enough():
            for worker in self.workers[-1:]:
                assert worker.process.poll() is None, worker.log.read_text()
            records = [record for record in self.read(topic) if where(record)]
            return records if len(records) >= count else None

        return until(enough, f"{count} on {topic}")

    def drain(self, *topics):
        """Wait until the workers have committed all of these topics."""
        consumer = self._consumer(f"{self.prefix}workers")
        partitions = [
            tp for topic in topics or ("gps", "sensors") for tp in self._partitions(consumer, topic)
        ]

        def drained():
            assert all(worker.process.poll() is None for worker in self.workers), "a worker has exited"
            done = consumer.committed(partitions, PATIENCE_S)
            return all(max(tp.offset, 0) >= consumer.get_watermark_offsets(tp, PATIENCE_S)[1] for tp in done)

        until(drained, "the workers to catch up")
        consumer.close()
