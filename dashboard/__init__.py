"""The live page and the reports. They need the `dashboard` extra, which importing this does not."""

from importlib.util import find_spec
from pathlib import Path

from ..telemetry.errors import RoadpulseError


def ui_library() -> Path:
    """The folder of NiceGUI, whose wheel holds all the JavaScript that is not ours."""
    if not (spec := find_spec("nicegui")) or not spec.origin:
        raise RoadpulseError("the page and reports need an extra: pip install '.[dashboard]' in a checkout")
    return Path(spec.origin).parent
