"""A driver's signature: how likely it is that they drove a track, finished or not."""

from typing import Annotated

import msgspec
import numpy as np

from ..features.track import Track
from ..features.trip.motion import motion_of
from ..features.trip.vector import FEATURES, trip_vector
from ..telemetry.errors import ArtifactError
from .artifact import Artifact
from .trees import Trees, probability

PREFIX = "signature/"

# A host looks at a trip on its ticks: first at this age, then each time it has grown by this factor, and at
# its end. A signature's false-alarm rate is that of a whole trip looked at so.
FIRST_LOOK_S = 60.0
LOOK_GROWTH = 1.25

_SECONDS = FEATURES.index("seconds")


class Params(msgspec.Struct):
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)]


class Signature:
    """Trees over the trip's statistics, whose margin is calibrated for how long the trip has lasted."""

    def __init__(self, artifact: Artifact) -> None:
        if artifact.features != FEATURES:
            raise ArtifactError(f"model {artifact.name!r} was made for other features: train it again")
        self.version = artifact.version
        self._threshold = artifact.params_as(Params).threshold
        self._trees = Trees.from_artifact(artifact, len(FEATURES))
        self._calibration = artifact.array("calibration", np.float64, 4)

    def p_driver(self, track: Track) -> float | None:
        """The probability at even prior odds, or None for a track with too little driving."""
        motion = motion_of(track)
        return float(probability(self.log_odds(trip_vector(motion)[None])[0])) if motion.moves else None

    def log_odds(self, vectors: np.ndarray) -> np.ndarray:
        return self._calibration @ calibration_terms(self._trees.margin(vectors), vectors)

    def threshold(self, duration_s: float) -> float:
        """The `p_driver` below which the driver is not recognized; 0 for never."""
        return self._threshold if duration_s >= FIRST_LOOK_S else 0.0


def calibration_terms(margins: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Platt's slope and intercept, each moving with the trip's age between one minute and twenty."""
    age = np.log(np.minimum(np.maximum(vectors[:, _SECONDS], 60), 1200) / 300)
    return np.array([margins, margins * age, age, np.ones(len(age))])
