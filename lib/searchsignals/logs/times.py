"""Times as logs spell them, read as microseconds since 1970."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from dateutil import parser

from searchsignals.errors import UserError
from searchsignals.window import EPOCH, FIRST_EPOCH_MILLISECONDS

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
TIMESTAMP = pa.timestamp("us", "UTC")

_NUMBER = re.compile(r"\d+(\.\d+)?([eE]\+?\d+)?", re.ASCII)
# Numbers that as epoch times would lie before 1980 or after 2099: a day number, or 20260301[1015[02]].
_SPREADSHEET = re.compile(r"(?P<days>[3-6]\d{4}(\.\d+)?)|20\d{6}(\d{4}(\d\d)?)?", re.ASCII)
_NO_OFFSET = re.compile(r"[\d-]{10}[T ][\d:.]+")
_DAY_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?!\d)")
_LONGEST_SPELLING = 64
_LAST_MILLISECOND = 253_402_300_799_999  # of the year 9999


def to_micros(time: datetime) -> int:
    return (time - EPOCH) // timedelta(microseconds=1)


def to_datetime(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=int(micros))


@dataclass(frozen=True)
class Clock:
    """How to read times. `any_spelling` admits what people and spreadsheets write, beside ISO and epoch."""

    zone: str = "UTC"
    any_spelling: bool = False
    date_order: str | None = None


def read_times(values: list[Any], clock: Clock) -> pa.Array:
    """Microseconds for each value, or null where it is no time."""
    try:
        column = pa.array(values)
        if not pa.types.is_floating(column.type):
            is_plain_utc = clock.zone == "UTC" and values and _NO_OFFSET.fullmatch(values[0] or "")
            return column.cast(pa.timestamp("us") if is_plain_utc else TIMESTAMP).cast(pa.int64())
        numbers = column.to_numpy(zero_copy_only=False)
        valid = (numbers >= 0) & (numbers <= _LAST_MILLISECOND)
        return pa.array(np.rint(_from_epoch(np.where(valid, numbers, 0))).astype(np.int64), mask=~valid)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # Arrow takes a column only if all of it is numbers, or all of it ISO times of one kind.
        read = _reader(clock)
        return pa.array([None if value is None else read(value) for value in values], pa.int64())


def _from_epoch(number: Any) -> Any:
    """Microseconds, from seconds or milliseconds."""
    return number * (1e3 + 999e3 * (number < FIRST_EPOCH_MILLISECONDS))


@lru_cache
def _reader(clock: Clock) -> Callable[[str | float], int | None]:
    zone = ZoneInfo(clock.zone)

    @lru_cache(maxsize=1 << 16)
    def read(value: str | float) -> int | None:
        if isinstance(value, str):
            value = value.strip()
            if not _NUMBER.fullmatch(value) or (clock.any_spelling and _SPREADSHEET.fullmatch(value)):
                time = _spelled(value, clock)
                return to_micros(time.replace(tzinfo=time.tzinfo or zone)) if time else None
        number = float(value)
        return round(_from_epoch(number)) if 0 <= number <= _LAST_MILLISECOND else None

    return read


def _spelled(text: str, clock: Clock) -> datetime | None:
    if not (number := _SPREADSHEET.fullmatch(text)):
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    elif number["days"]:
        return _DAY_ZERO + timedelta(seconds=round(float(text) * 86_400))
    if not clock.any_spelling or len(text) > _LONGEST_SPELLING:
        return None
    # dateutil reads GMT+1 as POSIX does, an hour behind. People and browsers mean an hour ahead.
    text = re.sub(r"(GMT|UTC)(?=[+-]\d)", "", text)
    date = _DAY_AND_MONTH.search(text)
    day_first = bool(date) and clock.date_order == "day-first"
    try:
        with warnings.catch_warnings(action="error"):  # an unknown zone name is only a warning to dateutil
            # dateutil fills in what is missing, so a whole date is one that two different fillings agree on.
            time, again = (
                parser.parse(text, default=datetime(year, n, n), dayfirst=day_first)  # noqa: DTZ001
                for year, n in ((2000, 1), (2004, 3))
            )
            time.utcoffset()
    except (ValueError, OverflowError, Warning):
        return None
    if time != again:
        return None
    if date and clock.date_order is None and time.day <= 12 and time.day != time.month:
        raise UserError(
            f"the date {date[0]} can be read two ways; set ingest.date_order to day-first or month-first"
        )
    if date and clock.date_order and int(date[1]) != (time.day if day_first else time.month):
        return None  # dateutil swaps the two when the stated order gives no date
    return time
