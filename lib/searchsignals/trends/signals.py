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
EARLIER_RATIO = 1.5
QUERIES_AT_ONCE = 256


@dataclass(frozen=True)
class Rules:
    """What may be listed, and the zone in which habits keep time."""

    timezone: str = "UTC"
    min_users: int = 5
    min_share: float = 1e-4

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
        earlier = [reference.span for reference in _references(traffic, minutes, level, timezone)]
    else:
        earlier = [
            (start - day * DAY - MARGIN_MINUTES, min(end, end - day * DAY + MARGIN_MINUTES))
            for day in _ALL_DAYS
        ]
    return [(start - DAY - HOUR - LONGEST_PAUSE_MINUTES, end), *earlier]


@dataclass(frozen=True)
class _Reference:
    """An earlier day: for each minute its counterpart, and whether that is looked at and free of outages."""

    minute: Integers
    span: Span
    traffic: Running
    observed: Running
    used: np.ndarray
    whole: np.ndarray


def _references(traffic: Traffic, minutes: Integers, level: Floats, timezone: str) -> list[_Reference]:
    def reference(days: int, used: np.ndarray) -> _Reference:
        then = days_before(minutes, days, timezone)
        span = (int(then.min()) - REACH_MINUTES - HOUR, int(then.max()) + REACH_MINUTES)
        running = traffic.running(*span)
        negated = Running(running.start, -running.totals)
        quietest = -negated.peak(0, then + REACH_MINUTES, TEN, 2 * REACH_MINUTES)
        whole = quietest > 0.1 * level * TEN / HOUR
        return _Reference(then, span, running, traffic.observed(*span), used, whole)

    found = []
    for first, stand_ins in REFERENCE_DAYS.items():
        needed = np.ones(len(minutes), bool)
        for days in (first, *stand_ins):
            found.append(reference(days, needed))
            needed = needed & ~found[-1].whole
    return [each for each in found if each.used.any() and each.traffic.totals[0, -1] > 0]


def _earlier_end(observed: Running, minutes: Integers) -> Integers:
    """Where the earlier part of the trailing day ends: an hour ago, or a third into a young log."""
    alive = observed.totals[0]
    column = minutes - observed.start
    third = np.searchsorted(alive, (2 * alive[column - DAY] + alive[column]) / 3)
    return np.maximum(observed.start + third, minutes - HOUR)


def _surprise(count: Floats, expected: Floats) -> Floats:
    """Minus the log of the Chernoff bound on a Poisson count this far above its expectation."""
    ratio = np.maximum(count / expected, 1)
    return expected * (ratio * np.log(ratio) - ratio + 1)


def signals(counts: Counts, start: int, end: int, rules: Rules) -> pd.DataFrame:
    """A row for each query and minute of [start, end) with enough people, in order of query and minute.

    `hour` and `ten` are the trailing counts, and `people` the different people in that hour. What is usual:
    `same_hour` and `same_ten` at this time a day or a week before, `wide_hour` at the most within two hours
    of then, and `earlier_hour` over the rest of the trailing day, all at the present level of traffic.
    `day_peak` is the busiest hour of the trailing day. `surging` says that neither chance, a habit nor
    a few people's repeats explain the counts.
    """
    minutes = np.arange(start, end)
    recent = (start - DAY - HOUR, end)
    traffic, observed = counts.traffic.running(*recent), counts.traffic.observed(*recent)
    level = counts.traffic.hourly_level(start, end)
    floor, (clump, scale) = rules.floor(level), noise(counts.traffic, start, end)
    references = _references(counts.traffic, minutes, level, rules.timezone)
    earlier_end = _earlier_end(observed, minutes)

    def of_queries(queries: Integers) -> pd.DataFrame:
        people = counts.people(queries, start, end)
        listable = people >= floor
        queries, people, listable = (each[listable.any(axis=1)] for each in (queries, people, listable))
        row, column = np.nonzero(listable)
        minute, own = minutes[column], counts.running(queries, *recent)
        hour = own.before(row, minute, HOUR)
        # The events may be ahead of the counts, and a person counts once however often they search.
        people = np.minimum(people[row, column], hour)
        different = people / np.maximum(hour, 1)

        def rest(
            count: Floats, total: Running, alive: Running, at: Integers, width: Integers | int
        ) -> Floats:
            """Other queries' searches: a yardstick that the burst itself does not stretch. Never zero."""
            return (total.before(0, at, width) + alive.before(0, at, width))[column] - count + 1e-9

        earlier_width = earlier_end - (minutes - DAY)
        earlier_count = own.before(row, earlier_end[column], earlier_width[column])
        earlier_rest = rest(earlier_count, traffic, observed, earlier_end, earlier_width)
        then = [counts.running(queries, *reference.span) for reference in references]
        found = {"query": queries[row], "minute": minute, "people": people, "scale": scale[column]}
        surging = np.zeros(len(row), bool)
        for name, width in (("hour", HOUR), ("ten", TEN)):
            count = own.before(row, minute, width)
            rest_now = rest(count, traffic, observed, minutes, width)
            same, wide = np.full(len(row), np.nan), np.zeros(len(row))
            seasonal = np.zeros(len(minutes), bool)
            for reference, past in zip(references, then, strict=True):
                at, reach = reference.minute, (width, 2 * REACH_MINUTES)
                alive = reference.observed.before(0, at, width)
                usable = reference.used & (alive > observed.before(0, minutes, width) / 2)
                count_then = past.before(row, at[column], width)
                rest_then = rest(count_then, reference.traffic, reference.observed, at, width)
                same = np.fmax(same, np.where(usable[column], count_then * rest_now / rest_then, np.nan))
                peak = past.peak(row, at[column] + REACH_MINUTES, *reach)
                rest_peak = reference.traffic.peak(0, at + REACH_MINUTES, *reach)[column] - peak + width
                # Never scaled down: in the first minutes after an outage a habit is as large as ever.
                wide = np.maximum(wide, reference.used[column] * peak * np.maximum(rest_now / rest_peak, 1))
                seasonal |= reference.used & reference.whole
            earlier = earlier_count * rest_now / earlier_rest
            # A short past says little: the rate could well be that of a few searches more.
            at_most = (earlier_count + 3 * clump[column]) * rest_now / earlier_rest
            earlier_ratio = np.where(seasonal[column], EARLIER_RATIO, SURGE_RATIO)
            # The highest of many counts is about two standard deviations above its rate.
            habit = (np.sqrt(wide + clump[column]) - np.sqrt(clump[column])) ** 2
            expected = np.maximum(SURGE_RATIO * habit, earlier_ratio * at_most)
            surging |= _surprise(count * different, expected) >= SURGE_SURPRISE * clump[column]
            found |= {name: count, f"same_{name}": np.where(np.isnan(same), earlier, same)}
            found |= {f"wide_{name}": wide, f"earlier_{name}": earlier}
        found |= {"day_peak": own.peak(row, minute, HOUR, DAY), "surging": surging}
        return pd.DataFrame(found)[people >= floor[column]]

    everyone = np.arange(len(counts.queries))
    chunks = np.array_split(everyone, len(everyone) // QUERIES_AT_ONCE + 1)
    return pd.concat([of_queries(chunk) for chunk in chunks], ignore_index=True)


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
