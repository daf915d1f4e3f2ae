"""How a query is doing at a minute, beside what is usual for it. Only earlier minutes are read."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from searchsignals.trends.clock import DAY, HOUR, Floats, Integers, Span, days_before
from searchsignals.trends.counts import LONGEST_PAUSE_MINUTES, Counts, Running, Traffic

TEN = 10
# The days before that a query is compared with, each with the stand-ins for when it had an outage.
REFERENCE_DAYS = {1: (2, 3, 4), 7: (14,)}
_ALL_DAYS = [*REFERENCE_DAYS, *chain(*REFERENCE_DAYS.values())]
# A habit may come this much earlier or later than it did on the reference day.
REACH_MINUTES = 2 * HOUR
# Beyond the reach come the trailing hour and room for a clock change.
MARGIN_MINUTES = REACH_MINUTES + 2 * HOUR + LONGEST_PAUSE_MINUTES
# No list depends on a count that is older than this.
MEMORY_MINUTES = (max(_ALL_DAYS) + 1) * DAY
# The traffic for which the smoothing constants were published: 130 searches a minute.
BASE_HOURLY_SEARCHES = 7800
SMOOTHING = 10
# In hindsight, a trend is this many times the usual count.
TREND_RATIO = 5
# A surge is a count that would be very unlikely even at this many times the usual rate.
SURGE_RATIO = 2.0
SURGE_SURPRISE = 11.0
# With a whole reference day to compare with, the trailing day is only a second opinion.
EARLIER_RATIO = 1.5
# Ten minutes with less than this share of the average traffic may be an outage.
OUTAGE_SHARE = 0.1
QUERIES_AT_ONCE = 256


@dataclass(frozen=True)
class Rules:
    """What may be listed, and the zone in which habits keep time."""

    timezone: str = "UTC"
    min_users: int = 5
    min_share: float = 2e-4

    def floor(self, hourly_level: Floats) -> Floats:
        """The fewest people that a query needs in an hour."""
        return np.maximum(self.min_users, self.min_share * hourly_level)


def noise(traffic: Traffic, start: int, end: int) -> tuple[Floats, Floats]:
    """For each minute, how many searches weigh as one, and the factor on smoothing and thresholds.

    The factor follows the noise of the counts: the square root of the traffic if searches come one by one,
    and up to the traffic itself if they come in clumps. Both are 1 up to the base traffic.
    """
    size = np.maximum(traffic.hourly_level(start, end) / BASE_HOURLY_SEARCHES, 1)
    clump = np.clip(traffic.dispersion(start, end), 1, size)
    return clump, np.sqrt(size * clump)


def needed_spans(start: int, end: int, traffic: Traffic | None = None, timezone: str = "UTC") -> list[Span]:
    """The minutes whose counts can decide the signals of [start, end). Given their traffic, those that do."""
    if traffic:
        minutes, level = np.arange(start, end), traffic.hourly_level(start, end)
        earlier = [reference.traffic.span for reference in _references(traffic, minutes, level, timezone)]
    else:
        earlier = [
            (start - day * DAY - MARGIN_MINUTES, min(end, end - day * DAY + MARGIN_MINUTES))
            for day in _ALL_DAYS
        ]
    return [(start - DAY - HOUR - LONGEST_PAUSE_MINUTES, end), *earlier]


def signals(counts: Counts, start: int, end: int, rules: Rules) -> pd.DataFrame:
    """A row for each query and minute of [start, end) with enough people, in order of query and minute.

    `hour` and `ten` are the trailing counts, and `people` the different people in that hour. What is usual:
    `same_hour` and `same_ten` at this time a day or a week before, `wide_hour` at the most within two hours
    of then, and `earlier_hour` over the rest of the trailing day, all at the present level of traffic.
    `day_peak` is the busiest hour of the trailing day. `surging` says that neither chance, a habit nor
    a few people's repeats explain the counts. `scale` is the factor on smoothing.
    """
    backdrop = _Backdrop(counts.traffic, start, end, rules)
    everyone = np.arange(len(counts.queries))
    chunks = np.array_split(everyone, len(everyone) // QUERIES_AT_ONCE + 1)
    return pd.concat([_signals_of(counts, chunk, backdrop) for chunk in chunks], ignore_index=True)


class _Stretch:
    """The traffic of a span of minutes."""

    def __init__(self, traffic: Traffic, span: Span) -> None:
        self.span, self.totals, self.observed = span, traffic.running(*span), traffic.observed(*span)

    def yardstick(self, minute: Integers, width: Integers | int) -> Floats:
        """The searches of a window, and one for each live minute, so that some remain beside any query's."""
        return self.totals.before(0, minute, width) + self.observed.before(0, minute, width) + 1e-6


