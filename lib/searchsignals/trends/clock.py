"""Time as whole minutes since the epoch, which is how the trend mathematics counts it."""

from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from searchsignals.window import EPOCH, MINUTE, Window

Span = tuple[int, int]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

HOUR = 60
DAY = 24 * HOUR


def minute_of(time: datetime) -> int:
    """The first whole minute at or after `time`."""
    return -((EPOCH - time) // MINUTE)


def time_of(minute: int) -> datetime:
    return EPOCH + int(minute) * MINUTE


def span_of(window: Window) -> Span:
    """The whole minutes that begin within a window."""
    return minute_of(window.low), minute_of(window.high)


def window_of(span: Span, unit_minutes: int = 1) -> Window:
    """The smallest window of whole units that holds a span."""
    return Window(time_of(span[0]), time_of(span[1])).align(unit_minutes * MINUTE)


def minutes_of(times: pd.Series) -> Integers:
    """The minute that holds each time. Naive times are UTC."""
    return pd.DatetimeIndex(times).as_unit("s").asi8 // 60


def times_of(minutes: Integers | pd.Series) -> pd.DatetimeIndex:
    return pd.to_datetime(np.asarray(minutes), unit="m", utc=True).as_unit("us")


def _utc_offset(minutes: Integers, timezone: str) -> Integers:
    return times_of(minutes).tz_convert(timezone).tz_localize(None).as_unit("s").asi8 // 60 - minutes


def local_hour(minutes: Integers, timezone: str) -> Integers:
    return (minutes + _utc_offset(minutes, timezone)) // HOUR % 24


def days_before(minutes: Integers, days: int, timezone: str) -> Integers:
    """The same local time some days earlier, so that habits stay in step across a clock change."""
    earlier = minutes - days * DAY
    return earlier + _utc_offset(minutes, timezone) - _utc_offset(earlier, timezone)


def split_days(start: int, end: int) -> list[Span]:
    """Cut [start, end) at each UTC midnight."""
    midnights = range(start // DAY * DAY, end, DAY) if start < end else ()
    return [(max(start, midnight), min(end, midnight + DAY)) for midnight in midnights]
