"""The latest labelled rows, and what the model in service made of each before its label came."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from ...features.sensors import feature_names
from ...models.drowsiness import Drowsiness, Names, places
from ...models.trees import probability
from ...telemetry.results import SensorExample
from ..state import Shelf

MOST_ROWS = 2000
FEWEST_ROWS = 300  # kept after a drift
METRIC_ROWS = 1000
_DRIFT_DELTA = 1e-5


class Row(msgspec.Struct, array_like=True, gc=False):
    example: SensorExample
    drowsy: bool
    served: float  # the margin, or NaN


class Recent:
    def __init__(self) -> None:
        self.shelf = Shelf()
        self.rows: list[Row] = []

    def reload(self) -> None:
        self.rows = [msgspec.msgpack.decode(value, type=Row) for value in self.shelf.items.values()]

    def add(self, rows: list[Row], first: int) -> None:
        for number, row in enumerate(rows, first):
            self.shelf.put(("", number), msgspec.msgpack.encode(row))
        self.rows += rows
        self._keep(MOST_ROWS)

    def forget_before_drift(self, since: int) -> bool:
        """If ADWIN finds that errors rose within the last `since` rows, drop the rows from before that."""
        from river.drift import ADWIN

        drowsy, served = self._outcomes(since)
        errors, detector = np.abs(drowsy - probability(served)), ADWIN(_DRIFT_DELTA)
        for at, error in enumerate(errors.tolist()):
            before = detector.estimation
            detector.update(error)
            if detector.drift_detected and detector.estimation > before:
                self._keep(max(len(errors) - at + int(detector.width), FEWEST_ROWS))
                return True
        return False

    def metrics(self) -> dict[str, float | None]:
        drowsy, served = self._outcomes(METRIC_ROWS)
        loss = float(log_losses(drowsy, served).mean()) if len(served) else None
        return {"auc": auc(drowsy, served), "log_loss": loss}

    def _outcomes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        rows = [row for row in self.rows[-count:] if row.served == row.served]
        return labels(rows), np.array([row.served for row in rows])

    def _keep(self, count: int) -> None:
        self.shelf.trim(count)
        del self.rows[:-count]


def labels(rows: Sequence[Row]) -> np.ndarray:
    return np.array([row.drowsy for row in rows], bool)


def all_names(examples: Sequence[SensorExample]) -> Names:
    """Every feature among these examples, in an order that does not depend on the fleet's."""
    layouts = {(example.windows_s, example.channels) for example in examples}
    return tuple(sorted({name for layout in layouts for name in feature_names(*layout)}))


def table(examples: Sequence[SensorExample], names: Names) -> np.ndarray:
    """These features of each example, NaN where it has none."""
    layouts, out = defaultdict(list), np.full((len(examples), len(names)), np.nan, np.float32)
    for i, example in enumerate(examples):
        layouts[example.windows_s, example.channels].append(i)
    for layout, members in layouts.items():
        at = places(feature_names(*layout), names)
        rows = np.frombuffer(b"".join([examples[i].row for i in members]), "<f4").reshape(len(members), -1)
        if rows.size:
            out[members] = np.where(at >= 0, rows.take(at, axis=1), np.nan)
    return out


def margins(model: Drowsiness | None, examples: Sequence[SensorExample]) -> np.ndarray:
    if model is None:
        return np.full(len(examples), np.nan)
    return model.margins(model.features, table(examples, model.features), [e.driver_id for e in examples])


def log_losses(drowsy: np.ndarray, margins: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(drowsy, -margins, margins))


def auc(drowsy: np.ndarray, scores: np.ndarray) -> float | None:
    """The area under the ROC curve, or None without both classes."""
    alert, hits = np.sort(scores[~drowsy]), scores[drowsy]
    below = alert.searchsorted(hits, "left") + alert.searchsorted(hits, "right")
    return float(below.mean() / (2 * len(alert))) if len(alert) and len(hits) else None
