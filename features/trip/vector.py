"""Every statistic of a trip in one vector: the row that training and the stream both score."""

import numpy as np

from . import variables
from .motion import Motion

FEATURES = [*variables.NAMES]


def trip_vector(motion: Motion) -> np.ndarray:
    """One value for each of `FEATURES`; NaN where the trip has not shown it."""
    return np.concatenate([variables.trip_variables(motion)])
