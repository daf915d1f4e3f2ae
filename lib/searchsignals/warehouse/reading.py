"""Reading tables as they stood at one moment."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from searchsignals.errors import UserError
from searchsignals.tables.table import Table
from searchsignals.warehouse import layout
from searchsignals.warehouse.journal import settled
from searchsignals.warehouse.stores import Entry, Store
from searchsignals.window import ALL, Window, merge, subtract

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

HEADER = "_table.json"
Spans = Window | Iterable[Window]


def as_spans(spans: Spans) -> list[Window]:
    return merge([spans] if isinstance(spans, Window) else spans)


def read_header(store: Store, table: Table) -> dict[str, Any]:
    """A table's format version, when each partition last changed, and what its job remembers."""
    path = f"{table.name}/{HEADER}"
    if not store.exists(path):
        return {"format_version": table.format_version, "version": 0, "changed": {}, "state": {}, "built": {}}
    header = json.loads(store.read(path))
    if header["format_version"] != table.format_version:
        raise UserError(
            f"the table {table.name} has format version {header['format_version']}, and this release reads "
            f"version {table.format_version}; upgrade searchsignals"
        )
    return header


def list_partitions(store: Store, table: Table, root: str, spans: Sequence[Window] = (ALL,)) -> list[str]:
    """The partitions below `root` that overlap the spans, in order. Other days are not listed."""

    def below(parent: str, key: str) -> list[str]:
        names = (entry.name for entry in store.list(f"{root}/{parent}".rstrip("/")))
        found = sorted(f"{parent}/{name}".lstrip("/") for name in names if name.startswith(f"{key}="))
        return [p for p in found if key == "fit" or any(map(layout.span_of(p).overlaps, spans))]

    if table.partitioning == "hour":
        return [hour for date in below("", "date") for hour in below(date, "hour")]
    return below("", table.partitioning)


def list_files(store: Store, folder: str) -> list[Entry]:
    found = (entry for entry in store.list(folder) if re.fullmatch(r"[^._].*\.parquet", entry.name))
    return sorted(found, key=lambda entry: entry.path)


def partition_of(file: Entry) -> str:
    return file.path.partition("/")[2].rpartition("/")[0]


class Reader:
    """The reading half of a warehouse.

    `spans` is a window or several, on the table's time column. A model's table is read at one `fit`,
    by default its latest.
    """

    def __init__(self, store: Store) -> None:
        self.store = store

    def files(self, table: Table, spans: Spans = ALL, fit: datetime | None = None) -> list[Entry]:
        """The Parquet files of the partitions asked for. `store.uri(file.path)` names one for Spark."""
        if not self.store.exists(""):
            return []
        with settled(self.store):
            return self._files(table, as_spans(spans), fit)

    def read(
        self, spark: SparkSession, table: Table, spans: Spans = ALL, fit: datetime | None = None
    ) -> DataFrame:
        """Rows with the declared columns.

        The files are fixed now and no name is ever used twice, so if a later commit replaces one, the
        query fails instead of mixing old and new rows. The runner then starts the job again.
        """
        spans = as_spans(spans)
        files = self.files(table, spans, fit)
        paths = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", self.store.uri(file.path)) for file in files]
        rows = spark.read.schema(table.ddl).option("recursiveFileLookup", True).parquet(*paths)
        if table.time_column and _cuts_a_partition(table, files, spans):
            rows = rows.where(layout.spark_within(table.time_column, spans))
        return rows

    def read_arrow(
        self,
        table: Table,
        spans: Spans = ALL,
        columns: Sequence[str] | None = None,
        fit: datetime | None = None,
    ) -> pa.Table:
        """Rows in this process's memory, with no JVM for a local warehouse."""
        empty = layout.arrow_schema(table).empty_table().select(columns or table.names)
        if not self.store.exists(""):
            return empty
        spans = as_spans(spans)
        with settled(self.store):
            data = [self.store.read(file.path) for file in self._files(table, spans, fit)]
        return pa.concat_tables([empty, *(_decode(table, one, spans, columns) for one in data)])

    def scan(self, table: Table, spans: Spans = ALL) -> Iterator[pa.Table]:
        """The rows a partition at a time, for tables that do not fit in memory."""
        if table.partitioning == "fit":
            yield self.read_arrow(table)
            return
        spans = as_spans(spans)
        for partition in self.partitions(table, spans):
            yield self.read_arrow(table, [span & layout.span_of(partition) for span in spans])

    def partitions(self, table: Table, spans: Spans = ALL) -> list[str]:
        if not self.store.exists(""):
            return []
        with settled(self.store):
            return list_partitions(self.store, table, table.name, as_spans(spans))

    def fits(self, table: Table) -> list[datetime]:
        """The ends of the training windows of a model's table, oldest first."""
        return [layout.fit_of(partition) for partition in self.partitions(table)]

    def extent(self, table: Table, within: Window = ALL) -> Window | None:
        """From the first partition in a window to the last, cut to that window. None if there is none."""
        found = self.partitions(table, within)
        return (
            Window(layout.span_of(found[0]).start, layout.span_of(found[-1]).end) & within if found else None
        )

    def header(self, table: Table) -> dict[str, Any]:
        with settled(self.store):
            return read_header(self.store, table)

    def state(self, table: Table) -> dict[str, Any]:
        """What `Commit.remember` last stored with the table."""
        return self.header(table)["state"]

    def _files(self, table: Table, spans: list[Window], fit: datetime | None) -> list[Entry]:
        read_header(self.store, table)
        partitions = list_partitions(self.store, table, table.name, spans)
        if table.partitioning == "fit":
            partitions = [layout.fit_partition(fit)] if fit else partitions[-1:]
        return [
            file for partition in partitions for file in list_files(self.store, f"{table.name}/{partition}")
        ]


def _cuts_a_partition(table: Table, files: list[Entry], spans: list[Window]) -> bool:
    if table.partitioning == "fit":
        return spans != [ALL]
    return bool(subtract(map(layout.span_of, set(map(partition_of, files))), spans))


def _decode(table: Table, data: bytes, spans: list[Window], columns: Sequence[str] | None) -> pa.Table:
    wanted = list(columns or table.names)
    cut_by = table.time_column if spans != [ALL] else None
    needed = [name for name in table.names if name in wanted or name == cut_by]
    rows = pq.ParquetFile(pa.BufferReader(data)).read(needed)
    rows = rows.cast(pa.schema(map(layout.arrow_schema(table).field, needed)))
    return (rows.filter(layout.arrow_within(cut_by, spans)) if cut_by else rows).select(wanted)
