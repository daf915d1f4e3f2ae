"""The scorers. Each turns signals into a forecast, a score, and a verdict on whether to list the query."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from searchsignals.trends.autoregression import lagged_counts
from searchsignals.trends.clock import HOUR, Floats, local_hour
from searchsignals.trends.counts import Counts
from searchsignals.trends.events import EVENT_SEARCHES
from searchsignals.trends.signals import SMOOTHING, TEN
from searchsignals.trends.training import Forecasters

CONTROL = "baseline_10"
# `boosted` keeps a score for this long, less a little each minute, so that near ties do not flicker.
HOLD_MINUTES = 5
HOLD_DECAY = 0.02
# A surge is fresh for its first minutes, if none came in the hour before.
FRESH_MINUTES = 3
FRESH_BONUS = 2.0
WIDE_SMOOTHING = 50
MIN_BOOSTED_SCORE = 0.6
# A query that is too small for an event stays only while it is forecast to pass its record by this factor.
GROWTH = 1.2


@dataclass(frozen=True)
class Scores:
    predicted_count: Floats
    score: Floats
    trending: np.ndarray


def available(forecasters: Forecasters) -> list[str]:
    """The scorers that these models support, the best last."""
    regressions = ["ar", "hourly_ar"] if forecasters.autoregression else []
    return ["baseline", *regressions, *(["boosted"] if forecasters.trees else [])]


def serving(wanted: str, forecasters: Forecasters) -> str:
    """The wanted scorer, or else the best that the models support."""
    names = available(forecasters)
    return wanted if wanted in names or wanted == CONTROL else names[-1]


def _log_ratio(rows: pd.DataFrame, count: Floats, usual: pd.Series, smoothing: float) -> Floats:
    """log P(q | now) - log P(q | then), for smoothed shares. Repeats by the same people are discounted."""
    added = smoothing * rows["scale"]
    return np.log((count * rows["people"] / rows["hour"] + added) / (usual + added)).to_numpy()


def _language_model(rows: pd.DataFrame, predicted: Floats) -> Scores:
    score = _log_ratio(rows, predicted, rows["same_hour"], SMOOTHING)
    return Scores(predicted, score, rows["surging"].to_numpy() & (score > 0))


def _baseline(counts: Counts, rows: pd.DataFrame, forecasters: Forecasters, timezone: str) -> Scores:
    return _language_model(rows, rows["hour"].to_numpy())


def _control(counts: Counts, rows: pd.DataFrame, forecasters: Forecasters, timezone: str) -> Scores:
    ten = rows["ten"].to_numpy()
    score = _log_ratio(rows, ten, rows["same_ten"], SMOOTHING)
    return Scores(ten * HOUR / TEN, score, rows["surging"].to_numpy() & (score > 0))


def _ar(counts: Counts, rows: pd.DataFrame, forecasters: Forecasters, timezone: str) -> Scores:
    assert forecasters.autoregression
    return _language_model(rows, forecasters.autoregression.predict(lagged_counts(counts, rows)))


def _hourly_ar(counts: Counts, rows: pd.DataFrame, forecasters: Forecasters, timezone: str) -> Scores:
    assert forecasters.autoregression
    hour = local_hour(rows["minute"].to_numpy(), timezone)
    return _language_model(rows, forecasters.autoregression.predict(lagged_counts(counts, rows), hour))


def _boosted(counts: Counts, rows: pd.DataFrame, forecasters: Forecasters, timezone: str) -> Scores:
    assert forecasters.trees
    predicted = forecasters.trees.forecast(counts, rows, timezone)
    # With the trailing day in the reference, a story that has run for hours gives way to a new one.
    usual = np.maximum(rows["wide_hour"], rows["earlier_hour"] / 2)
    size = _held(rows, _log_ratio(rows, predicted, usual, WIDE_SMOOTHING))
    # A query that is only starting is small, and would wait behind the large ones of a crowded list.
    rising = np.maximum(_log_ratio(rows, predicted, rows["day_peak"], SMOOTHING / 2) - 0.25, 0) / 2
    fresh = (rows["surge_minutes"] < FRESH_MINUTES).to_numpy() & (size > 0)
    score = size + rising + FRESH_BONUS * fresh
    return Scores(predicted, score, (score >= MIN_BOOSTED_SCORE) & _worth_a_place(rows, predicted, fresh))


def _worth_a_place(rows: pd.DataFrame, predicted: Floats, fresh: np.ndarray) -> np.ndarray:
    """Every surge is shown when it begins. It stays while it is large, or on its way there."""
    hour, peak, event = rows["hour"], rows["day_peak"], EVENT_SEARCHES * rows["scale"]
    large = np.maximum(predicted, peak) >= event
    growing = (hour >= np.maximum(peak, event / 10)) & (predicted >= GROWTH * peak)
    alive = (rows["calm_minutes"] <= HOLD_MINUTES) & (hour >= peak / 5)
    return (alive & (fresh | large | growing)).to_numpy()


def _held(rows: pd.DataFrame, score: Floats) -> Floats:
    query, minute = rows["query"].to_numpy(), rows["minute"].to_numpy()
    held, while_surging = score.copy(), np.where(rows["surging"], score, -np.inf)
    for back in range(1, HOLD_MINUTES + 1):
        age = minute[back:] - minute[:-back]
        recent = (query[back:] == query[:-back]) & (age <= HOLD_MINUTES)
        earlier = np.where(recent, while_surging[:-back] - HOLD_DECAY * age, -np.inf)
        held[back:] = np.maximum(held[back:], earlier)
    return held


SCORERS: dict[str, Callable[[Counts, pd.DataFrame, Forecasters, str], Scores]] = {
    "baseline": _baseline,
    CONTROL: _control,
    "ar": _ar,
    "hourly_ar": _hourly_ar,
    "boosted": _boosted,
}
