"""A report, and the one HTML file that holds all of it."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from .. import ui_library
from ..charts import Options
from ..wording import UNKNOWN, title

Shape = Literal["full", "half", "tall", "square", "small"]

_RELATIVE_IMPORT = re.compile(r'\b(from|import)"\./([^"]+)"')


class Plot(NamedTuple):
    """With no `options`, the note says why. With `playback_s`, each point of each line ends in its second."""

    title: str
    note: str
    options: Options | None
    shape: Shape = "half"
    playback_s: int = 0


class Table(NamedTuple):
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    shape: Shape = "half"

    @classmethod
    def of(cls, heading: str, note: str, table: pl.DataFrame, shape: Shape = "half") -> "Table":
        return cls(heading, note, [title(name) for name in table.columns], table.rows(), shape)


Part = Plot | Table | str  # text is a heading


class Report(NamedTuple):
    title: str
    subject: str
    figures: dict[str, tuple[str, str]]  # a value, and a note under it
    parts: list[Part]

    def write(self, path: Path) -> None:
        modules = _modules(ui_library() / "elements/echart/dist", "index.js")
        import jinja2

        pages = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "assets"), autoescape=True
        )
        pages.filters["cell"] = _cell
        pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(pages.get_template("report.html").render(report=self, modules=modules), "utf-8")


def _modules(folder: Path, name: str) -> dict[str, str]:
    """A JavaScript module and those that it imports, as an import map of data URLs."""
    code = (folder / name).read_text("utf-8")
    bare = base64.b64encode(_RELATIVE_IMPORT.sub(r'\1"\2"', code).encode()).decode()
    modules = {name: f"data:text/javascript;charset=utf-8;base64,{bare}"}
    for _, imported in _RELATIVE_IMPORT.findall(code):
        modules |= _modules(folder, imported)
    return modules


def _cell(value: Any) -> str:
    if value is None or value != value:
        return UNKNOWN
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
