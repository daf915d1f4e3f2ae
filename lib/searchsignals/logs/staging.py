"""The first pass of ingest: lines to Arrow files, which later passes read by column or by partition."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa

from searchsignals.errors import UserError
from searchsignals.logs.arrays import groups, micros
from searchsignals.logs.blocks import BLOCK_BYTES, IPC_OPTIONS, Disk
from searchsignals.logs.decode import UNUSED, Rules, decode
from searchsignals.logs.lines import Batch
from searchsignals.logs.times import HOUR, to_datetime
from searchsignals.tables.logs import EVENTS, REJECTS
from searchsignals.tables.table import Table
from searchsignals.warehouse.layout import arrow_schema, time_partition

_NAMED_REASONS = 30
_REJECT_BYTES = 64 << 10
_SOURCE_BYTES = 8 * BLOCK_BYTES


@dataclass
class Source:
    """Rows of one partition: a Parquet file of the warehouse, or some `batches` of a staged Arrow file."""

    table: Table
    partition: str
    path: str
    size: int = 0
    batches: list[int] = field(default_factory=list)
    rows: int = 0
    has_ids: bool = False

    @property
    def is_new(self) -> bool:
        return bool(self.batches)

    def read(self, disk: Disk, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Staged events have one more column, `origin`: 0, or a number for each file that may be a replay."""
        if not self.is_new:
            yield from disk.read(self.path, columns)
            return
        names = self.table.names
        fields = [*map(names.index, columns), len(names)] if columns else None
        with disk.input(self.path) as stream:
            options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
            file = pa.ipc.open_file(stream, options=options)
            for batch in self.batches:
                yield pa.Table.from_batches([file.get_batch(batch)])


@dataclass
class Staged:
    """What a task read.

    `accepted` counts events by file number. `ends` holds (file number, where a split ended, whether a
    half-written line waits there).
    """

    sources: list[Source] = field(default_factory=list)
    accepted: Counter[int] = field(default_factory=Counter)
    ignored: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    first_rejected_in: dict[str, str] = field(default_factory=dict)
    ends: list[tuple[int, int, bool]] = field(default_factory=list)
    fault: str | None = None


class _Spool:
    """One staged file, written a block at a time with a record batch for each partition in the block."""

    def __init__(self, table: Table, disk: Disk, sources: list[Source]) -> None:
        self._table, self._disk, self._sources = table, disk, sources
        self._held: list[pa.Table] = []
        self._held_bytes = self._batches = 0
        self._open: dict[int, Source] = {}
        self._files = ExitStack()

    def add(self, rows: pa.Table) -> None:
        if len(rows):
            self._held.append(rows)
            self._held_bytes += rows.get_total_buffer_size()
        if self._held_bytes >= BLOCK_BYTES:
            self._flush()

    def close(self) -> None:
        with self._files:
            if self._held:
                self._flush()

    def _flush(self) -> None:
        block = pa.concat_tables(self._held)
        self._held, self._held_bytes = [], 0
        if not self._batches:
            self._path, stream = self._disk.output(".arrow")
            self._files.enter_context(stream)
            writer = pa.ipc.new_file(stream, block.schema, options=pa.ipc.IpcWriteOptions(**IPC_OPTIONS))
            self._writer = self._files.enter_context(writer)
        for hour, rows in groups(block, micros(block[self._table.time_column]) // HOUR):
            source = self._open.get(hour)
            if source is None or source.size >= _SOURCE_BYTES:
                partition = time_partition(self._table, to_datetime(hour * HOUR))
                source = self._open[hour] = Source(self._table, partition, self._path)
                self._sources.append(source)
            for batch in rows.to_batches():
                self._writer.write_batch(batch)
                source.batches.append(self._batches)
                self._batches += 1
            source.size += rows.nbytes
            source.rows += len(rows)
            if self._table is EVENTS:
                source.has_ids |= min(rows["event_id"].null_count, rows["search_id"].null_count) < len(rows)


def stage(batches: Iterable[Batch], rules: Rules, disk: Disk, now: datetime) -> Staged:
    """Decodes one task's lines, and spools its events and its rejects."""
    staged = Staged()
    with (
        closing(_Spool(EVENTS, disk, staged.sources)) as events,
        closing(_Spool(REJECTS, disk, staged.sources)) as rejects,
    ):
        for batch in batches:
            staged.fault = staged.fault or batch.fault
            if staged.fault:
                continue
            split = batch.split
            try:
                rows = decode(batch, rules)
            except UserError as error:
                staged.fault = f"{split.file.path}: {error}"
                continue
            origin = np.full(len(rows), split.number + 1 if split.file.replay else 0, np.int32)
            events.add(rows.append_column("origin", pa.array(origin)))
            staged.accepted[split.number] += len(rows)
            for reason, count in batch.ignored.items():
                # A log can hold any number of different actions.
                is_named = reason in staged.ignored or len(staged.ignored) < _NAMED_REASONS
                staged.ignored[reason if is_named or not reason.startswith(UNUSED) else UNUSED] += count
            if batch.rejected:
                rejects.add(_reject_rows(batch, now))
                for reason, _ in batch.rejected:
                    staged.rejected[reason] += 1
                    staged.first_rejected_in.setdefault(reason, split.file.path)
            if batch.ended is not None:
                staged.ends.append((split.number, batch.ended, batch.waiting))
    return staged


def _reject_rows(batch: Batch, now: datetime) -> pa.Table:
    reasons, lines = zip(*batch.rejected, strict=True)
    columns = {
        "ingested_at": [now] * len(lines),
        "file": [batch.split.file.path] * len(lines),
        "reason": reasons,
        "line": [line[:_REJECT_BYTES].decode(errors="backslashreplace") for line in lines],
    }
    return pa.table(columns, arrow_schema(REJECTS))


def by_partition(sources: Iterable[tuple[int, Source]]) -> dict[tuple[Table, str], list[int]]:
    """The numbers of each partition's sources."""
    found = defaultdict(list)
    for number, source in sources:
        found[source.table, source.partition].append(number)
    return found
