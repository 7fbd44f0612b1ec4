"""Bytewax: `stateful_batch`, whose state stays in memory between snapshots to the recovery store."""

from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource, KafkaSourceMessage
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

from .job import Job
from .plan import begin

plan = begin()
job = Job(plan)


class Vehicle(op.StatefulBatchLogic):
    def __init__(self, stored: bytes | None) -> None:
        self._state = job.load(stored)

    def on_batch(self, values: list[KafkaSourceMessage]) -> tuple[list[KafkaSinkMessage], bool]:
        results = [
            KafkaSinkMessage(m.key, result) for m in values for result in job.step(self._state, m.value)
        ]
        return results, self.RETAIN

    def snapshot(self) -> bytes:
        return job.dump(self._state)


flow = Dataflow("core")
source = KafkaSource(
    [plan.broker], [plan.source], add_config={"fetch.queue.backoff.ms": "10"}, batch_size=5000
)
keyed = op.flat_map_batch(
    "key", op.input("in", flow, source), lambda batch: [(m.key.decode(), m) for m in batch]
)
results = op.key_rm("unkey", op.stateful_batch("job", keyed, Vehicle))
op.output("out", results, KafkaSink([plan.broker], plan.sink))

init_db_dir(Path(plan.folder), 1)
cli_main(
    flow,
    epoch_interval=timedelta(seconds=plan.checkpoint_s),
    recovery_config=RecoveryConfig(Path(plan.folder), timedelta(0)),
)
