"""The one filter for query text that leaves the warehouse's raw tables."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def shareable(searches: DataFrame, min_users: int, by: tuple[str, ...] = ()) -> DataFrame:
    """The queries that at least `min_users` different users searched, with that number as `users`.

    `searches` has `query` and `user_id`, and may have `count` for rows that stand for several searches.
    A search with no user counts as a user of its own. Users are counted apart for each value of `by`.
    """
    weight = F.col("count") if "count" in searches.columns else F.lit(1)
    users = F.count_distinct("user_id") + F.sum(F.when(F.col("user_id").isNull(), weight).otherwise(0))
    return searches.groupBy("query", *by).agg(users.alias("users")).where(F.col("users") >= min_users)
