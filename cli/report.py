"""`roadpulse report`, and the `--report` of the commands that evaluate a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..dashboard import ui_library
from ..telemetry.errors import RoadpulseError
from .options import Config


def _writable(path: Path | None) -> Path | None:
    """Fail before the work, not after it."""
    if path:
        ui_library()
        if path.is_dir():
            raise RoadpulseError(f"{path}: is a folder, and a report is one file")
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


ReportFile = Annotated[
    Path | None, Option(metavar="FILE", callback=_writable, help="Also draw the results, as one HTML file.")
]


def report(
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="A replay's output folder, or trips that `replay` reads."),
    ],
    out: Annotated[Path, Option(metavar="FILE", callback=_writable, help="The file to write.")] = Path(
        "report.html"
    ),
    driver: Annotated[
        str | None, Option(metavar="ID", help="Whose trips to draw; by default the first's.")
    ] = None,
    config: Config = None,
) -> None:
    """Draw a replay's results, or a driver's trips, as one HTML file."""
    from ..dashboard.folder import holds_results

    if all(map(holds_results, paths)):
        from ..dashboard.reports.fleet import fleet_report

        if driver is not None:
            raise RoadpulseError("--driver goes with trips, not with a replay's output folder")
        fleet_report(paths).write(out)
    else:
        from ..dashboard.reports.routes import driver_report
        from ..telemetry.settings import load_settings
        from ..training.signature.inputs import all_tracks

        driver_report(all_tracks(paths, load_settings(config)), driver).write(out)
    print(f"Wrote {out}")
