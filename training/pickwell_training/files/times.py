"""Times as people and programs write them. A column has one format."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pickwell.errors import InvalidInputError
from pickwell_training.files.numbers import is_missing
from pickwell_training.files.problems import AmbiguousError, shown

_SAMPLE = 200
_YEAR_2200 = 7_258_118_400
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_CLOCK = (
    r"(?:(?:,? +|T| at )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s?([ap]m)?)?"
    r" ?(?:z|utc|gmt)?(?P<offset>(?<=[ztc])|[+-]\d\d:?(?:\d\d)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_SPELLED = re.compile(
    rf"{_WEEKDAY}(\w{{1,9}})(?:[-/.,] ?| )(\w{{1,9}})(?:[-/.,] ?| )(\d{{1,4}}){_CLOCK}", re.IGNORECASE
)

Parser = Callable[[str], datetime | float]
"""Gives epoch seconds or a datetime, and raises ValueError for another format."""


def _iso(text: str) -> datetime:
    if text.isdigit() and len(text) != len("YYYYMMDD"):
        raise ValueError(text)
    return datetime.fromisoformat(text)


def _epoch(per_second: int, text: str) -> float:
    """From 1973 to 2200. The ranges of the units then don't overlap."""
    if not 10**8 <= (seconds := float(text) / per_second) < _YEAR_2200:
        raise ValueError(text)
    return seconds


def _spreadsheet_days(text: str) -> datetime:
    if not 30_000 <= (days := float(text.replace(",", "."))) < 80_000:
        raise ValueError(text)
    return datetime(1899, 12, 30) + timedelta(seconds=round(days * 86_400))  # noqa: DTZ001


def _month(text: str) -> int:
    named = (number for number, name in enumerate(_MONTHS, 1) if len(text) >= 3 and name.startswith(text.lower()))
    return int(text) if text.isdigit() else next(named, 0)


def _spelled(order: str, text: str) -> datetime:
    if not (match := _SPELLED.fullmatch(text)):
        raise ValueError(text)
    parts = dict(zip(order, match.groups(), strict=False))
    hour, minute, second, fraction, half, offset = match.groups()[3:]
    # A short year leads only in 21-01-29; elsewhere every date would have one more reading.
    leads_oddly = order == "ymd" and len(parts["y"]) == 2 and not (text[2] == "-" and parts["m"].isdigit())
    if len(parts["y"]) not in (2, 4) or len(parts["d"]) > 2 or leads_oddly:
        raise ValueError(text)
    year = int(parts["y"]) if len(parts["y"]) == 4 else 1970 + (int(parts["y"]) + 30) % 100
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
    zone = "" if offset is None else offset or "Z"
    day = f"{year:04}-{_month(parts['m']):02}-{int(parts['d']):02}"
    return datetime.fromisoformat(f"{day}T{hours:02}:{minute or '00'}:{second or '00'}.{fraction or 0}{zone}")


_FORMATS: dict[str, Parser] = {
    "iso": _iso,
    "seconds": partial(_epoch, 1),
    "milliseconds": partial(_epoch, 10**3),
    "microseconds": partial(_epoch, 10**6),
    "nanoseconds": partial(_epoch, 10**9),
    "spreadsheet": _spreadsheet_days,
    "day-first": partial(_spelled, "dmy"),
    "month-first": partial(_spelled, "mdy"),
    "year-first": partial(_spelled, "ymd"),
}


def _stated_parser(name: str) -> Parser:
    if "%" in name:
        return lambda text: datetime.strptime(text, name)  # noqa: DTZ007
    if name not in _FORMATS:
        raise InvalidInputError(f"--time-format is one of {', '.join(_FORMATS)}, or a pattern such as '%d/%m/%Y %H:%M'")
    # Once the unit is stated, small numbers are not in doubt.
    return float if name == "seconds" else _FORMATS[name]


def _zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InvalidInputError(f"--timezone: {shown(name)} is not a zone such as Europe/Berlin") from error


class TimeReader:
    """Reads one column as epoch seconds, in the format that fits most of its values."""

    def __init__(self, cells: Sequence[str], stated: str | None, timezone: str) -> None:
        self._zone = _zone(timezone)
        cells = [cell for cell in cells if not is_missing(cell)]
        parsers = {stated: _stated_parser(stated)} if stated else _FORMATS
        sample = cells[:: len(cells) // _SAMPLE + 1]
        fits = {name: len(self._read(parser, sample)) for name, parser in parsers.items()}
        best = max(fits.values())
        names = [name for name, fit in fits.items() if fit == best]
        if not best or (names[0] == "iso" and best == len(sample)):
            names = names[:1]
        readings = {name: self._read(parsers[name], cells) for name in names}
        most = max(map(len, readings.values()))
        self._readings = {name: times for name, times in readings.items() if len(times) == most}
        self.format, self._times = next(iter(self._readings.items()))

    def _read(self, parse: Parser, cells: Sequence[str]) -> dict[str, float]:
        times = {}
        for cell in cells:
            try:
                time = parse(cell.strip())
                if isinstance(time, datetime):
                    time = (time if time.tzinfo else time.replace(tzinfo=self._zone)).timestamp()
            except (ValueError, OverflowError, re.error):
                continue
            if 0 <= time < _YEAR_2200:
                times[cell] = time
        return times

    def __call__(self, cell: str) -> float | None:
        time = self._times.get(cell)
        if time is None:
            if is_missing(cell):
                return None
            if self._times:
                raise ValueError(f"{shown(cell)} is not a time in the column's format, which is {self.format}")
            raise ValueError(f"{shown(cell)} is not a time between 1970 and 2200; state its form with --time-format")
        for name, times in self._readings.items():
            if times.get(cell, time) != time:
                raise AmbiguousError(
                    f"{shown(cell)} has two readings; state --time-format {self.format} or --time-format {name}"
                )
        return time
