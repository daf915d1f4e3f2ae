"""New log lines to `events` and `rejects`, in one commit with the note of how far each file was read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from searchsignals.errors import Skipped, UserError
from searchsignals.logs import copies
from searchsignals.logs.audit import IngestAudit, find_gaps
from searchsignals.logs.blocks import Disk, deal, spread, task_count
from searchsignals.logs.decode import UNUSED, Rules
from searchsignals.logs.files import LogFile, Mark, Split, cut, list_logs, unread_files
from searchsignals.logs.formats import LEFT_OUT, column_names, find_format, map_and_consume
from searchsignals.logs.lines import Batch, Reader
from searchsignals.logs.merging import Merged, merge
from searchsignals.logs.reading import read_split
from searchsignals.logs.staging import Source, Staged, stage
from searchsignals.logs.times import Clock
from searchsignals.tables.logs import DUPLICATES, EVENTS, REJECTS
from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.layout import span_of
from searchsignals.warehouse.reading import partition_of
from searchsignals.warehouse.stores import open_store

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem
    from pyspark.sql import SparkSession

    from searchsignals.settings import Settings
    from searchsignals.settings.logs import LogFormat

TASK_BYTES = 128 << 20
_SMALLEST_TASK_BYTES = 2 << 20
_ENOUGH_LINES_TO_TELL = 100


def find_logs(
    settings: Settings, spark: Callable[[], SparkSession]
) -> tuple[FileSystem, str, LogFormat | None]:
    """The logs' file system, path and mapping. `spark` is called only for a Hadoop URI."""
    mapping = find_format(settings.format, settings.formats)
    logs = open_store(settings.named_logs(), spark)
    if not logs.exists(""):
        raise UserError(f"there are no logs at {settings.logs}; give --logs a file or a folder that exists")
    return *logs.direct(), mapping


def ingest(spark: SparkSession, warehouse: Warehouse, settings: Settings) -> IngestAudit:
    """Takes in whatever is new under `settings.logs`."""
    fs, root, mapping = find_logs(settings, lambda: spark)
    ledger = {path: Mark(*mark) for path, mark in warehouse.state(EVENTS).get("files", {}).items()}
    first_run = not warehouse.header(EVENTS)["changed"]
    resumable = settings.ingest.encoding == "utf-8" and not (mapping and mapping.source == "parquet")
    if first_run and (orphans := warehouse.files(DUPLICATES)):
        # `events` was deleted to start again, and the old copies must not outrank new events.
        with warehouse.commit() as commit:
            commit.adopt(DUPLICATES, [], [file.path for file in orphans])

    with warehouse.commit() as commit:
        disk = Disk.open(warehouse.store, commit)
        listed, passed_over = list_logs(fs, root, disk.root)
        files = unread_files(fs, listed, ledger, resumable)
        unread = [file for file in files if file.mark.offset < file.mark.size]
        parts = _stage_files(spark, fs, files, mapping, settings, disk)
        marks, waiting = _advance(files, parts)
        audit = IngestAudit(
            files=len(unread),
            passed_over=passed_over,
            replayed=sum(file.replay for file in files),
            waiting=waiting,
            kept=sum(part.accepted.total() for part in parts),
            ignored=sum((part.ignored for part in parts), Counter()),
            rejected=sum((part.rejected for part in parts), Counter()),
        )
        _refuse_if_unusable(audit, parts, unread, settings, first_run)
        new = [source for part in parts for source in part.sources]
        merged = _merge(spark, warehouse, disk, new, replays=audit.replayed > 0)
        for table in (EVENTS, DUPLICATES, REJECTS):
            written = [file for file in merged.files if file.table == table]
            commit.adopt(table, written, [source.path for source in merged.replaced if source.table == table])
        if ledger | marks != ledger:
            commit.remember(EVENTS, {"files": ledger | marks})
        audit.kept, audit.duplicates = audit.kept - merged.copies, merged.copies
        # The files written also hold the stored rows that were merged into them.
        commit.rows_written = Counter({EVENTS.name: audit.kept, REJECTS.name: audit.rejected.total()})

    if not audit.lines:
        found = f"no new lines in the {len(listed):,} log files" if listed else "no log files"
        note = f"; {waiting} half-written last lines wait for their ends" if waiting else ""
        raise Skipped(f"{found} at {settings.logs}{note}")
    audit.gaps = find_gaps(warehouse, [span_of(source.partition) for source in new if source.table == EVENTS])
    return audit


