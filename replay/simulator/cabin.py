"""The sensors in the vehicle, and how drowsiness shows in them."""

import numpy as np

from ..options import STANDARD_CHANNELS
from .chance import smoothed, wander
from .drivers import Driver
from .motion import RATE_HZ, Motion

MAX_CHANNELS = 30
_WHEELBASE_M = 2.7
_STEERING_RATIO = 15


def channel_names(count: int) -> list[str]:
    return [*STANDARD_CHANNELS, *(f"aux_{n}" for n in range(1, count - len(STANDARD_CHANNELS) + 1))]


def sense(
    motion: Motion, driver: Driver, drowsy: np.ndarray, channels: int, rng: np.random.Generator
) -> np.ndarray:
    """A row a sample, in the order of `channel_names`.

    A drowsy driver sways more, steers less often but more sharply, and blinks for longer. Each sign also
    drifts for other reasons, and its baseline and strength differ between drivers.
    """
    count = len(drowsy)

    def noise(scale: float | np.ndarray, memory_s: float = 0.05) -> np.ndarray:
        return scale * wander(rng, count, memory_s * RATE_HZ)

    def pulses(per_minute: np.ndarray | float, length_s: float) -> np.ndarray:
        hits = rng.uniform(size=count) < per_minute / (60 * RATE_HZ)
        return np.convolve(hits, np.hanning(int(length_s * RATE_HZ) + 2))[:count]

    level = smoothed(drowsy.astype(float), 5 * RATE_HZ)
    lane, steer, eyes = (tell * level + noise(0.3, 60) for tell in driver.tells)
    moving = np.minimum(motion.speed_mps / 5, 1)
    correction = noise(driver.steering_noise_deg * np.exp(-0.4 * steer), 0.4)
    correction += pulses(0.5 * np.exp(1.5 * steer), 1.0) * noise(4, 3)
    wheel = np.degrees(_WHEELBASE_M * _STEERING_RATIO * smoothed(motion.curvature, 2))
    blinks = 0.7 * pulses(15, 0.3) + 0.7 * pulses(np.exp(1.5 * eyes), 1.2)
    readings = [
        np.abs(motion.speed_mps + noise(0.05 * moving)),
        motion.forward_mps2 + noise(0.03 + 0.1 * moving),
        motion.left_mps2 + noise(0.03 + 0.1 * moving) + 0.04 * correction * moving,
        noise(0.03 + 0.25 * moving),
        np.degrees(motion.speed_mps * motion.curvature) + noise(0.2) + 0.15 * correction * moving,
        wheel + correction * moving,
        smoothed(noise(driver.lane_sway_m * np.exp(0.55 * lane), 3), 5) + noise(0.01),
        (driver.eye_closure + 0.05 * eyes + blinks + noise(0.03)).clip(0, 1),
        *(noise(1, 1 + extra) for extra in range(channels - len(STANDARD_CHANNELS))),
    ]
    return np.array(readings).round(3).T.astype(np.float32, order="C")


def drowsy_spell(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Which samples are drowsy: with chance `share`, one spell of whole seconds, about half the trip."""
    seconds = count // RATE_HZ
    start, length = int(seconds * rng.uniform(0.15, 0.6)), int(seconds * rng.uniform(0.3, 0.7))
    drowsy = np.zeros(count, bool)
    drowsy[start * RATE_HZ : (start + length) * RATE_HZ] = rng.uniform() < share
    return drowsy
