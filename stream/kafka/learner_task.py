"""The learner's role: whichever worker owns the one partition of `examples` and `feedback`."""

import asyncio
import logging
import sys

import msgspec
from aiokafka import TopicPartition

from ...models.service import Models
from ...telemetry.results import Results, SensorExample, TripExample
from ..learning.learner import Learner
from . import metrics
from .checkpoints import Checkpoints
from .client import Record
from .inbox import as_batch
from .task import Context, Taken, Task

log = logging.getLogger(__name__)

MAX_UNLEARNED = 20_000
LEARNING_SWITCH_S = 0.0002  # how long the learner's thread may keep the engine's waiting
_decode_example = msgspec.msgpack.Decoder(SensorExample | TripExample).decode


class LearnerTask(Task):
    """It gathers input between commits, and learns before each on a thread, so that alerts never wait."""

    def __init__(self, context: Context) -> None:
        self.settings, self._models = context.settings, Models(*context.models.folders)
        self.subject = self._learner = Learner(self._models)
        self.checkpoints = Checkpoints(self.topic("learner-state", 0), self.topic("learner-journal", 0))
        self._gathered: Taken = {}
        super().__init__(context, "learner", [self.topic("examples", 0), self.topic("feedback", 0)])

    def work(self, taken: Taken, now_s: float) -> None:
        for tp, records in taken.items():
            self._gathered.setdefault(tp, []).extend(records)
        if sum(map(len, self._gathered.values())) >= MAX_UNLEARNED:
            self.commit_soon()

    def wanted(self) -> dict[TopicPartition, int]:
        return super().wanted() if sum(map(len, self._gathered.values())) < MAX_UNLEARNED else {}

    async def before_commit(self) -> None:
        gathered, self._gathered = self._gathered, {}
        usual_s = sys.getswitchinterval()
        sys.setswitchinterval(LEARNING_SWITCH_S)
        try:
            rejects, models = await asyncio.to_thread(self._learn, gathered)
        finally:
            sys.setswitchinterval(usual_s)
        self.emit(rejects, 0)
        if models:
            self.send("models", 0, models)

    def _learn(self, gathered: Taken) -> tuple[Results, list[Record]]:
        examples, feedback = (gathered.get(tp, []) for tp in self.inputs)
        self._models.refresh()
        for record in examples:
            try:
                self._learner.add_examples([_decode_example(record.value or b"")])
            except (ValueError, KeyError, ArithmeticError) as error:
                log.warning(
                    "skipped example %d, which no engine of this version wrote: %r", record.offset, error
                )
        metrics.MESSAGES.labels("feedback").inc(len(feedback))
        rejects = self._learner.add_feedback(as_batch("feedback", self.inputs[1], feedback))
        artifacts = self._learner.learn()
        return Results(rejects=rejects), [
            record for one in artifacts for record in self.context.mirror.records_for(one)
        ]
