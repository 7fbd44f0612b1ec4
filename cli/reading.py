"""The options of every command that reads users' files."""

from typing import Annotated

from typer import Option

from ..replay.options import ROLES, SPEED_UNITS, TIME_UNITS, ReadOptions
from ..telemetry.errors import RoadpulseError
from .groups import option_groups

Names = list[str] | None


def read_options(
    column: Annotated[
        Names, Option(metavar="ROLE=NAME", help=f"A table's name for: {', '.join(ROLES)}.")
    ] = None,
    leave_out: Annotated[Names, Option(metavar="NAME", help="A channel or column to leave out.")] = None,
    speed_unit: Annotated[
        str | None, Option(metavar="|".join(SPEED_UNITS), help="Of a table's speed.")
    ] = None,
    time_unit: Annotated[str | None, Option(metavar="|".join(TIME_UNITS), help="Of numeric times.")] = None,
    time_format: Annotated[
        str | None, Option(metavar="CODES", help="strftime codes, if not ISO 8601.")
    ] = None,
    time_zone: Annotated[str | None, Option(metavar="ZONE", help="Of times without an offset.")] = None,
    period_ms: Annotated[float | None, Option(help="Between the rows of a table without times.")] = None,
) -> ReadOptions:
    if unpaired := [pair for pair in column or () if "=" not in pair]:
        raise RoadpulseError(f"--column takes ROLE=NAME, not {unpaired[0]!r}")
    return ReadOptions(
        columns={role: name for role, _, name in (pair.partition("=") for pair in column or ())},
        leave_out=leave_out or (),
        speed_unit=speed_unit,
        time_unit=time_unit,
        time_format=time_format,
        time_zone=time_zone,
        period_ms=period_ms,
    )


reads_files = option_groups(read_options)