@dataclass(frozen=True)
class _Reference:
    """An earlier day: for each minute its counterpart, and whether that is looked at and free of outages."""

    minute: Integers
    traffic: _Stretch
    used: np.ndarray
    whole: np.ndarray


def _references(traffic: Traffic, minutes: Integers, level: Floats, timezone: str) -> list[_Reference]:
    found = []
    for first, stand_ins in REFERENCE_DAYS.items():
        needed = np.ones(len(minutes), bool)
        for days in (first, *stand_ins):
            then = days_before(minutes, days, timezone)
            stretch = _Stretch(
                traffic, (int(then.min()) - REACH_MINUTES - HOUR, int(then.max()) + REACH_MINUTES)
            )
            negated = Running(stretch.totals.start, -stretch.totals.totals)
            quietest = -negated.peak(0, then + REACH_MINUTES, TEN, 2 * REACH_MINUTES)
            whole = quietest > OUTAGE_SHARE * level * TEN / HOUR
            if needed.any() and stretch.totals.totals.any():
                found.append(_Reference(then, stretch, needed, whole))
            needed = needed & ~whole
    return found


class _Backdrop:
    """What all queries share at each minute."""

    def __init__(self, traffic: Traffic, start: int, end: int, rules: Rules) -> None:
        self.span, self.minutes = (start, end), np.arange(start, end)
        level = traffic.hourly_level(start, end)
        self.floor, (self.clump, self.scale) = rules.floor(level), noise(traffic, start, end)
        self.recent = _Stretch(traffic, (start - DAY - HOUR, end))
        self.references = _references(traffic, self.minutes, level, rules.timezone)
        self.seasonal = np.zeros(end - start, bool)
        for reference in self.references:
            self.seasonal |= reference.used & reference.whole
        # The earlier part of the trailing day ends an hour ago, or a third of the way into a young log.
        alive, first = self.recent.observed.totals[0], self.recent.observed.start
        third = np.searchsorted(
            alive, (2 * alive[self.minutes - first - DAY] + alive[self.minutes - first]) / 3
        )
        self.earlier_end = np.maximum(first + third, self.minutes - HOUR)


