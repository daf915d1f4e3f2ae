"""What a window of logs offers a ranker, from a few small Spark aggregates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from searchsignals.errors import Skipped
from searchsignals.ranking.features import Features
from searchsignals.ranking.labels import CLICK, Label, choose_label
from searchsignals.settings.ranker import RankerSettings

MIN_PAGES = 100
MAX_FEATURES = 1_000
_MAX_CATEGORIES = 12
_TIMES_SAMPLED = 20_000
_SEARCHES_SAMPLED = 3_000
_DERIVED_PREFIXES = ("result_age_minutes", "result_height", "result_kind_", "result_media_")


@dataclass(frozen=True)
class Survey:
    """Times are epoch seconds. Pages before `split` are trained on, and the rest are held out.

    `left_out` says why a logged feature is not used, where no setting asked for that.
    """

    pages: int
    impressions: int
    first: float
    split: float
    last: float
    training_share: float
    label: Label
    features: Features
    left_out: dict[str, str]


def seconds(name: str) -> Column:
    return F.unix_micros(name) / 1e6


def is_drawn(share: float) -> Column:
    """A stable sample of searches."""
    return F.pmod(F.xxhash64("search_id"), F.lit(2**30)) < share * 2**30


def survey(sessions: DataFrame, searches: DataFrame, settings: RankerSettings, timezone: str) -> Survey:
    """Raises Skipped when the logs cannot support a ranker."""
    clicked = F.slice("clicked", 1, settings.max_depth)
    [(pages, impressions, clicks, first, last)] = sessions.agg(
        F.count("*"),
        F.sum(F.size(clicked)),
        F.sum(F.size(F.array_remove(clicked, False))),
        F.min(seconds("timestamp")),
        F.max(seconds("timestamp")),
    ).collect()
    if pages < MIN_PAGES:
        raise Skipped(
            f"a ranker needs {MIN_PAGES} pages of results, and click_sessions has {pages} in the window"
        )
    features, left_out = _features(searches.where(is_drawn(_SEARCHES_SAMPLED / pages)), settings, timezone)

    actions = (
        sessions.select(F.inline("engagements"))
        .where(F.col("position") <= settings.max_depth)
        .groupBy("action")
        .agg(
            F.count("*"),
            F.count_if((F.col("seconds") >= 0) & (F.col("seconds") < settings.min_engagement_seconds)),
        )
        .collect()
    )
    counts = {CLICK: clicks} | {action: count for action, count, _ in actions}
    label = choose_label(settings, counts, quick=sum(quick for _, _, quick in actions))

    sampled = sessions.where(is_drawn(_TIMES_SAMPLED / pages)).select(seconds("timestamp"))
    times = np.array([time for (time,) in sampled.collect()])
    if times.min() == times.max():
        raise Skipped("all pages were shown at one time, so there is no later period to evaluate a ranker on")
    split = max(
        np.quantile(times, 1 - settings.holdout_share, method="higher"), times[times > times.min()].min()
    )
    training_share = float(np.mean(times < split))
    return Survey(pages, impressions, first, float(split), last, training_share, label, features, left_out)


def _features(
    searches: DataFrame, settings: RankerSettings, timezone: str
) -> tuple[Features, dict[str, str]]:
    results = searches.select("offset", F.posexplode("results").alias("rank", "result"))
    rank = F.col("rank") + F.coalesce("offset", F.lit(0))
    numbers = (
        results.select(rank.alias("rank"), F.explode("result.features").alias("name", "value"))
        .where(F.col("value").isNotNull() & ~F.isnan("value"))
        .groupBy("name")
        .agg(
            F.count("*").alias("count"),
            F.greatest(*(F.count_if(F.col("value") == F.col("rank") + first) for first in (0, 1))).alias(
                "equal"
            ),
            F.max("rank").alias("deepest"),
        )
        .orderBy(F.desc("count"), "name")
        .limit(2 * MAX_FEATURES)
        .collect()
    )
    logged: list[str] = []
    left_out = {}
    for name, count, equal, deepest in (row for row in numbers if row.name not in settings.ignore_features):
        if name.lower() == "position" or (deepest >= 2 and equal >= 0.999 * count):
            left_out[name] = "it is the position"
        elif name.startswith(_DERIVED_PREFIXES):
            left_out[name] = "a derived feature has its name"
        elif len(logged) == MAX_FEATURES:
            left_out[name] = f"only the {MAX_FEATURES} most common are used"
        else:
            logged.append(name)

    looks = (
        results.groupBy(
            F.coalesce("result.kind", F.lit("post")).alias("kind"), F.col("result.media").alias("media")
        )
        .agg(
            F.count("*").alias("count"),
            F.count("result.created_at"),
            F.min("result.height"),
            F.max("result.height"),
        )
        .orderBy(F.desc("count"), "kind", "media")
        .limit(1_000)
        .collect()
    )
    heights = {height or 1 for row in looks for height in row[4:]}
    if not logged and len(looks) < 2 and len(heights) < 2 and not any(row[3] for row in looks):
        raise Skipped(
            "the logged results have no features to rank by; log numbers under `features`, or `created_at`"
        )
    kinds = _commonest([row.kind for row in looks if row.kind != "post"])
    return Features(
        tuple(sorted(logged)), kinds, _commonest([row.media for row in looks]), timezone
    ), left_out


def _commonest(values: Sequence[str | None]) -> tuple[str, ...]:
    return tuple(sorted(list(dict.fromkeys(filter(None, values)))[:_MAX_CATEGORIES]))
