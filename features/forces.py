"""How much of an acceleration, forward or sideways, the fixes can vouch for."""

import math

from .cleaning import MAX_ACCELERATION_MPS2
from .kernel import Record, part, record

# The last three steps' accelerations, newest first, and how much they have lately zigzagged.
FORCE = record(now="f8", last="f8", before="f8", noise="f8", doubt="f8", proven="f8")

SHORTEST_EVENT_S = 2.0
ORDINARY_NOISE_MPS2 = 0.5
NOISE_MARGIN = 2.0
NOISE_WEIGHT = 0.15


@part
def push(force: Record, value_mps2: float, step_s: float, peak_margin: float) -> None:
    """Take a step's acceleration, and set `proven` for the step before it.

    A bad fix pushes one way and then the other, so only what adds up over three steps counts. Where fixes
    are noisy or in doubt a margin comes off, and a peak of one step loses `peak_margin` times the noise.
    """
    force.before, force.last, force.now = force.last, force.now, value_mps2
    force.doubt, force.proven = force.doubt * (1 - NOISE_WEIGHT), 0.0
    if math.isnan(force.before + force.last + force.now):
        return
    if max(abs(force.before), abs(force.last), abs(force.now)) > MAX_ACCELERATION_MPS2:
        force.doubt = max(force.doubt, MAX_ACCELERATION_MPS2 / 2)
    sign = 1.0 if force.last > 0 else -1.0
    lasting = sign * (force.before + force.last + force.now) * step_s / SHORTEST_EVENT_S
    zigzag = force.last - median(force.before, force.last, force.now)
    peak = sign * force.last - min(max(sign * zigzag, 0.0), peak_margin * force.noise)
    margin = NOISE_MARGIN * max(max(force.noise, force.doubt) - ORDINARY_NOISE_MPS2, 0.0)
    force.proven = sign * max(min(peak, lasting) - margin, 0.0)
    force.noise += NOISE_WEIGHT * (abs(zigzag) - force.noise)


@part
def doubt(force: Record, noise_mps2: float) -> None:
    force.now = force.last = math.nan
    force.doubt = max(force.doubt, noise_mps2)


@part
def median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))
