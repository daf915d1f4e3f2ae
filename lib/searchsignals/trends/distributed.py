"""Spreading the trend mathematics over Spark, a day to a task.

Spark SQL picks the few queries that are popular enough to matter on a day and gathers their series.
`min_share` bounds their number, so a task's memory does not grow with the logs.
"""

import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from searchsignals.tables.logs import EVENTS, QUERY_COUNTS
from searchsignals.trends.clock import HOUR, Span, window_of
from searchsignals.trends.counts import Counts, Traffic
from searchsignals.trends.signals import Rules, needed_spans
from searchsignals.warehouse import Warehouse

Result = TypeVar("Result")


@dataclass(frozen=True)
class Block:
    """A task's input: the `spans` of the queries that reach `floor` in an hour that ends within `span`."""

    span: Span
    spans: list[Span]
    floor: float


def _minute(column: str) -> Column:
    return F.expr(f"cast(floor(unix_seconds(`{column}`) / 60) as int)")


def _hours(spans: Iterable[Span]) -> list[int]:
    return sorted({hour for start, end in spans for hour in range(start // HOUR, (end - 1) // HOUR + 1)})


@dataclass(frozen=True)
class History:
    """The counts and searches of a warehouse, in minutes since the epoch."""

    spark: SparkSession
    warehouse: Warehouse
    rules: Rules

    def counts(self, spans: Iterable[Span]) -> DataFrame:
        rows = self.warehouse.read(self.spark, QUERY_COUNTS, [window_of(span, HOUR) for span in spans])
        return rows.select("query", _minute("minute").alias("minute"), "users")

    def searches(self, spans: Iterable[Span]) -> DataFrame:
        rows = self.warehouse.read(self.spark, EVENTS, [window_of(span, HOUR) for span in spans])
        first_pages = rows.where("action = 'search' and coalesce(`offset`, 0) = 0")
        return first_pages.select("query", _minute("timestamp").alias("minute"), "user_id", "count")

    def traffic(self, spans: Iterable[Span]) -> tuple[Traffic, int]:
        """The totals by minute that the signals of some spans need, and the number of rows behind them."""
        counts = self.counts([needed for span in spans for needed in needed_spans(*span)])
        totals = counts.groupBy("minute").agg(F.sum("users"), F.count("*")).toArrow()
        minute, users, rows = (column.to_numpy() for column in totals.columns)
        return Traffic.of(minute.astype(np.int64), users), int(rows.sum())

    def signal_blocks(self, spans: Iterable[Span], traffic: Traffic, after: int = 0) -> list[Block]:
        """Blocks that hold what `signals` reads for each span, and `after` more minutes."""
        return [
            Block(
                (start, end),
                [(start, end + after), *needed_spans(start, end, traffic, self.rules.timezone)],
                float(self.rules.floor(traffic.hourly_level(start, end)).min()),
            )
            for start, end in spans
        ]

    def map(
        self,
        blocks: Sequence[Block],
        traffic: Traffic,
        work: Callable[[int, Counts], pa.Table],
        schema: str,
        people: bool = True,
    ) -> DataFrame:
        """The rows of `work(block number, its counts)`, for each block that has a query.

        Unless `people`, the events are not read and each search is taken for a new person.
        """

        def on_block(rows: pa.Table) -> pa.Table:
            frame = rows.drop_columns("block").to_pandas(strings_to_categorical=True)
            return work(rows["block"][0].as_py(), Counts.of(frame, traffic))

        tasks = min(len(blocks), 4 * self.spark.sparkContext.defaultParallelism)
        rows = self._series(blocks, people).repartitionById(tasks, F.col("block"))
        return rows.groupBy("block").applyInArrow(on_block, schema)

    def collect(
        self,
        blocks: Sequence[Block],
        traffic: Traffic,
        work: Callable[[int, Counts], Result],
        people: bool = True,
    ) -> list[Result]:
        """`work(block number, its counts)` for every block, which must be a summary of bounded size."""

        def pickled(block: int, counts: Counts) -> pa.Table:
            return pa.table({"block": [block], "result": [pickle.dumps(work(block, counts))]})

        rows = self.map(blocks, traffic, pickled, "block bigint, result binary", people).collect()
        done = {block: pickle.loads(result) for block, result in rows}
        nothing = Counts.of(pd.DataFrame(columns=["query", "minute", "users"]), traffic)
        return [done[block] if block in done else work(block, nothing) for block in range(len(blocks))]

    def within(
        self, read: Callable[[list[Span]], DataFrame], events: pd.DataFrame, margin_minutes: int
    ) -> DataFrame:
        """The rows of each event's query while it lasts and a margin more, with its index as `event`."""
        start, end = events["onset"] - margin_minutes, events["end"] + margin_minutes
        spans = pa.table(
            [events.index, pa.array(events["query"], pa.string()), start, end],
            ["event", "query", "first", "last"],
        )
        rows = read(list(zip(start, end, strict=True))).join(
            F.broadcast(self.spark.createDataFrame(spans)), "query"
        )
        return rows.where("minute >= first and minute < last")

    def _series(self, blocks: Sequence[Block], people: bool) -> DataFrame:
        hour = F.expr(f"cast(floor(minute / {HOUR}) as int)").alias("hour")

        def by_block(read: Callable[[list[Span]], DataFrame], spans: list[list[Span]]) -> DataFrame:
            """Each row once for every block that needs its hour."""
            needs = pd.DataFrame(
                [(n, each, blocks[n].floor) for n, needed in enumerate(spans) for each in _hours(needed)],
                columns=["block", "hour", "floor"],
            )
            needed = self.spark.createDataFrame(
                pa.Table.from_pandas(needs), "block int, hour int, floor double"
            )
            rows = read([span for each in spans for span in each])
            # One number aggregates and joins faster than a text. A collision only lets one more query in.
            key = F.xxhash64("block", "query")
            return rows.select("*", hour).join(F.broadcast(needed), "hour").withColumn("key", key)

        own = [[(block.span[0] - HOUR, block.span[1])] for block in blocks]
        # Any 60 minutes lie within two clock hours, so one of those holds half of their count.
        hourly = by_block(self.counts, own).groupBy("key", "hour", "floor").agg(F.sum("users").alias("users"))
        popular = F.broadcast(hourly.where("users >= floor / 2").select("key").distinct())
        series = by_block(self.counts, [block.spans for block in blocks]).join(popular, "key", "semi")
        series = series.select("block", "query", "minute", "users")
        if not people:
            return series
        arrivals = _arrivals(by_block(self.searches, own).join(popular, "key", "semi"))
        return series.withColumn("arrivals", F.lit(0)).unionByName(arrivals.withColumn("users", F.lit(0)))


def _arrivals(searches: DataFrame) -> DataFrame:
    """The changes by minute in the number of different people who searched a query in the trailing hour.

    A search keeps its user in that hour for 60 minutes, but adds only those that the user's previous search
    does not cover. This gives what `privacy.shareable` would for every minute, without counting each anew.
    """
    keys = ("block", "query")
    named = F.col("user_id").isNotNull()
    # Searches with no user need no order. Their minute is in the key so that no group of them is large.
    person = "block, query, user_id, if(user_id is null, minute, 0)"
    previous = F.expr(f"lag(minute) over (partition by {person} order by minute)")
    stays = searches.select(
        *keys,
        F.greatest("minute", F.when(named, previous + HOUR)).alias("first"),
        (F.col("minute") + HOUR).alias("last"),
        F.when(named, 1).otherwise(F.col("count")).alias("people"),
    )
    changes = stays.selectExpr(*keys, "stack(2, first, people, last, -people) as (minute, change)")
    return changes.groupBy(*keys, "minute").agg(F.sum("change").alias("arrivals"))
