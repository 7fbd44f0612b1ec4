"""A partition of Traccar's `positions` topic, turned into `gps` messages."""

import msgspec
from aiokafka import TopicPartition

from ...telemetry.results import Reject, Results
from ...telemetry.traccar import decode_position
from ..decode import Decoded
from . import metrics
from .inbox import as_batch
from .task import Context, Taken, Task


class TraccarTask(Task):
    """After a crash it may pass a position on twice, which the engine counts once."""

    def __init__(self, context: Context, partition: TopicPartition) -> None:
        super().__init__(context, f"traccar-{partition.partition}", [partition])

    def work(self, taken: Taken, now_s: float) -> None:
        records, rejects = taken[self.inputs[0]], list[Reject]()
        metrics.MESSAGES.labels("traccar").inc(len(records))
        fixes = Decoded(as_batch("traccar", self.inputs[0], records), decode_position).parse(rejects)
        for fix, record in zip(fixes, records, strict=True):
            if fix:
                value = msgspec.json.encode(fix)
                self.send_at_once(
                    "gps", key=fix.vehicle_id.encode(), value=value, timestamp_ms=record.timestamp
                )
        for reject in rejects:
            reject.input = ""  # it holds the device's phone number and contact
        self.emit(Results(rejects=rejects), self.inputs[0].partition)
