"""The models that the worker serves during a run. All that the benchmark knows of artifacts is here."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadpulse.models.drowsiness import Linear, Params, to_artifact
from roadpulse.models.folder import ModelFolder

from .peers.plan import CHANNELS
from .processes import ROADPULSE, call

FEATURES = [f"{channel}:{statistic}_5s" for statistic in ("min", "max", "range") for channel in CHANNELS]
INTERCEPT = -4.0


def weights(seed: int) -> np.ndarray:
    """Every feature counts a little, and the one that drowsy spells raise counts much."""
    drawn = np.random.default_rng(seed).normal(0, 0.03, len(FEATURES))
    drawn[FEATURES.index(f"{CHANNELS[0]}:max_5s")] = 2.2
    return drawn


def publish_drowsiness(folder: Path, seed: int) -> None:
    """A model whose served score is the plain logistic one that the peers compute.

    With a dwell time of 2 s the engine's filter has no memory, and doubles the margin. The small scale keeps
    every feature clear of the clip.
    """
    scale, ones = 0.1, np.ones(len(FEATURES))
    linear = Linear(centres=0 * ones, scales=scale * ones, weights=weights(seed) / scale / 2)
    ModelFolder(folder).publish(to_artifact(FEATURES, Params(intercept=INTERCEPT / 2, dwell_s=2), linear))


def publish_signatures(folder: Path, vehicle_ids: Iterable[str], seed: int) -> None:
    """Train signatures on two simulated drivers, and give each driver of the fleet a copy of one."""
    with tempfile.TemporaryDirectory() as scratch:
        trips, trained = Path(scratch, "trips"), ModelFolder(Path(scratch, "models"))
        call(
            *ROADPULSE,
            "simulate",
            "--layout=axa",
            "--drivers=2",
            "--trips=40",
            "--seed",
            seed,
            "--out",
            trips,
        )
        call(*ROADPULSE, "signature", "train", trips, "--jobs=1", "--models", trained.path)
        signature = trained.load(next(trained.pointers()).name)
    for vehicle_id in vehicle_ids:
        ModelFolder(folder).publish(replace(signature, name=f"signature/d-{vehicle_id}"))