def _signals_of(counts: Counts, queries: Integers, backdrop: _Backdrop) -> pd.DataFrame:
    by_minute = counts.people(queries, *backdrop.span)
    listable = by_minute >= backdrop.floor
    ever = listable.any(axis=1)
    queries, (row, column) = queries[ever], np.nonzero(listable[ever])
    minute, clump, recent = backdrop.minutes[column], backdrop.clump[column], backdrop.recent
    own = counts.running(queries, *recent.span)
    past = [counts.running(queries, *reference.traffic.span) for reference in backdrop.references]

    hour = own.before(row, minute, HOUR)
    # The events can be ahead of the counts.
    people = np.minimum(by_minute[ever][row, column], hour)
    earlier_end, earlier_width = backdrop.earlier_end, backdrop.earlier_end - (backdrop.minutes - DAY)
    earlier_count = own.before(row, earlier_end[column], earlier_width[column])
    earlier_rest = recent.yardstick(earlier_end, earlier_width)[column] - earlier_count
    # A short past says little: the rate could well be that of a few searches more.
    earlier_limit = np.where(backdrop.seasonal[column], EARLIER_RATIO, SURGE_RATIO) * (
        earlier_count + 3 * clump
    )

    found = {"query": queries[row], "minute": minute, "people": people, "scale": backdrop.scale[column]}
    surging = np.zeros(len(row), bool)
    for name, width in (("hour", HOUR), ("ten", TEN)):
        count = own.before(row, minute, width)
        # A share is of the other queries' searches, so that a burst does not stretch its own yardstick.
        rest = recent.yardstick(backdrop.minutes, width)[column] - count
        same, wide = _seasonal(backdrop, past, row, column, width, rest)
        earlier = earlier_count * rest / earlier_rest
        # The highest of many counts is about two standard deviations above its rate.
        habit = (np.sqrt(wide + clump) - np.sqrt(clump)) ** 2
        limit = np.maximum(SURGE_RATIO * habit, earlier_limit * rest / earlier_rest)
        surging |= _surprise(count * people / np.maximum(hour, 1), limit) >= SURGE_SURPRISE * clump
        found |= {name: count, f"same_{name}": np.where(np.isnan(same), earlier, same)}
        if width == HOUR:
            found |= {"wide_hour": wide, "earlier_hour": earlier}
    rows = pd.DataFrame({**found, "day_peak": own.peak(row, minute, HOUR, DAY), "surging": surging})
    return rows[people >= backdrop.floor[column]]


def _seasonal(
    backdrop: _Backdrop, past: list[Running], row: Integers, column: Integers, width: int, rest: Floats
) -> tuple[Floats, Floats]:
    """The reference days' greatest count at the same time (NaN if none has it), and within reach of it."""
    same, wide = np.full(len(row), np.nan), np.zeros(len(row))
    alive_now = backdrop.recent.observed.before(0, backdrop.minutes, width)
    for reference, own in zip(backdrop.references, past, strict=True):
        then, traffic = reference.minute, reference.traffic
        usable = reference.used & (traffic.observed.before(0, then, width) > alive_now / 2)
        count = own.before(row, then[column], width)
        rest_then = traffic.yardstick(then, width)[column] - count
        same = np.fmax(same, np.where(usable[column], count * rest / rest_then, np.nan))

        peak = own.peak(row, then[column] + REACH_MINUTES, width, 2 * REACH_MINUTES)
        rest_peak = (
            traffic.totals.peak(0, then + REACH_MINUTES, width, 2 * REACH_MINUTES)[column] - peak + width
        )
        # Never scaled down: in the first minutes after an outage a habit is as large as ever.
        wide = np.maximum(wide, reference.used[column] * peak * np.maximum(rest / rest_peak, 1))
    return same, wide


def _surprise(count: Floats, expected: Floats) -> Floats:
    """Minus the log of the Chernoff bound on a Poisson count this far above its expectation."""
    ratio = np.maximum(count / expected, 1)
    return expected * (ratio * np.log(ratio) - ratio + 1)


def trailing_sums(counts: Counts, rows: pd.DataFrame, widths: Integers) -> Floats:
    """Counts over each of `widths` minutes before each row; a negative width gives minus those after it."""
    sums, minute = np.empty((len(rows), len(widths))), rows["minute"].to_numpy()
    queries, row = np.unique(rows["query"], return_inverse=True)
    for first in range(0, len(queries), QUERIES_AT_ONCE):
        chosen = np.flatnonzero((row >= first) & (row < first + QUERIES_AT_ONCE))
        at = minute[chosen, None]
        span = (at.min() - max(widths.max(), 0), at.max() - min(widths.min(), 0))
        running = counts.running(queries[first : first + QUERIES_AT_ONCE], *span)
        sums[chosen] = running.before(row[chosen, None] - first, at, widths)
    return sums
