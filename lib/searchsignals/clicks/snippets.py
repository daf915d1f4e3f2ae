"""Results whose snippet and content disagree."""

import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from searchsignals.privacy import shareable

_LISTED = 25
_CANDIDATES = 500  # of each kind, before the rare queries are taken out
_MIN_CLICKS = 5


def mismatched(judgments: DataFrame, sessions: DataFrame, min_users: int) -> dict[str, pd.DataFrame]:
    """The clearest `poor` snippets (relevant but unappealing) and `misleading` ones (the reverse).

    Appeal and relevance must each be a standard deviation or more from the average result's, in opposite
    directions. `certainty` is the smaller of those two distances. Rare queries are left out.
    """
    averages = judgments.agg(
        F.avg("appeal").alias("usual_appeal"), F.avg("relevance").alias("usual_relevance")
    )
    appealing, relevant = (
        (F.col(name) - F.col(f"usual_{name}")) / F.greatest(f"{name}_sd", F.lit(1e-9))
        for name in ("appeal", "relevance")
    )
    clearest = Window.partitionBy("snippet").orderBy(F.desc("certainty"), "query", "result_id")
    candidates = (
        judgments.where(F.col("clicks") >= _MIN_CLICKS)
        .crossJoin(averages)
        .withColumn("snippet", F.when(appealing < 0, "poor").otherwise("misleading"))
        .withColumn("certainty", F.least(F.abs(appealing), F.abs(relevant)))
        .where((appealing * relevant < 0) & (F.col("certainty") >= 1))
        .withColumn("place", F.row_number().over(clearest))
        .where(F.col("place") <= _CANDIDATES)
        .select(*judgments.columns, "certainty", "snippet", "place")
        .toArrow()
        .to_pandas()
    )
    if len(candidates):
        searches = sessions.where(F.col("query").isin(list(set(candidates["query"]))))
        allowed = [row["query"] for row in shareable(searches, min_users).collect()]
        candidates = candidates[candidates["query"].isin(allowed)].sort_values("place")
    return {
        kind: candidates[candidates["snippet"] == kind].head(_LISTED).drop(columns=["snippet", "place"])
        for kind in ("poor", "misleading")
    }
