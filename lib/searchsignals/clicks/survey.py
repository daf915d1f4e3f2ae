"""One look at a log before it is shuffled: its size, its latest pages and its huge queries."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from searchsignals.errors import Skipped
from searchsignals.settings.clicks import ClickSettings

# A query at the cap is recognised from a sample that holds about this many of its impressions.
_SAMPLED_IMPRESSIONS = 20_000


@dataclass(frozen=True)
class Survey:
    """The size of the log, and the second (since 1970) from which pages are held out, if any are."""

    pages: int
    impressions: int
    held_out_from: int | None


def surveyed(sessions: DataFrame, settings: ClickSettings) -> tuple[Survey, DataFrame]:
    """The survey, and the pages to fit.

    A query is never split between tasks, so the pages of a huge one are sampled by a stable hash.
    """
    cap = settings.max_query_impressions
    draw, rate = F.pmod(F.xxhash64("search_id"), 1 << 30) / (1 << 30), min(_SAMPLED_IMPRESSIONS / cap, 1)
    minute = F.floor(F.unix_seconds("timestamp") / 60)
    counts = (
        sessions.groupBy(minute.alias("minute"), F.when(draw < rate, F.col("query")).alias("query"))
        .agg(
            F.count("*").alias("pages"),
            F.sum(F.size("clicked")).alias("impressions"),
            F.count_if(F.array_contains("clicked", True)).alias("clicked"),
        )
        # Spark does not merge the small partitions of a cached shuffle by itself.
        .coalesce(sessions.sparkSession.sparkContext.defaultParallelism)
        .persist()
    )
    try:
        survey = _totals(counts, settings.held_out_share)
        if survey.impressions <= cap:
            return survey, sessions
        sampled = counts.dropna(subset="query").groupBy("query").agg(F.sum("impressions").alias("sampled"))
        huge = sampled.where(F.col("sampled") > cap * rate).toArrow()
    finally:
        counts.unpersist()
    if not len(huge):
        return survey, sessions
    joined = sessions.join(F.broadcast(sessions.sparkSession.createDataFrame(huge)), "query", "left")
    return survey, joined.where(F.col("sampled").isNull() | (draw * F.col("sampled") < cap * rate))


def _totals(counts: DataFrame, held_out_share: float) -> Survey:
    """Exact, unlike a quantile sketch, whose answer depends on how the rows are partitioned."""
    sums = [F.sum(name).alias(name) for name in ("pages", "impressions", "clicked")]
    in_order = Window.orderBy("minute")
    earlier = F.sum("pages").over(in_order.rowsBetween(Window.unboundedPreceding, -1))
    total = F.sum("pages").over(in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing))
    miss = F.abs(1 - earlier / total - held_out_share)
    [(pages, impressions, clicked, minute)] = (
        counts.groupBy("minute")
        .agg(*sums)
        .withColumn("cut", F.when(earlier > 0, F.struct(miss, "minute")))
        .agg(*sums, F.min("cut")["minute"])
        .collect()
    )
    if not impressions:
        raise Skipped("the window has no page of results that a person saw")
    if not clicked:
        raise Skipped(f"none of the window's {pages:,} pages has a click")
    return Survey(pages, impressions, minute * 60 if held_out_share and minute is not None else None)
