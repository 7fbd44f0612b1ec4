"""A seeded fleet whose truth is known."""

from .fleet import Fleet
from .layouts import write_axa, write_ford, write_jsonl
from .truth import Truth

__all__ = ["Fleet", "Truth", "write_axa", "write_ford", "write_jsonl"]
