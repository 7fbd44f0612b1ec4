"""From a model's margin each second, through a hidden Markov filter, to states and episodes."""

import math

import numpy as np

from . import episodes
from .episodes import EPISODE, RULE
from .kernel import Records, kernel, part, record
from .kinematics import SPEED
from .sensors import BEGAN, ENDED, SECOND

STATES = ("untrained", "calibrating", "parked", "alert", "drowsy")
UNTRAINED, CALIBRATING, PARKED, ALERT, DROWSY = range(len(STATES))

VIGILANCE = record(episode=EPISODE, p_drowsy="f8", scored_s="i8")
VERDICT = record(episode=EPISODE, p_drowsy="f8", state="i4", phase="i4", parked="?")

RULES = np.array([(0.8, 0.93, 0.55, 5000, 5000)], RULE)
CALIBRATION_S = 30
PARKED_MPS = 1.0
EXAMPLE_EVERY_MS = 10_000
_LOOKS = 4  # neighbouring margins share their windows, so a whole dwell time counts as this many
_MAX_MARGIN = 8.0


@kernel
def judge(
    states: Records,
    ticks: Records,
    margins: np.ndarray,
    speeds_mps: np.ndarray,
    dwell_s: float,
    rules: np.ndarray,
) -> np.ndarray:
    """A `VERDICT` for each tick, given each second's log-odds, and its speed for where GPS has none."""
    verdicts: Records = np.zeros(len(ticks), VERDICT)
    for i, tick in enumerate(ticks):
        state, verdict = states[tick.slot], verdicts[i]
        verdict.p_drowsy = math.nan
        if tick.what == BEGAN:
            state.scored_s = 0
        elif tick.what == ENDED:
            verdict.phase = episodes.finish(state.episode)
        elif tick.what == SECOND:
            margin, speed_mps = float(margins[tick.features]), speeds_mps[tick.features]
            if tick.located and not math.isnan(tick.step.values[SPEED]):
                speed_mps = tick.step.values[SPEED]
            verdict.parked = speed_mps < PARKED_MPS
            if math.isnan(margin):
                state.scored_s, verdict.state, verdict.phase = 0, UNTRAINED, episodes.finish(state.episode)
            elif verdict.parked:
                verdict.state, verdict.phase = PARKED, episodes.finish(state.episode)
                verdict.p_drowsy = round(state.p_drowsy, 5) if state.scored_s else 0.5
            else:
                state.p_drowsy = _filter(state.p_drowsy if state.scored_s else 0.5, margin, dwell_s)
                state.scored_s += 1
                verdict.p_drowsy, verdict.state = round(state.p_drowsy, 5), CALIBRATING
                if state.scored_s > CALIBRATION_S:
                    verdict.phase = episodes.advance(state.episode, rules[0], tick.ts_ms, verdict.p_drowsy)
                    verdict.state = DROWSY if state.episode.active else ALERT
        verdict.episode = state.episode
    return verdicts


@part
def _filter(p_drowsy: float, margin: float, dwell_s: float) -> float:
    """A step of the forward algorithm, for two states that each last `dwell_s` on average."""
    prior = p_drowsy + (1 - 2 * p_drowsy) / dwell_s
    drowsy = prior * math.exp(min(max(margin, -_MAX_MARGIN), _MAX_MARGIN) * _LOOKS / dwell_s)
    return drowsy / (drowsy + 1 - prior)
