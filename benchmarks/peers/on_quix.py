"""Quix Streams: a stateful `apply`, RocksDB with a changelog, exactly once."""

from quixstreams import Application, State

from .job import Job
from .plan import begin

plan = begin()
job = Job(plan)


def step(value: bytes, state: State) -> list[bytes]:
    own = job.load(state.get_bytes("s"))
    results = job.step(own, value)
    state.set_bytes("s", job.dump(own))
    return results


app = Application(
    broker_address=plan.broker,
    consumer_group=plan.name,
    auto_offset_reset="earliest",
    commit_interval=plan.checkpoint_s,
    processing_guarantee="exactly-once",
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
    state_dir=plan.folder,
    loglevel="WARNING",
)
source, sink = (
    app.topic(plan.source, value_deserializer="bytes"),
    app.topic(plan.sink, value_serializer="bytes"),
)
app.dataframe(source).apply(step, stateful=True, expand=True).to_topic(sink)
app.run()
