"""The sums that an experiment's analysis needs, on Spark."""

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from searchsignals.errors import UserError
from searchsignals.page.experiment import USERS, Moments, metrics_for

MAX_BUCKETS = 50
MAX_KINDS = 8


def bucketed_searches(sessions: DataFrame, events: DataFrame) -> DataFrame:
    """Every search with a bucket. One that found nothing is in `events` alone, and counts as abandoned."""
    columns = ("search_id", "user_id", "bucket")
    empty = (
        events.where((F.col("action") == "search") & F.col("bucket").isNotNull())
        .where((F.coalesce("offset", F.lit(0)) == 0) & (F.coalesce(F.size("results.id"), F.lit(0)) <= 0))
        .select(*columns)
        .join(sessions.select("search_id"), "search_id", "left_anti")
    )
    with_results = sessions.where(F.col("bucket").isNotNull()).select(
        *columns, "kinds", "clicked", "engaged", "is_bot"
    )
    return with_results.unionByName(empty, allowMissingColumns=True)


def sum_moments(searches: DataFrame) -> Moments:
    """Moments for the commonest kinds. A user with any search marked as a bot's is left out whole."""
    kinds = _common_kinds(searches)
    totals = _user_totals(searches, kinds)
    width = 5 + 2 * len(kinds)
    # Only the products that some metric's variance uses; the first row holds the plain sums.
    cells = {(USERS, column) for column in range(width)}
    for metric in metrics_for(kinds):
        pair = (metric.numerator, metric.denominator)
        cells |= {(i, j) for i in pair for j in pair}
    ordered = sorted(cells)

    pairs = totals.select(F.explode("buckets").alias("a"), "buckets").select(
        "a", F.explode("buckets").alias("b")
    )
    sums = pairs.groupBy(F.col("a.bucket"), F.col("b.bucket")).agg(
        *(F.sum(F.col("a.totals")[i] * F.col("b.totals")[j]) for i, j in ordered)
    )
    products = {}
    for a, b, *values in sums.collect():
        products[a, b] = np.full((width, width), np.nan)
        products[a, b][tuple(zip(*ordered, strict=True))] = values
    return Moments(kinds, products)


def _common_kinds(searches: DataFrame) -> tuple[str, ...]:
    """Also refuses too many buckets, from the same pass."""
    names = F.concat(
        F.array(F.struct(F.lit(True).alias("is_bucket"), F.col("bucket").alias("name"))),
        F.transform(
            F.array_distinct(F.coalesce("kinds", F.array())),
            lambda kind: F.struct(F.lit(False).alias("is_bucket"), kind.alias("name")),
        ),
    )
    counts = searches.select(F.inline(names)).groupBy("is_bucket", "name").count()
    found = counts.orderBy(F.desc("is_bucket"), F.desc("count"), "name").take(MAX_BUCKETS + MAX_KINDS)
    if sum(row.is_bucket for row in found) > MAX_BUCKETS:
        raise UserError(f"the window has more than {MAX_BUCKETS} buckets; narrow it with --start and --end")
    return tuple(row.name for row in found if not row.is_bucket)[:MAX_KINDS]


def _user_totals(searches: DataFrame, kinds: tuple[str, ...]) -> DataFrame:
    """A row for each user, whose `buckets` hold the bucket's name and the user's totals in it."""

    def kinds_where(flags: str) -> Column:
        return F.coalesce(F.filter("kinds", lambda _, place: F.col(flags)[place]), F.array())

    def count(column: str, kind: str | None) -> Column:
        return F.size(column) - (0 if kind is None else F.size(F.array_remove(column, kind)))

    acted = searches.select(
        "user_id",
        # A search with no user is a user of its own.
        F.when(F.col("user_id").isNull(), F.coalesce("search_id", F.uuid())).alias("lone_search"),
        "bucket",
        "is_bot",
        kinds_where("clicked").alias("clicks"),
        kinds_where("engaged").alias("engagements"),
    )
    totals = [
        F.lit(1),
        F.count("*"),
        F.count_if(F.size("clicks") == 0),
        *(F.sum(count(column, kind)) for kind in (None, *kinds) for column in ("clicks", "engagements")),
    ]
    return (
        acted.groupBy("user_id", "lone_search", "bucket")
        .agg(F.array(*totals).cast("array<double>").alias("totals"), F.max("is_bot").alias("is_bot"))
        .groupBy("user_id", "lone_search")
        .agg(F.collect_list(F.struct("bucket", "totals")).alias("buckets"), F.max("is_bot").alias("is_bot"))
        .where(~F.col("is_bot").eqNullSafe(True))
    )