def _stage_files(
    spark: SparkSession,
    fs: FileSystem,
    files: list[LogFile],
    mapping: LogFormat | None,
    settings: Settings,
    disk: Disk,
) -> list[Staged]:
    size = sum(split.weight for split in cut(files, None))
    if not size:
        return []
    context, options = spark.sparkContext, settings.ingest
    source = mapping.source if mapping else "json"
    tasks = task_count(context, size, _SMALLEST_TASK_BYTES, TASK_BYTES)
    # Delimited text cannot be entered midway, since a quoted field may hold line ends.
    splits = cut(files, size // tasks // 16 + 1 if source == "json" and tasks > 1 else None)
    hands = deal(splits, [split.weight for split in splits], tasks)
    reader = Reader(
        fs, source, column_names(spark, settings.format, mapping) if mapping else (), options.encoding
    )
    rules = Rules(
        ("search", "impression", *options.clicks, *options.engagements, *options.undo),
        Clock(settings.timezone, source == "delimited", options.date_order),
        has_sums=mapping is not None and "count" in mapping.fields,
    )
    read = partial(_read_splits, reader=reader)
    consume = partial(stage, rules=rules, disk=disk, now=datetime.now(UTC))
    if mapping:
        parts = map_and_consume(spark, mapping, settings.timezone, hands, read, consume)
    else:
        parts = spread(context, hands).map(lambda hand: consume(read(hand))).collect()
    if faults := [part.fault for part in parts if part.fault]:
        raise UserError(faults[0])
    return parts


def _read_splits(splits: Iterable[Split], reader: Reader) -> Iterator[Batch]:
    for split in splits:
        yield from read_split(split, reader)


def _advance(files: list[LogFile], parts: list[Staged]) -> tuple[dict[str, Mark], int]:
    """The files' new marks, and how many files end in a half-written line."""
    offsets = [file.mark.offset if file.seekable else file.mark.size for file in files]
    events, waiting = [file.mark.events for file in files], 0
    for part in parts:
        for number, count in part.accepted.items():
            events[number] += count
        for number, ended, waits in part.ends:
            if files[number].seekable:
                offsets[number] = max(offsets[number], ended)
                waiting += waits
    marks = {
        file.path: file.mark._replace(offset=offsets[n], events=events[n]) for n, file in enumerate(files)
    }
    return marks, waiting


def _refuse_if_unusable(
    audit: IngestAudit, parts: list[Staged], files: list[LogFile], settings: Settings, first_run: bool
) -> None:
    """A stray bad line at the end of a file that was good must not stop a schedule; a wrong format must."""
    rejected, limit = audit.rejected.total(), settings.ingest.max_reject_share
    judged = audit.kept + rejected
    remedy = f"check that the logs are in the format {settings.format!r}"
    nothing_usable = not audit.kept and (first_run or any(file.first_seen for file in files))
    too_many = judged >= _ENOUGH_LINES_TO_TELL and rejected > limit * judged
    if rejected and (too_many or (nothing_usable and (first_run or limit < 1))):
        reason, count = audit.rejected.most_common(1)[0]
        example = next(part.first_rejected_in[reason] for part in parts if reason in part.rejected)
        raise UserError(
            f"{rejected:,} of {audit.lines:,} lines were rejected, so nothing was committed. "
            f'The commonest reason is "{reason}" ({count:,} lines, first in {example}); '
            f"{remedy}, or raise ingest.max_reject_share"
        )
    unused = [why for why, _ in audit.ignored.most_common() if why.startswith((UNUSED, LEFT_OUT))]
    if first_run and not audit.kept and unused:
        raise UserError(
            f'none of the {audit.lines:,} lines is a usable event. The commonest reason is "{unused[0]}"; '
            f"{remedy}, and name their actions in ingest.clicks and ingest.engagements"
        )


def _merge(spark: SparkSession, warehouse: Warehouse, disk: Disk, new: list[Source], replays: bool) -> Merged:
    if not new:
        return Merged()
    reach = timedelta(microseconds=copies.WITHIN)
    events = [source for source in new if source.table == EVENTS]
    near = [span_of(s.partition).widen(reach, reach) if s.has_ids else span_of(s.partition) for s in events]
    spans = {
        EVENTS: near,
        DUPLICATES: near,
        REJECTS: [span_of(s.partition) for s in new if s.table == REJECTS],
    }
    stored = [
        Source(table, partition_of(file), file.path, file.size, rows=shape.rows)
        for table in spans
        for file, shape in disk.shapes(warehouse.files(table, spans[table])).items()
    ]
    find_copies = bool(events) and (replays or any(source.has_ids for source in events))
    sources = sorted([*stored, *new], key=lambda source: source.partition)
    return merge(spark.sparkContext, disk, sources, find_copies, replays)
