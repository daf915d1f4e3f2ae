"""`query_counts`: searches and users for each minute and query."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.errors import Skipped
from searchsignals.logs import times
from searchsignals.logs.arrays import groups, micros
from searchsignals.logs.blocks import Disk, Slices, pack, shuffle, spread_files, unpack
from searchsignals.tables.logs import EVENTS, QUERY_COUNTS
from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.commit import StagedFile
from searchsignals.warehouse.layout import arrow_within
from searchsignals.window import HOUR, MINUTE, Window, intersect

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

IS_SEARCH = (pc.field("action") == "search") & (pc.field("offset") == 0)
_ROW_BYTES = 64
_COLUMNS = ("timestamp", "action", "user_id", "query", "offset", "count")


def count_queries(spark: SparkSession, warehouse: Warehouse, window: Window) -> Counter[str]:
    """Builds the hours that are new or that late events touched, and returns totals over them."""
    backlog = warehouse.backlog(QUERY_COUNTS, EVENTS, window.align(MINUTE))
    if not backlog:
        raise nothing_to_build(warehouse, window)
    hours = [span.align(HOUR) for span in backlog.spans]
    covered = intersect(backlog.covered, hours)
    context = spark.sparkContext

    def send(paths: list[str]) -> Iterator[tuple[int, bytes]]:
        wanted = IS_SEARCH & arrow_within("timestamp", covered)
        for block in disk.blocks(paths, _COLUMNS):
            rows = count_by_user(block.filter(wanted))
            minute = micros(rows["minute"])
            # With the minute in the hash, even a query that is most of the log spreads over the slices.
            keys = slices.keys(minute, slices.hashes(rows["query"]) + minute // times.MINUTE)
            yield from ((key, pack(some)) for key, some in groups(rows, keys))

    def write(parcel: tuple[int, Iterable[bytes]]) -> tuple[list[StagedFile], int]:
        counts = sum_over_users(unpack(parcel[1]))
        files = disk.write(QUERY_COUNTS, slices.partition(parcel[0]), [counts])
        return files, pc.sum(counts["searches"]).as_py()

    with warehouse.commit() as commit:
        disk = Disk.open(warehouse.store, commit)
        shapes = disk.shapes(warehouse.files(EVENTS, hours))
        events = {file: shape.rows * _ROW_BYTES for file, shape in shapes.items()}
        slices = Slices.plan(context, QUERY_COUNTS, times.HOUR, events)
        parts = shuffle(spread_files(context, events).flatMap(send), slices.tasks).map(write).collect()
        files = [file for written, _ in parts for file in written]
        commit.adopt(
            QUERY_COUNTS, files, [file.path for file in warehouse.files(QUERY_COUNTS, hours)], backlog
        )
    return Counter(
        events=sum(shape.rows for shape in shapes.values()),
        searches=sum(searches for _, searches in parts),
        rows=sum(file.rows for file in files),
        hours=len({file.partition for file in files}),
    )


def nothing_to_build(warehouse: Warehouse, window: Window) -> Skipped:
    if not warehouse.header(EVENTS)["changed"]:
        return Skipped("the warehouse has no events yet; run ingest first")
    return Skipped(f"no new events from {window}")


def count_by_user(searches: pa.Table) -> pa.Table:
    """`minute`, `query`, `user_id` and `searches`."""
    minute = pc.floor_temporal(searches["timestamp"].cast(pa.timestamp("us")), unit="minute")
    return _sum(searches.append_column("minute", minute), ["minute", "query", "user_id"], searches="count")


def sum_over_users(rows: pa.Table) -> pa.Table:
    """The rows of `query_counts`, from any number of results of `count_by_user`."""
    rows = _sum(rows, ["minute", "query", "user_id"], searches="searches")
    rows = rows.append_column("users", pc.if_else(rows["user_id"].is_valid(), 1, rows["searches"]))
    counts = _sum(rows, ["minute", "query"], searches="searches", users="users")
    return counts.sort_by([("minute", "ascending"), ("query", "ascending")])


def _sum(rows: pa.Table, keys: list[str], **sums: str) -> pa.Table:
    summed = rows.group_by(keys, use_threads=False).aggregate([(column, "sum") for column in sums.values()])
    return summed.rename_columns({f"{column}_sum": name for name, column in sums.items()})
