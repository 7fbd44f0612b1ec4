"""Every statistic of a trip in one vector: the row that training and the stream both score."""

import numpy as np

from . import events, habits, histograms, variables
from .motion import Motion

FEATURES = [*variables.NAMES, *events.NAMES, *histograms.NAMES, *habits.NAMES]


def trip_vector(motion: Motion) -> np.ndarray:
    """One value for each of `FEATURES`; NaN where the trip has not shown it."""
    families = (variables.trip_variables, events.event_statistics, histograms.distributions, habits.habits)
    return np.concatenate([family(motion) for family in families], dtype=np.float32)
