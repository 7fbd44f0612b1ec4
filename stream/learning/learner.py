"""The learner: examples and feedback in, model versions out. It does no I/O and reads no clock."""

from collections.abc import Iterable

import msgspec

from ...models.artifact import Artifact
from ...models.service import Models
from ...telemetry.messages import DrowsinessFeedback, Feedback, RatingFeedback, decoder
from ...telemetry.results import Reject, SensorExample, TripExample
from ..batch import Batch
from ..decode import EARLIEST_MS, Decoded
from ..state import Stateful, pack, unpack
from .drowsiness import DrowsinessLearner, DrowsinessState
from .labels import Labels
from .profiles import FleetState, Profiles
from .weather import WeatherDesk

_decode_feedback = decoder(Feedback)


class _Core(msgspec.Struct):
    fleet: FleetState
    drowsiness: DrowsinessState
    labelled: int


class Learner(Stateful):
    def __init__(self, models: Models) -> None:
        self._labels, self._profiles, self._weather = Labels(), Profiles(models), WeatherDesk()
        self.drowsiness, self._labelled = DrowsinessLearner(models), 0
        self.shelves = self._labels.shelves | self._profiles.shelves
        self.shelves |= {"weather": self._weather.shelf, "recent": self.drowsiness.shelf}

    def add_examples(self, examples: Iterable[SensorExample | TripExample]) -> None:
        for example in examples:
            if isinstance(example, SensorExample):
                self._labels.add_example(example)
            else:
                self._profiles.add_trip(example.trip)

    def add_feedback(self, batch: Batch) -> list[Reject]:
        rejects: list[Reject] = []
        decoded = Decoded(batch, _decode_feedback)
        for i, feedback in enumerate(decoded.parse(rejects)):
            if feedback is None:
                continue
            if isinstance(feedback, RatingFeedback):
                self._profiles.add_rating(feedback)
            elif not isinstance(feedback, DrowsinessFeedback):
                self._weather.add(feedback)
            elif feedback.to_ms >= EARLIEST_MS:
                self._labels.add_span(feedback)
            else:
                rejects.append(decoded.reject(i, "bad_time", "`to_ms` must be milliseconds since 1970"))
        return rejects

    def learn(self) -> list[Artifact]:
        """Learn from what has come, and return the models that changed. Hosts checkpoint only after this."""
        labelled = self._labels.take()
        self._labelled += len(labelled)
        return [*self.drowsiness.learn(labelled), *self._profiles.publish(), *self._weather.publish()]

    def counts(self) -> dict[str, int]:
        """How much it has learned from, in all."""
        fleet = self._profiles.fleet
        return {"examples": self._labelled, "trips": fleet.trips, "ratings": fleet.ratings}

    def core(self) -> bytearray:
        return pack(_Core(self._profiles.fleet, self.drowsiness.state(), self._labelled))

    def restore_core(self, core: bytes | bytearray) -> None:
        stored = unpack(core, _Core)
        self._profiles.fleet, self._labelled = stored.fleet, stored.labelled
        self.drowsiness.restore(stored.drowsiness)
        self._labels.reindex()
