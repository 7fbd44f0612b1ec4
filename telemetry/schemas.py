"""JSON Schemas (draft 2020-12) of the topics, generated from the types that read and write them."""

from typing import Any

import msgspec

from .errors import RoadpulseError
from .messages import Feedback, Gps, Sensors
from .results import Alert, Alertness, Reject, Score, Trip

RESULT_TYPES = {"alerts": Alert, "alertness": Alertness, "scores": Score, "trips": Trip, "rejects": Reject}
TYPES = {"gps": Gps, "sensors": Sensors, "feedback": Feedback} | RESULT_TYPES


def json_schema(topic: str) -> dict[str, Any]:
    if topic not in TYPES:
        raise RoadpulseError(f"{topic!r} is not a topic; choose from {', '.join(TYPES)}")
    schema = msgspec.json.schema(TYPES[topic])
    if topic == "gps":
        number = {"type": "number"}
        ways = (
            {"lat": number, "lon": number},
            {"x_m": number, "y_m": number},
            {"trip_end": {"const": True}},
        )
        schema["$defs"]["Gps"]["anyOf"] = [{"required": list(way), "properties": way} for way in ways]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
