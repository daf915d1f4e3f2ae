"""The slides' experiment: how well the autoregressions forecast trends, by the length of their window."""

import numpy as np
import pandas as pd

from searchsignals.trends.autoregression import Autoregression, lagged_counts, moments
from searchsignals.trends.clock import HOUR, local_hour
from searchsignals.trends.counts import Counts
from searchsignals.trends.training import next_hours

WINDOW_MINUTES = (1, 2, 5, 10, 15, 20, 30, 45, 60, 75, 90)
STUDIED_EVENTS = 150
STUDIED_MINUTES = 8 * HOUR
# The slides do not say what a good prediction is.
GOOD_ERROR = 0.25


def window_study(counts: Counts, events: pd.DataFrame, last_minute: int, timezone: str) -> pd.DataFrame:
    """The share of good predictions by `window_minutes`, for the `single` and `per_hour` models.

    They are fitted on the earlier two thirds of the events and judged on the rest. Empty for under three.
    """
    events = events.assign(query=counts.queries.get_indexer(events["query"])).sort_values("onset")
    ends = np.minimum(events["end"], events["onset"] + STUDIED_MINUTES).clip(upper=last_minute - HOUR)
    rows = events.assign(minute=list(map(range, events["onset"], ends)), later=np.arange(len(events)))
    rows = rows.explode("minute").dropna(subset="minute").astype({"minute": np.int64})
    later = (rows["later"] >= 2 * len(events) / 3).to_numpy()
    if later.all() or not later.any():
        return pd.DataFrame(columns=["window_minutes", "single", "per_hour"])
    lagged, actual = lagged_counts(counts, rows, max(WINDOW_MINUTES)), next_hours(counts, rows)
    hour = local_hour(rows["minute"].to_numpy(), timezone)
    sums = moments(lagged[~later], actual[~later], hour[~later])
    lagged, actual, hour = lagged[later], actual[later], hour[later]

    def good(lags: int) -> dict[str, float]:
        model = Autoregression.solve(sums, lags)
        forecasts = {
            "single": model.predict(lagged[:, :lags]),
            "per_hour": model.predict(lagged[:, :lags], hour),
        }
        return {name: np.mean(abs(each - actual) <= GOOD_ERROR * actual) for name, each in forecasts.items()}

    return pd.DataFrame([{"window_minutes": lags, **good(lags)} for lags in WINDOW_MINUTES])
