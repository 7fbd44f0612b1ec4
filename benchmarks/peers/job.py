"""The one job that every Python peer hosts."""

from collections.abc import Callable
from typing import Any

import msgspec

from . import gps, sensors
from .plan import Plan


class Job:
    """`step` takes a vehicle's state and a message, changes the state, and returns encoded results."""

    def __init__(self, plan: Plan) -> None:
        scorer = sensors.Scorer(plan)
        self._state = gps.Motion if plan.kind == "gps" else sensors.Window
        self._decode = msgspec.msgpack.Decoder(self._state).decode
        self.dump = msgspec.msgpack.Encoder().encode
        self.step: Callable[[Any, bytes], list[bytes]] = {
            "gps": gps.on_fix,
            "sensors": scorer.on_sample,
            "frames": scorer.on_frame,
        }[plan.kind]

    def load(self, stored: bytes | None) -> Any:
        return self._decode(stored) if stored else self._state()
