"""The demo's simulated drivers on three days: one to watch, one to train on, and one to test on."""

import signal
import tempfile

import numpy as np
import polars as pl

from ...features.track import NamedTrack, Track
from ...models.artifact import Artifact
from ...models.service import Models
from ...replay.simulator import Fleet
from ...replay.simulator.chance import stream
from ...replay.simulator.motion import received
from ...telemetry.settings import Settings

VEHICLES, SEED = 12, 1
HISTORY_MINUTES = 200  # enough trips of each driver to set the threshold of an alert


def today(minutes: int) -> Fleet:
    return Fleet(VEHICLES, minutes, SEED, swap_share=0.15, packed=True)


def settle_in(folder: str) -> None:
    """Prepare the training process: its parent answers Ctrl-C, and deletes `folder`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = folder


def signatures() -> list[Artifact]:
    """These fixes need no cleaning, which spares this process compiling the engine too."""
    from ...training.signature.train import train_signatures

    history, tracks = Fleet(VEHICLES, HISTORY_MINUTES, SEED, day=1, swap_share=0), []
    for trip in history.trips():
        x_m, y_m = received(trip.motion, stream("gps", *trip.keys), history.gps_noise_m)
        track = Track(np.arange(len(x_m), dtype=float), x_m - x_m[0], y_m - y_m[0])
        tracks.append(NamedTrack(trip.driver_id, trip.trip_id, track))
    return list(train_signatures(tracks))


class Exam:
    """The same held-out drives for every version of the drowsiness model, so that their scores compare."""

    def __init__(self) -> None:
        fleet = Fleet(VEHICLES, 8, SEED, day=2, drowsy_share=0.8, feedback=False, packed=True)
        self._frames, self._spells = [pl.concat(fleet)], fleet.truth().drowsy_spells

    def auc(self, models: Models) -> float | None:
        """Against the simulator's truth; None for a model that gives no answers yet."""
        from sklearn.metrics import roc_auc_score

        from ...stream.local import LocalHost

        answers = [
            (second.vehicle_id, second.ts_ms, second.p_drowsy)
            for results in LocalHost(Settings(learn=False), models).play(self._frames)
            for second in results.alertness
            if second.p_drowsy is not None
        ]
        if not answers:
            return None
        vehicles, ts_ms, p_drowsy = map(np.array, zip(*answers, strict=True))
        spells = self._spells.select("vehicle_id", "from_ms", "to_ms").rows()
        drowsy = np.any(
            [(vehicles == id_) & (start < ts_ms) & (ts_ms <= end) for id_, start, end in spells], 0
        )
        return float(roc_auc_score(drowsy, p_drowsy))
