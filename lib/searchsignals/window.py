"""Half-open spans of time, and the little set algebra that incremental jobs need."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from searchsignals.errors import UserError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# As seconds since then this would be the year 5138, and as milliseconds it is 1973.
FIRST_EPOCH_MILLISECONDS = 1e11
EARLIEST = datetime(1000, 1, 1, tzinfo=UTC)
LATEST = datetime(9000, 1, 1, tzinfo=UTC)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def floor(time: datetime, unit: timedelta) -> datetime:
    return time - (time - EPOCH) % unit


def ceil(time: datetime, unit: timedelta) -> datetime:
    return time + (EPOCH - time) % unit


def iso(time: datetime) -> str:
    """ISO 8601 in UTC, ending in Z."""
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


@dataclass(frozen=True)
class Window:
    """The times from `start` up to but not including `end`. A side that is None is open."""

    start: datetime | None = None
    end: datetime | None = None

    @classmethod
    def parse(cls, start: str | None, end: str | None) -> Window:
        """Read ISO dates or times, which are UTC unless they carry an offset."""
        window = cls(_parse_time("--start", start), _parse_time("--end", end))
        if window.empty:
            raise UserError(
                f"--start {start} is not before --end {end}; give an earlier start or a later end"
            )
        return window

    @property
    def low(self) -> datetime:
        return self.start or EARLIEST

    @property
    def high(self) -> datetime:
        return self.end or LATEST

    @property
    def empty(self) -> bool:
        return self.low >= self.high

    def __and__(self, other: Window) -> Window:
        starts = [time for time in (self.start, other.start) if time]
        ends = [time for time in (self.end, other.end) if time]
        return Window(max(starts, default=None), min(ends, default=None))

    def overlaps(self, other: Window) -> bool:
        return max(self.low, other.low) < min(self.high, other.high)

    def widen(self, before: timedelta = timedelta(), after: timedelta = timedelta()) -> Window:
        return Window(self.start and self.start - before, self.end and self.end + after)

    def align(self, unit: timedelta) -> Window:
        """The smallest window of whole units that holds this one."""
        return Window(self.start and floor(self.start, unit), self.end and ceil(self.end, unit))

    def __str__(self) -> str:
        return (
            f"{iso(self.start) if self.start else 'the start'} to {iso(self.end) if self.end else 'the end'}"
        )


ALL = Window()


def merge(spans: Iterable[Window]) -> list[Window]:
    """The same times as sorted spans that do not touch."""
    merged: list[Window] = []
    for span in sorted((span for span in spans if not span.empty), key=lambda span: span.low):
        if not merged or merged[-1].high < span.low:
            merged.append(span)
        elif merged[-1].high < span.high:
            merged[-1] = Window(merged[-1].start, span.end)
    return merged


def intersect(spans: Iterable[Window], others: Iterable[Window]) -> list[Window]:
    others = merge(others)
    return merge(span & other for span in merge(spans) for other in others)


def subtract(spans: Iterable[Window], holes: Iterable[Window]) -> list[Window]:
    edges = [EARLIEST, *(edge for hole in merge(holes) for edge in (hole.low, hole.high)), LATEST]
    return intersect(spans, map(Window, edges[::2], edges[1::2]))


def _parse_time(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UserError(
            f"{option} {text!r} is not an ISO date or time; write it like 2026-03-01 or 2026-03-01T10:15:00Z"
        ) from None
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    return min(max(time, EARLIEST), LATEST).astimezone(UTC)
