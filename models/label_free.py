"""A rule of thumb for fleets without labels: known signs of drowsiness in the standard channels."""

import numpy as np

from .drowsiness import Drowsiness, Linear, Names, Params, to_artifact
from .trees import probability

# A sign's usual value, the rise in it that counts as one unit, and its weight in log-odds a unit.
SIGNS = {
    "lane_offset_m:drift_60s": (0.30, 0.05, 0.7),  # weaving in the lane
    "accel_y_mps2:step_60s": (0.39, 0.08, 0.3),  # swerving
    "steering_deg:jitter_burst": (0.73, 0.05, 0.3),  # a still wheel, then a sharp correction
    "eye_closure:jitter_60s": (0.27, 0.02, 0.3),  # long blinks
    "eye_closure:mean_30s": (0.22, 0.05, 0.7),  # the share of time with closed eyes
}
FEATURES = tuple(SIGNS)

_centres, _units, _weights = np.array(list(SIGNS.values())).T.copy()
_RULE = Drowsiness(to_artifact(FEATURES, Params(), Linear(_centres, 1 / _units, _weights)))


def label_free(names: Names, rows: np.ndarray) -> np.ndarray:
    """From 0 to 1, but no probability. NaN for a row with none of the signs."""
    return probability(_RULE.margins(names, rows)).round(3)
