"""Training spread over Spark. Pages travel as blocks of arrays, and only bounded samples reach the driver."""

import math
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from searchsignals.errors import Skipped
from searchsignals.ranking import logged
from searchsignals.ranking.ensemble import Member, Share
from searchsignals.ranking.examples import FOLDS, Examples
from searchsignals.ranking.pages import Pages, group_size
from searchsignals.ranking.survey import Survey, is_drawn, seconds
from searchsignals.ranking.training import PROPENSITY_IMPRESSIONS, Fits, Recipe, Trained, row_limit, train
from searchsignals.settings.ranker import RankerSettings

_BLOCK_IMPRESSIONS = 400_000
_HOLDOUT_IMPRESSIONS = 400_000


@dataclass(frozen=True)
class Logs:
    """The training period and the held-out one.

    `sample` is the whole training period when that fits on the driver. Otherwise `blocks` holds the whole.
    """

    sample: Pages
    holdout: Pages
    blocks: "RDD[Pages] | None"

    def novelty(self) -> tuple[np.ndarray, np.ndarray]:
        """Which held-out impressions have a result, and which pages a query, that training never saw."""
        results, queries = self.holdout.result, self.holdout.query
        find = partial(_occur, results, queries)
        is_seen = self.blocks.map(find).treeReduce(np.bitwise_or) if self.blocks else find(self.sample)
        is_new = np.unpackbits(is_seen, count=len(results) + len(queries)) == 0
        return is_new[: len(results)], is_new[len(results) :]

    def train(self, survey: Survey, settings: RankerSettings) -> Trained:
        spread = partial(_fit_members, self.blocks) if self.blocks and settings.model == "trees" else None
        return train(self.sample, survey.features, settings, fit_elsewhere=spread)


@contextmanager
def load(
    sessions: DataFrame, searches: DataFrame, survey: Survey, settings: RankerSettings
) -> Iterator[Logs]:
    """Join sessions to the features in their search events, in one pass over each."""
    limit = row_limit(settings, len(survey.features.names))
    impressions = survey.impressions * survey.training_share
    # Where executors train the trees, the driver's sample serves only the click model.
    is_spread = impressions > limit and settings.model == "trees"
    share = min(1, (min(limit, PROPENSITY_IMPRESSIONS) if is_spread else limit) / impressions)
    size = group_size(int(survey.pages * survey.training_share * share))
    rows = _blocks(sessions, searches, survey, settings, size)
    if share == 1:
        yield _logs(_unpickled(rows.toArrow()), None)
        return
    blocks = rows.rdd.map(lambda row: (row.is_later, pickle.loads(row.pages))).persist(StorageLevel.DISK_ONLY)
    try:
        sampled = blocks.map(lambda block: block if block[0] else (False, block[1].sample_groups(share)))
        yield _logs(sampled.collect(), blocks.filter(lambda block: not block[0]).values())
    finally:
        blocks.unpersist()


def _unpickled(rows: pa.Table) -> list[tuple[bool, Pages]]:
    return [
        (is_later.as_py(), pickle.loads(pages.as_buffer()))
        for is_later, pages in zip(*rows.columns, strict=True)
    ]


def _logs(collected: list[tuple[bool, Pages]], blocks: "RDD[Pages] | None") -> Logs:
    early, late = ([pages for is_later, pages in collected if is_later == wanted] for wanted in (False, True))
    collected.clear()
    if not sum(map(len, early)) or not late:
        raise Skipped("too few pages fall on one side of the held-out period's start")
    sample = Pages.join(early)
    early.clear()
    return Logs(sample.in_time_order(), Pages.join(late).in_time_order(), blocks)


def _blocks(
    sessions: DataFrame, searches: DataFrame, survey: Survey, settings: RankerSettings, size: int
) -> DataFrame:
    """Pickled `Pages`. A group of `size` pages is never cut, and no query makes a block large."""
    limit = row_limit(settings, len(survey.features.names))
    held_out = survey.impressions * (1 - survey.training_share)
    is_wanted = ~F.col("is_later") | is_drawn(min(limit, _HOLDOUT_IMPRESSIONS) / held_out)
    earlier = F.row_number().over(Window.partitionBy("query", "is_later").orderBy("time", "search_id")) - 1
    pages = (
        sessions.select(
            "search_id",
            "user_id",
            "query",
            "result_ids",
            "clicked",
            "engagements",
            seconds("timestamp").alias("time"),
        )
        .withColumn("is_later", F.col("time") >= survey.split)
        .where(is_wanted)
        .withColumn("part", F.floor(earlier / size))
    )
    pieces = (
        searches.select("search_id", seconds("timestamp").alias("shown_at"), "results")
        .mapInArrow(partial(logged.pack, features=survey.features), logged.PACKED)
        .groupBy("search_id")
        .agg(F.collect_list(F.struct("shown_at", "ids", "matrix")).alias("pieces"))
    )
    count = math.ceil(survey.impressions / min(_BLOCK_IMPRESSIONS, limit / 8))
    features, label, max_depth = survey.features, survey.label, settings.max_depth

    def to_block(rows: pa.Table) -> pa.Table:
        block = logged.to_pages(rows, features, label, max_depth)
        return pa.table({"is_later": rows["is_later"][:1], "pages": [pickle.dumps(block)]})

    # Spark would judge the pieces by their compressed files, and broadcast far more than it expects.
    return (
        pages.join(pieces.hint("merge"), "search_id", "left")
        .withColumn("block", F.pmod(F.xxhash64("query", "part"), F.lit(count)))
        .groupBy("is_later", "block")
        .applyInArrow(to_block, "is_later boolean, pages binary")
    )


def _occur(results: np.ndarray, queries: np.ndarray, pages: Pages) -> np.ndarray:
    found = (
        pc.is_in(ids, pa.array(among)) for ids, among in ((results, pages.result), (queries, pages.query))
    )
    return np.packbits(np.concatenate(list(found)))


def _fit_members(blocks: "RDD[Pages]", recipe: Recipe) -> Fits:
    """One task for each member."""
    examples = blocks.map(recipe.examples).persist(StorageLevel.DISK_ONLY)
    try:
        total = examples.map(len).sum()
        shares = examples.flatMap(lambda part: [(at, recipe.share(part, at, total)) for at in range(FOLDS)])
        fitted = shares.partitionBy(FOLDS, int).mapPartitionsWithIndex(partial(_fit_member, recipe))
        return Fits(fitted.collect(), total)
    finally:
        examples.unpersist()


def _fit_member(recipe: Recipe, member: int, keyed: Iterable[tuple[int, Share]]) -> list[list[Member]]:
    shares = [share for _, share in keyed]
    training, unseen = (
        Examples.join([getattr(share, part) for share in shares]) for part in ("training", "unseen")
    )
    whole = Share(training, unseen, shares[0].total_rows)
    shares.clear()
    return [recipe.fit(whole, member)]
