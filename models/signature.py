"""A driver's signature: how likely it is that they drove a track, finished or not."""

from typing import Annotated

import msgspec
import numpy as np

from ..features.track import Track
from ..features.trip.motion import motion_of
from ..features.trip.vector import FEATURES, trip_vector
from ..telemetry.errors import ArtifactError
from .artifact import Artifact
from .trees import Trees

FIRST_LOOK_S = 60.0
LOOK_GROWTH = 1.25  # a host looks again when the trip has grown this much, and at its end


class Params(msgspec.Struct):
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)]


class Signature:
    def __init__(self, artifact: Artifact) -> None:
        if artifact.features != FEATURES:
            raise ArtifactError(
                f"model {artifact.name!r} expects other features than this version's: retrain it"
            )
        self.version = artifact.version
        self._threshold = artifact.params_as(Params).threshold
        self._trees = Trees.from_artifact(artifact, len(FEATURES))

    def p_driver(self, track: Track) -> float | None:
        """The probability at even prior odds, or None for a track with too little driving."""
        motion = motion_of(track)
        if not motion.moves:
            return None
        return float(0.5 + 0.5 * np.tanh(self._trees.margin(trip_vector(motion)[None])[0] / 2))

    def threshold(self, duration_s: float) -> float:
        """The `p_driver` below which the driver is not recognized; 0 for never."""
        return self._threshold if duration_s >= FIRST_LOOK_S else 0.0
