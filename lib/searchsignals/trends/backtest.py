"""Scorers compared on past days: tallies that add up over days, and the metrics drawn from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from searchsignals.trends.clock import HOUR, Floats, Integers
from searchsignals.trends.counts import Counts
from searchsignals.trends.detector import contenders, score, top
from searchsignals.trends.scorers import CONTROL, available
from searchsignals.trends.signals import Rules
from searchsignals.trends.training import Forecasters

LONGEST_LIST = 20
CHURN_STEP_MINUTES = 2
# Entries within some hours are far from independent, so intervals resample whole periods.
PERIOD_MINUTES = 6 * HOUR
RESAMPLES = 500
METRICS = ("precision", "recall", "gain_minutes", "delay_minutes", "churn_per_hour")

Listing = tuple[str, bool]
YARDSTICK: Listing = ("baseline", True)


@dataclass(frozen=True)
class Tally:
    """What one scorer's lists did in some minutes. The last axis is the list's length k, from 1.

    By period: its `minutes`, and the `entries`, `hits` and `newcomers`. For each `event` of those
    minutes: the `first` at which it was listed while it lasted, or infinity.
    """

    minutes: Floats
    entries: Floats
    hits: Floats
    newcomers: Floats
    event: Integers
    first: Floats

    def listed(self, events: pd.Index) -> Floats:
        """When each of some events was first listed."""
        return (
            pd.DataFrame(self.first, self.event)
            .groupby(level=0)
            .min()
            .reindex(events, fill_value=np.inf)
            .to_numpy()
        )


def compared(forecasters: Forecasters) -> list[str]:
    """The scorers that some models support, and the control."""
    baseline, *others = available(forecasters)
    return [baseline, CONTROL, *others]


def tally(lists: pd.DataFrame, events: pd.DataFrame, start: int, end: int) -> Tally:
    """Count lists (`minute`, `query`, `rank`) that begin a churn step before `start` against events."""
    before = lists[["minute", "query", "rank"]].assign(minute=lists["minute"] + CHURN_STEP_MINUTES)
    lists = lists[lists["minute"] >= start].merge(
        before, "left", ["minute", "query"], suffixes=("", "_before")
    )
    minute, place = lists["minute"].to_numpy(), lists["rank"].to_numpy() - 1
    period = minute // PERIOD_MINUTES - start // PERIOD_MINUTES
    minutes = np.bincount(np.arange(start, end) // PERIOD_MINUTES - start // PERIOD_MINUTES)

    def from_length(chosen: np.ndarray, places: np.ndarray) -> Floats:
        """By period and k, the chosen entries whose place is within the first k."""
        table = np.zeros((len(minutes), LONGEST_LIST + 1))
        np.add.at(table, (period[chosen], places[chosen]), 1)
        return table.cumsum(axis=1)[:, :LONGEST_LIST]

    pairs = lists.reset_index(names="entry").merge(events.assign(event=np.arange(len(events))), on="query")
    pairs = pairs[(pairs["minute"] >= pairs["onset"]) & (pairs["minute"] < pairs["end"] + HOUR)]
    during = pairs[pairs["minute"] < pairs["end"]]
    first = np.full((len(events), LONGEST_LIST), np.inf)
    np.minimum.at(first, (during["event"], during["rank"] - 1), during["minute"].to_numpy(float))

    # An entry is new to the lists that are long enough to hold it now and too short to have held it before.
    sampled = minute % CHURN_STEP_MINUTES == 0
    place_before = lists["rank_before"].fillna(LONGEST_LIST + 1).to_numpy(int) - 1
    return Tally(
        minutes=minutes[:, None].astype(float),
        entries=from_length(np.ones(len(lists), bool), place),
        hits=from_length(lists.index.isin(pairs["entry"]), place),
        newcomers=from_length(sampled, place) - from_length(sampled, np.maximum(place, place_before)),
        event=events.index.to_numpy(),
        first=np.minimum.accumulate(first, axis=1),
    )


def tally_scorers(
    counts: Counts,
    start: int,
    end: int,
    events: pd.DataFrame,
    scorers: Sequence[str],
    forecasters: Forecasters,
    rules: Rules,
) -> dict[Listing, Tally]:
    """A tally for each scorer's list as published, and for its always-full list."""
    rows = contenders(counts, start - CHURN_STEP_MINUTES, end, rules, always_full=True)
    events = events[(events["onset"] < end) & (events["end"] + HOUR > start)]
    numbered = events.assign(query=counts.queries.get_indexer(events["query"]))
    scored = {name: score(counts, rows, name, forecasters, rules) for name in scorers}
    return {
        (name, full): tally(
            top(scored[name], start - CHURN_STEP_MINUTES, LONGEST_LIST, full), numbered, start, end
        )
        for name, full in product(scorers, (False, True))
    }


def add_up(days: Sequence[dict[Listing, Tally]]) -> dict[Listing, Tally]:
    return {
        listing: Tally(*map(np.concatenate, zip(*(vars(day[listing]).values() for day in days), strict=True)))
        for listing in days[0]
    }


def metrics(tallies: dict[Listing, Tally], judged: pd.DataFrame) -> pd.DataFrame:
    """A row for each `scorer`, `always_full` and `k`: the `METRICS`, with 95% intervals.

    `judged` holds the events that count toward recall, gain and delay. Others only make an entry a hit.
    """
    yardstick = tallies[YARDSTICK].listed(judged.index)

    def rows() -> Iterator[pd.DataFrame]:
        for (scorer, always_full), one in tallies.items():
            first = one.listed(judged.index)
            both = np.isfinite(first) & np.isfinite(yardstick)
            ratios = [
                (one.hits, one.entries),
                (np.isfinite(first), np.ones_like(first)),
                (np.where(both, yardstick, 0) - np.where(both, first, 0), both),
                (np.where(both, first - judged[["onset"]].to_numpy(), 0), both),
                (one.newcomers, one.minutes / HOUR),
            ]
            columns = {"scorer": scorer, "always_full": always_full, "k": np.arange(1, LONGEST_LIST + 1)}
            for name, ratio in zip(METRICS, ratios, strict=True):
                columns |= zip((name, f"{name}_low", f"{name}_high"), _with_interval(*ratio), strict=True)
            yield pd.DataFrame(columns).assign(mean_length=one.entries.sum(axis=0) / one.minutes.sum())

    return pd.concat(rows(), ignore_index=True)


def _with_interval(above: np.ndarray, below: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """The ratio of two sums over rows, and its 95% interval by the Bayesian bootstrap of those rows."""
    weights = np.random.default_rng(0).exponential(size=(RESAMPLES, len(above)))
    with np.errstate(invalid="ignore"):
        low, high = np.quantile(weights @ above / (weights @ below), [0.025, 0.975], axis=0)
        return above.sum(axis=0) / below.sum(axis=0), low, high
