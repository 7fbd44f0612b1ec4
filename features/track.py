"""The path of a trip, as the features of a whole trip take it."""

from typing import NamedTuple

import numpy as np


class Track(NamedTuple):
    """Fixes in order of time, from the trip's first, as float64.

    Lone wild fixes are gone. Gaps in time remain, and so do steps where the position moved for good.
    """

    t_s: np.ndarray
    x_m: np.ndarray
    y_m: np.ndarray


class NamedTrack(NamedTuple):
    driver_id: str
    trip_id: str
    track: Track
