"""A table's times, as ISO 8601 text, epoch numbers or offsets, to milliseconds since 1970."""

import re
from dataclasses import replace

import polars as pl

from .cells import Batch
from .options import START_MS, TIME_UNITS, ReadOptions

_UNIT_WORDS = {
    **{unit: unit for unit in TIME_UNITS},
    **dict.fromkeys(["sec", "secs", "seconds"], "s"),
    **dict.fromkeys(["millis", "milliseconds"], "ms"),
}
_EPOCH_MS = (3e11, 7e12)  # 1979 to 2191: in only one unit can a number fall in this range


class TimeReader:
    """Reads one file's time column. Its first times settle how all of them are read."""

    def __init__(
        self, options: ReadOptions, column: str, date: str | None = None, zone: str | None = None
    ) -> None:
        self._column, self._date, self._format = column, date, options.time_format
        words = _words(column)
        self._zone = "UTC" if {"utc", "gmt"} & {*words} else zone or options.time_zone
        self._unit = options.time_unit or _UNIT_WORDS.get(words[-1] if words else "")
        self.relative: bool | None = None  # whether times count from the start of a recording

    def read(self, batch: Batch) -> pl.Series:
        name, cells = self._column, batch.cells[self._column]
        if cells.is_empty():
            return cells.cast(pl.Int64)
        if isinstance(cells.dtype, pl.Datetime):
            times = cells.dt.epoch("ms") if cells.dtype.time_zone else self._in_zone(batch, cells)
        elif not self._format and self._are_numbers(batch):
            times = self._from_numbers(batch)
        else:
            times = self._from_text(batch)
        batch.refuse(name, times.is_null(), "gives no time")
        return times

    def _are_numbers(self, batch: Batch) -> bool:
        sample = replace(batch, cells=batch.cells.head(100))
        return sample.try_numbers(self._column)[0].count() * 2 >= sample.cells.height

    def _from_numbers(self, batch: Batch) -> pl.Series:
        numbers = batch.numbers(self._column)
        if self.relative is None:
            typical = numbers.drop_nulls().sort()[numbers.count() // 2]
            fits = [unit for unit, ms in TIME_UNITS.items() if _EPOCH_MS[0] <= typical * ms < _EPOCH_MS[1]]
            if self._unit and fits and fits != [self._unit]:
                cause = f"looks like {fits[0]} since 1970, not {self._unit}; set the time unit"
                batch.refuse(self._column, numbers == typical, cause)
            self._unit, self.relative = self._unit or next(iter(fits), None), not fits
        if self._unit is None:
            cause = "is no time since 1970; if it counts from a start, set the time unit (s, ms, us or ns)"
            batch.refuse(self._column, numbers.is_not_null(), cause)
        times = numbers * TIME_UNITS[self._unit or "ms"] + START_MS * self.relative
        batch.refuse(self._column, times.abs() > 2**53, "is too large for a time")
        return times.round().cast(pl.Int64)

    def _from_text(self, batch: Batch) -> pl.Series:
        text = batch.text(self._column)
        if self._date:
            text = text.zip_with(text.str.contains(r"\d[T ]\d"), batch.text(self._date) + " " + text)
        if self._format:
            times = text.str.to_datetime(self._format, time_unit="ms", strict=False)
            batch.refuse(self._column, times.is_null() & text.is_not_null(), f"does not fit {self._format!r}")
            return times.dt.epoch("ms") if "z" in self._format else self._in_zone(batch, times)
        if text.str.contains(r"^\d{4}-").all() and not (times := _with_offset(text)).has_nulls():
            return times
        iso = (
            text.str.to_uppercase()
            .str.replace(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T ]+", "$1-$2-${3}T")
            .str.replace(r" ?(Z|UTC|GMT)$", "+00:00")
            .str.replace(r"(:\d\d),(\d)", "$1.$2")
            .str.replace(r"(T\d\d?:\d\d)( ?[+-]|$)", "$1:00$2")
        )
        iso = iso.set(~iso.str.contains(r"^\d{4}-"), None)
        aware = _with_offset(iso)
        local = iso.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="ms", strict=False)
        cause = "is not an ISO 8601 date and time; set the time format, such as '%d/%m/%Y %H:%M:%S'"
        batch.refuse(self._column, aware.is_null() & local.is_null() & text.is_not_null(), cause)
        return aware.fill_null(self._in_zone(batch, local))

    def _in_zone(self, batch: Batch, local: pl.Series) -> pl.Series:
        if self._zone is None:
            batch.refuse(self._column, local.is_not_null(), "has no offset; set the time zone, such as UTC")
        times = local.dt.replace_time_zone(self._zone, ambiguous="null", non_existent="null")
        cause = f"happens twice or never in {self._zone}, as the clocks change; give times with an offset"
        batch.refuse(self._column, times.is_null() & local.is_not_null(), cause)
        return times.dt.epoch("ms")


def _with_offset(iso: pl.Series) -> pl.Series:
    return iso.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="ms", strict=False).dt.epoch("ms")


def _words(name: str) -> list[str]:
    """The lower-case words of `fixTimeMs`, `fix_time_ms` or `Fix time (ms)`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
