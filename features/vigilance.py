"""From a drowsiness probability each second to states and episodes."""

import math

import numpy as np

from . import episodes
from .episodes import EPISODE, RULE
from .kernel import kernel, record
from .kinematics import SPEED
from .sensors import BEGAN, ENDED, SECOND

STATES = ("untrained", "calibrating", "parked", "alert", "drowsy")
UNTRAINED, CALIBRATING, PARKED, ALERT, DROWSY = range(len(STATES))

VIGILANCE = record(episode=EPISODE, start_ms="i8")
VERDICT = record(episode=EPISODE, p_drowsy="f8", state="i4", phase="i4")

RULES = np.array([(0.8, 0.97, 0.5, 5000, 5000)], RULE)
CALIBRATION_MS = 10_000
PARKED_MPS = 1.0


@kernel
def judge(states: np.ndarray, ticks: np.ndarray, p_drowsy: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """A `VERDICT` for each tick, given a probability for each second."""
    verdicts = np.zeros(len(ticks), VERDICT)
    for i, tick in enumerate(ticks):
        state, verdict = states[tick.slot], verdicts[i]
        verdict.p_drowsy = math.nan
        if tick.what == BEGAN:
            state.start_ms = tick.ts_ms
        elif tick.what == ENDED:
            verdict.phase = episodes.finish(state.episode)
        elif tick.what == SECOND:
            p = verdict.p_drowsy = p_drowsy[tick.features]
            if math.isnan(p):
                verdict.state, verdict.phase = UNTRAINED, episodes.finish(state.episode)
            elif tick.located and tick.step.values[SPEED] < PARKED_MPS:
                verdict.state, verdict.phase = PARKED, episodes.finish(state.episode)
            elif tick.ts_ms - state.start_ms < CALIBRATION_MS:
                verdict.state = CALIBRATING
            else:
                verdict.phase = episodes.advance(state.episode, rules[0], tick.ts_ms, p)
                verdict.state = DROWSY if state.episode.active else ALERT
        verdict.episode = state.episode
    return verdicts
