"""Staging changes to tables, and publishing them together."""

from __future__ import annotations

import json
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from searchsignals.tables.table import Table
from searchsignals.warehouse import layout
from searchsignals.warehouse.backlog import Backlog
from searchsignals.warehouse.journal import Move, publish, settled
from searchsignals.warehouse.reading import (
    HEADER,
    Reader,
    Spans,
    as_spans,
    list_files,
    list_partitions,
    read_header,
)
from searchsignals.window import ALL, subtract

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class StagedFile:
    """A Parquet file that a task wrote below `Commit.staging`, and where it belongs."""

    table: Table
    partition: str
    path: str
    rows: int


class Commit:
    """Changes that land together or not at all.

    Rows are a Spark DataFrame, or an Arrow table for the few that a driver holds. Spark rows are shuffled
    into few files, unless `arranged` says that their partitioning is already right.
    """

    def __init__(self, reader: Reader, staging: str) -> None:
        self.staging = staging
        self.rows_written: Counter[str] = Counter()
        self._reader, self._store = reader, reader.store
        self._moves: list[Move] = []
        self._changed: dict[Table, set[str]] = defaultdict(set)
        self._headers: dict[Table, dict[str, Any]] = defaultdict(dict)

    def replace(
        self, table: Table, rows: DataFrame | pa.Table, spans: Spans | Backlog = ALL, arranged: bool = False
    ) -> int:
        """Make `rows`, which lie within the spans, the table's only rows there. Returns their number."""
        if isinstance(spans, Backlog):
            self._headers[table]["built"] = spans.built
            spans = spans.spans
        spans = as_spans(spans)
        old = self._reader.partitions(table, spans)
        kept = subtract(map(layout.span_of, old), spans)
        folder, count = self._stage(table, rows, arranged, kept)
        new = list_partitions(self._store, table, folder)
        if stray := [p for p in new if not any(map(layout.span_of(p).overlaps, spans))]:
            raise ValueError(f"rows for {table.name} lie outside the spans being replaced, in {stray[0]}")
        self._swap(table, folder, new, old)
        return count

    def replace_fit(
        self, table: Table, rows: DataFrame | pa.Table, fit: datetime, arranged: bool = False
    ) -> int:
        """Store what a model wrote, in place of any fit whose training window had the same end."""
        partition = layout.fit_partition(fit)
        folder, count = self._stage(table, rows, arranged, partition=partition)
        self._swap(table, folder, [partition], [])
        return count

    def adopt(
        self, table: Table, files: Iterable[StagedFile], dropped: Iterable[str], done: Backlog | None = None
    ) -> None:
        """Add files that tasks wrote, and remove the files named in `dropped`."""
        filled = set()
        for file in files:
            filled.add(file.partition)
            self.rows_written[table.name] += file.rows
            self._moves.append((file.path, f"{table.name}/{file.partition}/{file.path.rpartition('/')[2]}"))
        by_folder = defaultdict(set)
        for path in dropped:
            by_folder[path.rpartition("/")[0]].add(path)
        for folder, paths in by_folder.items():
            partition = folder.removeprefix(f"{table.name}/")
            self._changed[table].add(partition)
            emptied = partition not in filled and paths >= {f.path for f in list_files(self._store, folder)}
            self._moves += [(None, path) for path in ([folder] if emptied else sorted(paths))]
        if filled:
            self._changed[table] |= filled
        if done is not None:
            self._headers[table]["built"] = done.built

    def remember(self, table: Table, state: dict[str, Any]) -> None:
        """Keep a job's own JSON notes with a table, for `Warehouse.state`."""
        self._headers[table]["state"] = state

    def publish(self) -> None:
        with settled(self._store):
            for table in self._changed.keys() | self._headers.keys():
                header = read_header(self._store, table) | self._headers[table]
                # The clock keeps versions rising even when a table is deleted and built again.
                header["version"] = max(header["version"] + 1, time.time_ns() // 1000)
                header.setdefault("created", header["version"])
                header["changed"] |= dict.fromkeys(self._changed[table], header["version"])
                staged = f"{self.staging}/{table.name}.json"
                self._store.write(staged, json.dumps(header).encode())
                self._moves.append((staged, f"{table.name}/{HEADER}"))
            publish(self._store, self.staging, self._moves)

    def _swap(self, table: Table, folder: str, new: list[str], old: Iterable[str]) -> None:
        self._changed[table].update(new, old)
        self._moves += [(f"{folder}/{partition}", f"{table.name}/{partition}") for partition in new]
        self._moves += [(None, f"{table.name}/{partition}") for partition in set(old) - set(new)]

    def _stage(
        self, table: Table, rows: DataFrame | pa.Table, arranged: bool, kept: Spans = (), partition: str = ""
    ) -> tuple[str, int]:
        """Write rows, and the table's present rows in the spans `kept`, to a new folder."""
        folder = f"{self.staging}/{uuid.uuid4().hex[:8]}"
        if isinstance(rows, pa.Table):
            count = self._stage_arrow(table, rows, folder, kept, partition)
        else:
            count = self._stage_spark(table, rows, f"{folder}/{partition}", kept, arranged)
        self.rows_written[table.name] += count
        return folder, count

    def _stage_arrow(self, table: Table, rows: pa.Table, folder: str, kept: Spans, partition: str) -> int:
        count, rows = len(rows), rows.select(table.names).cast(layout.arrow_schema(table))
        if kept:
            rows = pa.concat_tables([self._reader.read_arrow(table, kept), rows])
        for name, part in [(partition, rows)] if partition else layout.split_by_partition(table, rows):
            sink = pa.BufferOutputStream()
            pq.write_table(part, sink)
            self._store.write(
                f"{folder}/{name}/part-{uuid.uuid4().hex}.parquet", sink.getvalue().to_pybytes()
            )
        return count

    def _stage_spark(self, table: Table, rows: DataFrame, folder: str, kept: Spans, arranged: bool) -> int:
        from pyspark.sql import Observation
        from pyspark.sql import functions as F
        from pyspark.sql.types import StructType

        rows, schema = rows.select(table.names), StructType.fromDDL(table.ddl)
        if rows.schema.simpleString() != schema.simpleString():
            rows = rows.to(schema)  # type: ignore[arg-type]
        rows = rows.withColumn("_new", F.lit(True))
        if kept:
            rows = rows.union(
                self._reader.read(rows.sparkSession, table, kept).withColumn("_new", F.lit(False))
            )
        partitions = layout.partition_columns(table)
        rows = rows.withColumns(partitions)
        if not arranged:
            rows = rows.hint("rebalance", *partitions)
        written = Observation()
        rows = rows.observe(written, F.count_if("_new").alias("rows")).drop("_new")
        rows.write.partitionBy(*partitions).parquet(self._store.uri(folder))
        return written.get.get("rows", 0)
