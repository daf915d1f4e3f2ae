"""What one day of history teaches the forecasters, and a fit on several such days."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from searchsignals.trends import boosted
from searchsignals.trends.autoregression import Autoregression, lagged_counts, moments
from searchsignals.trends.clock import DAY, HOUR, Floats, local_hour
from searchsignals.trends.counts import Counts
from searchsignals.trends.signals import TREND_RATIO, Rules, signals, trailing_sums

TREND_SEARCHES = 50
EXAMPLES_A_DAY = 3000
# With fewer trends than these to learn from, a forecaster is worse than none.
MIN_TRENDS_AUTOREGRESSION = 3
MIN_TRENDS_TREES = 8


@dataclass(frozen=True)
class Lesson:
    """A day's number of trends, their autoregression moments, and a bounded sample of tree examples."""

    trends: int
    moments: Floats
    inputs: Floats
    targets: Floats


@dataclass(frozen=True)
class Forecasters:
    """The models that the history could support."""

    autoregression: Autoregression | None = None
    trees: boosted.Trees | None = None


def lesson_span(midnight: int) -> tuple[int, int]:
    """The day of minutes whose next hour is over by `midnight`."""
    return midnight - DAY - HOUR + 1, midnight - HOUR + 1


def next_hours(counts: Counts, rows: pd.DataFrame) -> Floats:
    return -trailing_sums(counts, rows, np.array([-HOUR]))[:, 0]


def trend_rows(rows: pd.DataFrame) -> np.ndarray:
    """Marks all rows of the queries that at some minute stand well above their usual level."""
    high = (rows["people"] >= TREND_SEARCHES * rows["scale"]) & (
        rows["hour"] >= TREND_RATIO * rows["same_hour"]
    )
    return rows["query"].isin(rows["query"][high & rows["surging"]]).to_numpy()


def lesson(counts: Counts, midnight: int, rules: Rules) -> Lesson:
    """Learn from the day before `midnight`, reading no count from then on."""
    start, end = lesson_span(midnight)
    rows = signals(counts, start, end, rules)
    alive = counts.traffic.observed(start - HOUR, midnight).before(0, rows["minute"].to_numpy() + HOUR, 90)
    rows = rows[alive == 90]

    trends = rows[trend_rows(rows)]
    hour = local_hour(trends["minute"].to_numpy(), rules.timezone)
    sums = moments(lagged_counts(counts, trends), next_hours(counts, trends), hour)

    # The trees see what they will be asked about: surges, false starts among them. The first minutes of
    # a surge are few and decide how early it is listed, so they are drawn first.
    rows = rows.assign(age=rows.groupby("query")["surging"].cumsum())
    rows = rows[rows["age"] > 0]
    weight = np.where(rows["surging"], 1 + 10 * (rows["age"] <= 30), 0.3)
    luck = np.random.default_rng(abs(midnight)).exponential(size=len(rows)) / weight
    sample = rows.iloc[np.sort(np.argsort(luck)[:EXAMPLES_A_DAY])]
    inputs = boosted.features(counts, sample, rules.timezone)
    return Lesson(trends["query"].nunique(), sums, inputs, boosted.target(sample, next_hours(counts, sample)))


def fit(lessons: Sequence[Lesson]) -> Forecasters:
    trends = sum(each.trends for each in lessons)
    if trends < MIN_TRENDS_AUTOREGRESSION:
        return Forecasters()
    autoregression = Autoregression.solve(np.sum([each.moments for each in lessons], axis=0))
    if trends < MIN_TRENDS_TREES:
        return Forecasters(autoregression)
    inputs = np.concatenate([each.inputs for each in lessons])
    targets = np.concatenate([each.targets for each in lessons])
    return Forecasters(autoregression, boosted.Trees.fit(inputs, targets))
