"""Online drowsiness: a pupil learns, a frozen copy of it stands trial, and the winner serves."""

import dataclasses
from typing import Any

import msgspec
import numpy as np

from ...models.artifact import Artifact
from ...models.drowsiness import NAME, Drowsiness
from ...models.service import Models
from . import promotion
from .faults import sound
from .labels import Labelled
from .pupil import Pupil
from .recent import Recent, Row, margins

CHUNK_ROWS = 100
REHEARSALS = 2  # recent rows learned again for each new one, which breaks up long spells of one label
_MOST_SENT = 50
_ROLES = ("champion", "challenger", "pupil")


class DrowsinessState(msgspec.Struct):
    """`chosen_at`, `trial_at` and `drift_at` are counts of examples."""

    examples: int = 0
    chosen_at: int = 0
    trial_at: int = 0
    drift_at: int = 0
    drifts: int = 0
    promotions: int = 0
    seen: dict[str, str] = {}  # the version last found in service, and in the folders
    sent: list[str] = []  # the learner's own versions, from the one in service on
    artifacts: dict[str, bytes] = {}


class DrowsinessLearner:
    def __init__(self, models: Models) -> None:
        self._models, self._state, self._recent = models, DrowsinessState(), Recent()
        self._roles: dict[str, Any] = dict.fromkeys(_ROLES)
        self.shelf = self._recent.shelf

    def learn(self, labelled: list[Labelled]) -> list[Artifact]:
        """Return the model to put in service, if that has changed."""
        hidden = self._follow_user()
        champion = self._roles["champion"]
        for start in range(0, len(labelled), CHUNK_ROWS):
            self._learn(labelled[start : start + CHUNK_ROWS])
        if self._roles["champion"] is champion and not hidden:
            return []
        self._state.sent = [*self._state.sent[-_MOST_SENT:], self._roles["champion"].version]
        return [self._roles["champion"].artifact]

    def metrics(self) -> dict[str, float | None]:
        """Counts, and how the model in service did on recent rows before it could learn from them."""
        counts = {name: getattr(self._state, name) for name in ("examples", "drifts", "promotions")}
        return counts | self._recent.metrics()

    def _follow_user(self) -> bool:
        """Start again from a model that someone else put in service. True if one of ours still hides it."""
        state, serving, hidden = self._state, self._models.get(NAME), False
        for source, model in (("service", serving), ("folders", self._models.stored(NAME))):
            if model is None or model.version == state.seen.get(source):
                continue
            state.seen[source] = model.version
            if model.version in state.sent:
                del state.sent[: state.sent.index(model.version)]
            else:
                self._roles = {"champion": model, "challenger": None, "pupil": model}
                state.sent, state.chosen_at, hidden = [model.version], 0, model is not serving
        return hidden

    def _learn(self, labelled: list[Labelled]) -> None:
        state, roles, recent = self._state, self._roles, self._recent
        served = margins(roles["champion"], [example for example, _ in labelled]).tolist()
        rows = [Row(*pair, margin) for pair, margin in zip(labelled, served, strict=True)]
        recent.add(rows, state.examples)
        state.examples += len(rows)
        self._judge()

        pupil, both = Pupil(roles["pupil"]), promotion.has_both(recent.rows)
        if both and state.examples - state.chosen_at >= len(recent.rows) // 4:
            state.chosen_at = state.examples
            usual = sound(roles["pupil"], recent.rows)
            pupil.choose_features(usual if promotion.has_both(usual) else recent.rows)
        rng = np.random.default_rng(state.examples)
        lesson = rows + [recent.rows[i] for i in rng.integers(len(recent.rows), size=REHEARSALS * len(rows))]
        lesson = sound(roles["pupil"], lesson)
        pupil.learn([lesson[i] for i in rng.permutation(len(lesson))], reweigh_trees=both)
        roles["pupil"] = Drowsiness(pupil.artifact())
        if roles["challenger"] is None and roles["pupil"].features:
            roles["challenger"], state.trial_at = roles["pupil"], state.examples

    def _judge(self) -> None:
        state, roles, recent = self._state, self._roles, self._recent
        trial = recent.rows[state.trial_at - state.examples :]
        if roles["challenger"] is None or not promotion.is_over(trial, state.examples):
            return
        challenger, roles["challenger"] = roles["challenger"], None
        if promotion.wins(challenger, roles["champion"], trial, recent.rows):
            state.promotions += 1
            roles["champion"] = Drowsiness(dataclasses.replace(challenger.artifact, metrics=self.metrics()))
        if recent.forget_before_drift(state.examples - state.drift_at):
            state.drifts, state.drift_at, state.chosen_at = state.drifts + 1, state.examples, 0

    def state(self) -> DrowsinessState:
        artifacts = {role: model.artifact.to_bytes() for role, model in self._roles.items() if model}
        return msgspec.structs.replace(self._state, artifacts=artifacts)

    def restore(self, state: DrowsinessState) -> None:
        stored = {role: Drowsiness(Artifact.from_bytes(data)) for role, data in state.artifacts.items()}
        self._state, self._roles = state, dict.fromkeys(_ROLES) | stored
        self._recent.reload()
