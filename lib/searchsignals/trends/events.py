"""Events: what a good list should have held, found in hindsight or read from a file."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from searchsignals.trends.clock import DAY, HOUR, Span, days_before
from searchsignals.trends.counts import Counts, Traffic
from searchsignals.trends.signals import REFERENCE_DAYS, TREND_RATIO, noise

EVENT_SEARCHES = 100
EVENT_COLUMNS = {"query": object, "onset": np.int64, "end": np.int64}
# An event is looked for, and followed, this far on either side of its peak.
EVENT_REACH_MINUTES = DAY


def event_searches(traffic: Traffic, spans: Iterable[Span]) -> float:
    """The count that an event's peak hour needs by default, at the traffic of some spans."""
    return EVENT_SEARCHES * float(np.median(np.concatenate([noise(traffic, *span)[1] for span in spans])))


def event_spans(start: int, end: int) -> list[Span]:
    """The minutes whose counts decide the events that peak in [start, end)."""
    around = (start - EVENT_REACH_MINUTES - 2 * HOUR, end + EVENT_REACH_MINUTES)
    return [around, *((start - days * DAY - 2 * HOUR, end - days * DAY + HOUR) for days in REFERENCE_DAYS)]


def hindsight_events(
    counts: Counts, start: int, end: int, min_searches: float, timezone: str
) -> pd.DataFrame:
    """The events that peak in [start, end), as `query`, `onset` and `end`, the first minute after.

    The hourly rate at a minute is the count of the hour before it. A peak is a query's highest within a day
    either way, at least `min_searches`, and five times the same hour of the day and the week before.
    Where the log lacks that hour of the day before, the day after stands in.
    """
    reach = EVENT_REACH_MINUTES
    minutes = np.arange(start - reach, end + reach)
    then = [days_before(np.arange(start, end), days, timezone) for days in REFERENCE_DAYS]
    first = min(each.min() for each in then) - HOUR
    observed = counts.traffic.observed(first, end + reach)
    then[0] = np.where(observed.before(0, then[0], HOUR) > HOUR / 2, then[0], np.arange(start, end) + DAY)
    comparable = observed.before(0, then[0], HOUR) > HOUR / 2
    found = []
    for query in np.flatnonzero(counts.series[:, start - HOUR : end].sum(axis=1) >= min_searches):
        own = counts.running(np.array([query]), first, end + reach)
        rate = own.before(0, minutes, HOUR)
        usual = np.max([own.before(0, each, HOUR) for each in then], axis=0)
        high = rate[reach:-reach] >= np.maximum(min_searches, TREND_RATIO * usual)
        highest = (rate == maximum_filter1d(rate, 2 * reach + 1))[reach:-reach]
        for peak in reach + np.flatnonzero(high & highest & comparable):
            before, after = rate[peak - reach : peak][::-1], rate[peak : peak + reach]
            if rate[peak] > before.max():
                lasts = [np.append(side > rate[peak] / 10, False).argmin() for side in (before, after)]
                at = minutes[peak]
                found.append((counts.queries[query], at - lasts[0], at + lasts[1]))
    return pd.DataFrame(found, columns=list(EVENT_COLUMNS)).astype(EVENT_COLUMNS)
