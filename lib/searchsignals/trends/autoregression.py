"""The paper's forecasters: a query's next hour as a weighted sum of its last one-minute counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from searchsignals.trends.clock import Floats, Integers
from searchsignals.trends.counts import Counts
from searchsignals.trends.signals import trailing_sums

LAGS = 30
HOURS = 24
# An hour's model leans on the single one as if that were this many average hours of its own data.
SHRINKAGE_HOURS = 1.0


def lagged_counts(counts: Counts, rows: pd.DataFrame, lags: int = LAGS) -> Floats:
    """The counts of the `lags` minutes before each row, the latest first."""
    return np.diff(trailing_sums(counts, rows, np.arange(lags + 1)), axis=1)


def moments(lagged: Floats, next_hour: Floats, hour: Integers) -> Floats:
    """X'X with X'y as a last column, for each hour of the day: (24, lags, lags + 1). Moments add up."""
    joined = np.column_stack([lagged, next_hour])
    return np.stack([lagged[hour == each].T @ joined[hour == each] for each in range(HOURS)])


@dataclass(frozen=True)
class Autoregression:
    """Weights of the lagged counts: `single` (lags,) for all hours, and `hourly` (24, lags)."""

    single: Floats
    hourly: Floats

    @classmethod
    def solve(cls, sums: Floats, lags: int = LAGS, shrinkage_hours: float = SHRINKAGE_HOURS) -> Self:
        """Least squares on the first `lags` lags of some `moments`."""
        gram, cross = sums[:, :lags, :lags], sums[:, :lags, -1]
        prior_gram, prior_cross = (shrinkage_hours * each.mean(axis=0) for each in (gram, cross))
        # Not `solve`: counts logged every five minutes, or a single short trend, leave the system singular.
        hourly = [np.linalg.lstsq(gram[h] + prior_gram, cross[h] + prior_cross)[0] for h in range(HOURS)]
        return cls(np.linalg.lstsq(gram.sum(axis=0), cross.sum(axis=0))[0], np.array(hourly))

    def predict(self, lagged: Floats, hour: Integers | None = None) -> Floats:
        """The next hour's count, by the hours' own models if `hour` is given. Never negative."""
        weights = self.single if hour is None else self.hourly[hour]
        return np.maximum((lagged * weights).sum(axis=1), 0)
