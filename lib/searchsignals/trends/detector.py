"""One detector for all scorers: from counts to a ranked list for each minute.

A list depends on a bounded stretch of earlier counts and on no earlier list, so it is the same however
the minutes are cut into runs.
"""

import numpy as np
import pandas as pd

from searchsignals.trends.clock import HOUR, Floats, Integers
from searchsignals.trends.counts import Counts
from searchsignals.trends.scorers import FRESH_MINUTES, HOLD_MINUTES, SCORERS, serving
from searchsignals.trends.signals import SMOOTHING, TEN, Rules, signals
from searchsignals.trends.training import Forecasters

LIST_LENGTH = 10
# How long before its first minute a run looks for surges, to tell the fresh ones.
WARM_UP_MINUTES = HOUR + FRESH_MINUTES + HOLD_MINUTES
# An always-full list is drawn from the surging queries and this many others.
SHORTLIST = 60


def ranks(minute: Integers, score: Floats) -> Integers:
    """Each row's place within its minute, from 1 for the highest score. Ties keep their order."""
    order = np.lexsort((-score, minute))
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(1, len(order) + 1) - np.searchsorted(minute[order], minute[order])
    return place


def contenders(counts: Counts, start: int, end: int, rules: Rules, always_full: bool = False) -> pd.DataFrame:
    """The rows of `signals` that could be listed in [start, end), after a few that scorers look back on.

    They gain `calm_minutes` since the query last surged, and `surge_minutes` since that surge began.
    """
    rows = signals(counts, start - WARM_UP_MINUTES, end, rules)
    surged = rows["minute"].where(rows["surging"])
    last = surged.groupby(rows["query"]).ffill()
    began = surged.mask(surged - last.groupby(rows["query"]).shift() <= HOUR)
    rows["calm_minutes"] = rows["minute"] - last
    rows["surge_minutes"] = rows["minute"] - began.groupby(rows["query"]).ffill()
    wanted = rows["calm_minutes"] <= HOLD_MINUTES
    if always_full:
        added = SMOOTHING * rows["scale"]
        for rate in (rows["hour"], rows["ten"] * HOUR / TEN):
            surprise = (rate + added) / (rows["same_hour"] + added)
            wanted |= ranks(rows["minute"].to_numpy(), surprise.to_numpy()) <= SHORTLIST
    return rows[wanted & (rows["minute"] >= start - HOLD_MINUTES)]


def score(
    counts: Counts, rows: pd.DataFrame, scorer: str, forecasters: Forecasters, rules: Rules
) -> pd.DataFrame:
    """Score some `contenders`. If `scorer` has no model, the best that has one serves, and is named."""
    name = serving(scorer, forecasters)
    scores = SCORERS[name](counts, rows, forecasters, rules.timezone)
    return rows[["minute", "query", "people"]].assign(**vars(scores), scorer=name)


def top(
    scored: pd.DataFrame, start: int, length: int = LIST_LENGTH, always_full: bool = False
) -> pd.DataFrame:
    """The best rows of each minute from `start`, with their `rank`."""
    rows = scored[(scored["minute"] >= start) & (scored["trending"] | always_full)]
    rows = rows.assign(rank=ranks(rows["minute"].to_numpy(), rows["score"].to_numpy()))
    return rows[rows["rank"] <= length].sort_values(["minute", "rank"], ignore_index=True)


def detect(
    counts: Counts, start: int, end: int, scorer: str, forecasters: Forecasters, rules: Rules
) -> pd.DataFrame:
    """The lists of [start, end): `minute`, `rank`, `query` (its text), and the rest of `trends`."""
    lists = top(score(counts, contenders(counts, start, end, rules), scorer, forecasters, rules), start)
    return lists.assign(query=counts.queries[lists["query"]])
