"""Sparse one-minute counts, and sums of them over windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.ndimage import maximum_filter1d

from searchsignals.trends.clock import DAY, HOUR, Floats, Integers

# Counts that are logged every five or ten minutes are not an outage.
LONGEST_PAUSE_MINUTES = 10
# Wide enough for any minute since the epoch; a sparse row costs only its entries.
ALL_MINUTES = 2**31 - 1


@dataclass(frozen=True)
class Running:
    """Running totals of some series: `totals[row, i]` sums the minutes from `start` to before `start + i`."""

    start: int
    totals: Floats

    @classmethod
    def of(cls, series: sparse.csr_array, start: int, end: int) -> Self:
        totals = np.zeros((series.shape[0], end - start + 1))
        np.cumsum(series[:, start:end].toarray(), axis=1, out=totals[:, 1:])
        return cls(start, totals)

    def before(self, row: Integers | int, minute: Integers, width: Integers | int) -> Floats:
        """The sum over the `width` minutes before `minute`."""
        column = minute - self.start
        return self.totals[row, column] - self.totals[row, column - width]

    def peak(self, row: Integers | int, minute: Integers, width: int, reach: int) -> Floats:
        """The greatest `before(row, m, width)` for m from `minute - reach` to `minute`; `reach` is even."""
        sums = self.totals[:, width:] - self.totals[:, :-width]
        return maximum_filter1d(sums, reach + 1, axis=1)[row, minute - self.start - width - reach // 2]


@dataclass(frozen=True)
class Traffic:
    """All searches by minute, whatever the query."""

    series: sparse.csr_array

    @classmethod
    def of(cls, minute: Integers, count: Integers) -> Self:
        return cls(_series(np.zeros_like(minute), minute, count, 1))

    def running(self, start: int, end: int) -> Running:
        return Running.of(self.series, start, end)

    def observed(self, start: int, end: int) -> Running:
        """Counts the minutes in which the log was alive. The others are missing data, not zeros."""
        ends = np.arange(start, end) + 1
        alive = self.running(start - LONGEST_PAUSE_MINUTES, end).before(0, ends, LONGEST_PAUSE_MINUTES) > 0
        return Running(start, np.concatenate([[0.0], np.cumsum(alive)])[None])

    def hourly_level(self, start: int, end: int) -> Floats:
        """For each minute, the searches in an average hour of the day before it."""
        minutes = np.arange(start, end)
        searches = self.running(start - DAY, end).before(0, minutes, DAY)
        return HOUR * searches / np.maximum(self.observed(start - DAY, end).before(0, minutes, DAY), 1)

    def dispersion(self, start: int, end: int) -> Floats:
        """For each minute, the variance of the day before it over that of Poisson counts.

        It is read off second differences, which the daily cycle hardly moves.
        """
        step = LONGEST_PAUSE_MINUTES // 2
        totals = self.series[:, start - DAY - 2 * step : end].toarray()[0]
        first, middle, last = totals[: -2 * step], totals[step:-step], totals[2 * step :]
        alive = (first > 0) & (middle > 0) & (last > 0)
        wobble = alive * np.abs(first - 2 * middle + last) / np.sqrt(first + 4 * middle + last + 1)
        # Whole numbers add up to the same wherever the sum starts.
        sums = np.pad(np.cumsum([np.round(1000 * wobble), 1000 * alive], axis=1), ((0, 0), (1, 0)))
        summed, counted = (sums[:, DAY:] - sums[:, :-DAY])[:, :-1]
        return np.pi / 2 * (summed / np.maximum(counted, 1)) ** 2


@dataclass(frozen=True)
class Counts:
    """The series of some queries, in the order of their texts, beside the traffic of all.

    A user counts once in a minute. `arrivals` holds the changes in the number of different people in the
    trailing hour: its running total before a minute is that number.
    """

    queries: pd.Index
    series: sparse.csr_array
    arrivals: sparse.csr_array
    traffic: Traffic

    @classmethod
    def of(cls, rows: pd.DataFrame, traffic: Traffic | None = None) -> Self:
        """From `query`, `minute` (since the epoch), `users` and `arrivals`; equal keys add up.

        Without `arrivals` every search is by a new person, and without `traffic` the rows are all there is.
        """
        query, found = pd.factorize(rows["query"])
        # Not factorize's own sort, which would follow the order of a categorical column's categories.
        queries, place = np.unique(np.asarray(found, object), return_inverse=True)
        query = place[query]
        minute, users = rows["minute"].to_numpy(np.int64), rows["users"].to_numpy(np.int64)
        series = _series(query, minute, users, len(queries))
        if "arrivals" in rows:
            arrivals = _series(query, minute, rows["arrivals"].to_numpy(np.int64), len(queries))
        else:
            arrivals = series - _series(query, minute + HOUR, users, len(queries))
        return cls(pd.Index(queries, dtype=object), series, arrivals, traffic or Traffic.of(minute, users))

    def running(self, queries: Integers, start: int, end: int) -> Running:
        return Running.of(self.series[queries], start, end)

    def people(self, queries: Integers, start: int, end: int) -> Floats:
        """Different people in the hour before each minute, as queries by minutes."""
        arrivals = self.arrivals[queries]
        return arrivals[:, :start].sum(axis=1)[:, None] + Running.of(arrivals, start, end - 1).totals


def _series(row: Integers, minute: Integers, count: Integers, rows: int) -> sparse.csr_array:
    kept = count != 0
    return sparse.csr_array((count[kept], (row[kept], minute[kept])), shape=(rows, ALL_MINUTES))
