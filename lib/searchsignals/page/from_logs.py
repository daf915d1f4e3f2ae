"""What the page learns from the logs, on Spark. Only text that passes the privacy filter comes out."""

from collections import defaultdict
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from searchsignals.page.intents import Intents, estimate
from searchsignals.privacy import shareable

MAX_INTENTS = 100_000
_DEEPEST_POSITION = 100
_POOLED_IMPRESSIONS = 50
_SAMPLED_SEARCHES = 500
_SAMPLE_QUERIES, _SAMPLE_CANDIDATES = 5, 40


def infer_intents(sessions: DataFrame, min_users: int) -> Intents:
    """Each query's clicks on accounts, against those that the accounts' positions would lead one to expect.

    Allowing for position matters here: a gallery that was moved down would otherwise never climb back.
    """
    shown = sessions.select(
        "query", F.posexplode(F.slice(F.arrays_zip("kinds", "clicked"), 1, _DEEPEST_POSITION))
    ).select(
        "query",
        "pos",
        F.col("col.kinds").eqNullSafe("account").alias("is_account"),
        F.col("col.clicked").cast("int").alias("click"),
    )
    totals = shown.groupBy("pos", "is_account").agg(F.count("*"), F.sum("click")).collect()
    impressions, clicks = np.zeros((2, 2, _DEEPEST_POSITION))
    for position, is_account, count, clicked in totals:
        impressions[int(is_account), position], clicks[int(is_account), position] = count, clicked
    if not clicks[1].any():
        return Intents()
    # Other kinds measure a position's worth. Accounts would skew it, since rankers lift them where they are
    # wanted, so they only stand in where little else was shown.
    pooled = clicks.sum(axis=0) / np.maximum(impressions.sum(axis=0), 1)
    by_position = (clicks[0] + _POOLED_IMPRESSIONS * pooled) / (impressions[0] + _POOLED_IMPRESSIONS)
    account_rate = by_position * clicks[1].sum() / (by_position @ impressions[1])

    expected = F.sum(F.lit(account_rate.tolist())[F.col("pos")])
    queries = (
        shown.where("is_account")
        .groupBy("query")
        .agg(F.sum("click").alias("clicks"), F.round(expected, 6).alias("expected"))
        .join(shareable(sessions, min_users), "query", "left_semi")
        .orderBy(F.desc("expected"), "query")
        .limit(MAX_INTENTS)
        .toArrow()
    )
    intent = estimate(queries["clicks"].to_numpy(), queries["expected"].to_numpy())
    return Intents(dict(zip(queries["query"].to_pylist(), intent.round(3).tolist(), strict=True)))


def sample_requests(events: DataFrame, sessions: DataFrame, min_users: int) -> list[dict[str, Any]]:
    """Requests for the commonest of the latest queries. Candidates are what their last searches showed."""
    latest = (
        events.where((F.col("action") == "search") & (F.size("results") > 0))
        .select("query", "timestamp", "search_id", "results")
        .join(shareable(sessions, min_users), "query", "left_semi")
        .orderBy(F.desc("timestamp"), "search_id")
        .limit(_SAMPLED_SEARCHES)
        .toArrow()
    )
    rows = defaultdict(list)
    for row, query in enumerate(latest["query"].to_pylist()):
        rows[query].append(row)
    requests = []
    for query in sorted(rows, key=lambda query: -len(rows[query]))[:_SAMPLE_QUERIES]:
        searches = latest.take(rows[query]).to_pylist(maps_as_pydicts="lossy")
        candidates: dict[str, Any] = {}
        for search in searches:
            for result in search["results"]:
                candidates.setdefault(result["id"], result)
        pool = list(candidates.values())[:_SAMPLE_CANDIDATES]
        requests.append({"query": query, "timestamp": searches[0]["timestamp"], "candidates": pool})
    return requests
