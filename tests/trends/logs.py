"""Small logs with planted behaviour, as counts in memory or as a warehouse."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from searchsignals.simulate.traffic import Mix, traffic
from searchsignals.tables.logs import EVENTS, QUERY_COUNTS
from searchsignals.trends.clock import DAY, minute_of, split_days, time_of, times_of, window_of
from searchsignals.trends.counts import Counts
from searchsignals.trends.detector import detect
from searchsignals.trends.signals import Rules
from searchsignals.trends.training import Forecasters
from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.layout import arrow_schema

START = minute_of(datetime(2026, 3, 2, tzinfo=UTC))
RULES = Rules()


def at(day, hour=0, minute=0):
    return START + day * DAY + hour * 60 + minute


def iso_at(*when):
    return time_of(at(*when)).isoformat()


def steady(end, per_minute=100, queries=40, seed=0, start=START):
    """Poisson counts with Zipf's shares."""
    share = 1 / np.arange(1, queries + 1)
    drawn = np.random.default_rng(seed).poisson(per_minute * share / share.sum(), (end - start, queries))
    minute, query = np.nonzero(drawn)
    names = np.array([f"everyday {number}" for number in range(queries)], object)
    return pd.DataFrame({"query": names[query], "minute": start + minute, "users": drawn[minute, query]})


def burst(query, start, minutes, per_minute):
    return pd.DataFrame({"query": query, "minute": np.arange(start, start + minutes), "users": per_minute})


def simulated(days, per_minute, seed, mix=None):
    """A row for each search, and the planted bursts."""
    drawn = traffic(np.random.default_rng(seed), time_of(START), days, per_minute, mix or Mix(vocabulary=300))
    query, minute = np.array(drawn.texts, object)[drawn.query], drawn.timestamp_ms // 60_000
    return pd.DataFrame(
        {"query": query, "minute": minute, "users": 1, "user_id": drawn.user.astype(str)}
    ), drawn.bursts


def counts_of(*parts):
    return Counts.of(pd.concat(parts))


def lists(counts, start, end, scorer="baseline", forecasters=None, rules=RULES):
    days = split_days(start, end)
    return pd.concat(
        [detect(counts, *day, scorer, forecasters or Forecasters(), rules) for day in days], ignore_index=True
    )


def store(folder, *parts):
    """Add to `events` and `query_counts`. A row with a `user_id` is one search; others stand for `users`."""
    rows = pd.concat(parts, ignore_index=True).reindex(columns=["query", "minute", "users", "user_id"])
    hours = [window_of((60 * hour, 60 * hour + 60)) for hour in set(rows["minute"] // 60)]
    rows = rows.assign(minute=times_of(rows["minute"]), user_id=rows["user_id"].astype("string"))
    events = rows.rename(columns={"minute": "timestamp", "users": "count"}).assign(action="search", offset=0)
    repeat = rows["user_id"].notna() & rows.duplicated(["minute", "query", "user_id"])
    counts = rows.assign(searches=rows["users"], users=rows["users"].mask(repeat, 0))
    counts = counts.groupby(["minute", "query"], as_index=False)[["searches", "users"]].sum()
    warehouse = Warehouse(folder)
    with warehouse.commit() as commit:
        for table, frame in ((EVENTS, events), (QUERY_COUNTS, counts)):
            columns = [
                pa.array(frame[field.name], field.type)
                if field.name in frame
                else pa.nulls(len(frame), field.type)
                for field in arrow_schema(table)
            ]
            added = pa.table(columns, arrow_schema(table))
            commit.replace(table, pa.concat_tables([warehouse.read_arrow(table, hours), added]), hours)
    return warehouse
