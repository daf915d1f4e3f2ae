"""Blocks of Arrow rows on Spark: tasks read and write Parquet themselves, and shuffle whole blocks.

Spark schedules, retries and moves the blocks, and never sees a row. That spares the JVM's row-by-row
encoding of nested results, and the planning that is most of a small run.
"""

from __future__ import annotations

import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem

from searchsignals.logs.arrays import gathered, stable_hash
from searchsignals.logs.times import to_datetime, to_micros
from searchsignals.tables.table import Table
from searchsignals.warehouse import layout
from searchsignals.warehouse.commit import Commit, StagedFile
from searchsignals.warehouse.reading import partition_of
from searchsignals.warehouse.stores import Entry, Store

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext

T = TypeVar("T")

# The rows that a task holds at once while it streams, as Arrow. This is also a Parquet row group.
BLOCK_BYTES = 32 << 20
# The columns that one task gathers from a shuffle, as Arrow. Its kernel needs a few times as much.
SLICE_BYTES = 64 << 20
RESULT_IDS = "results.list.element.id"
IPC_OPTIONS = {"compression": "lz4", "use_threads": False}

# For ids and measurements a dictionary makes the file slower to write and no smaller.
_REPETITIVE = [
    *(
        "action",
        "query",
        "bucket",
        "offset",
        "count",
        "logged_results",
        "file",
        "reason",
        "kinds.list.element",
    ),
    *(
        f"results.list.element.{name}"
        for name in ("kind", "media", "height", "source", "features.key_value.key")
    ),
]
# Below this, a second task costs more than it saves.
_SMALLEST_SLICE_BYTES = 8 << 20
# Opening a file costs about as much as working on this many bytes.
FILE_COST_BYTES = 100_000


class Shape(NamedTuple):
    """How much a file holds. Its size would not tell, since repeated pages compress to almost nothing."""

    rows: int
    results: int


@dataclass(frozen=True)
class Disk:
    """A task's way into the warehouse. Paths are relative to its root, and new files go below `scratch`."""

    fs: FileSystem
    root: str
    scratch: str

    @classmethod
    def open(cls, store: Store, commit: Commit) -> Disk:
        store.write(f"{commit.staging}/_begun", b"")
        return cls(*store.direct(), commit.staging)

    def input(self, path: str) -> pa.NativeFile:
        return self.fs.open_input_file(f"{self.root}/{path}")

    def output(self, suffix: str) -> tuple[str, pa.NativeFile]:
        """A name of its own for each attempt of a task: only the files that the driver hears of count."""
        path = f"{self.scratch}/part-{uuid.uuid4().hex}{suffix}"
        return path, self.fs.open_output_stream(f"{self.root}/{path}", buffer_size=1 << 20)

    def shapes(self, files: list[Entry]) -> dict[Entry, Shape]:
        """From the files' footers."""

        def shape(file: Entry) -> Shape:
            with self.input(file.path) as stream:
                footer = pq.read_metadata(stream)
            ids = [n for n in range(footer.num_columns) if footer.schema.column(n).path == RESULT_IDS]
            groups = map(footer.row_group, range(footer.num_row_groups))
            return Shape(footer.num_rows, sum(group.column(n).num_values for group in groups for n in ids))

        with ThreadPoolExecutor(8) as pool:
            return dict(zip(files, pool.map(shape, files), strict=True))

    def read(self, path: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        with self.input(path) as stream:
            file = pq.ParquetFile(stream, pre_buffer=False)
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, columns, use_threads=False)

    def blocks(self, paths: Iterable[str], columns: Sequence[str]) -> Iterator[pa.Table]:
        return gathered((rows for path in paths for rows in self.read(path, columns)), BLOCK_BYTES)

    def write(self, table: Table, partition: str, parts: Iterable[pa.Table]) -> list[StagedFile]:
        """One Parquet file of all the parts, or none if they have no rows."""
        blocks = gathered(parts, BLOCK_BYTES)
        if (block := next(blocks, None)) is None:
            return []
        schema, rows = layout.arrow_schema(table), 0
        path, stream = self.output(".parquet")
        # Statistics on other columns would prune nothing, and cost a fifth of the encoding.
        statistics = [name for name in (table.time_column, "action", "query") if name in table.names]
        options = {"write_statistics": statistics, "use_dictionary": _REPETITIVE, "store_schema": False}
        with stream, pq.ParquetWriter(stream, schema, compression="zstd", **options) as writer:
            while block is not None:
                writer.write_table(block.select(table.names).cast(schema))
                rows += len(block)
                block = next(blocks, None)
        return [StagedFile(table, partition, path, rows)]


def task_count(context: SparkContext, size: float, smallest: float, largest: float) -> int:
    """Enough tasks for each to stay under `largest`, in whole waves over the cores."""
    cores = context.defaultParallelism
    if size <= smallest * cores:
        return max(1, int(size // smallest))
    return math.ceil(size / largest / cores) * cores


def deal(items: Sequence[T], weights: Sequence[float], tasks: int) -> list[list[T]]:
    """At most `tasks` runs of neighbouring items, of about equal weight."""
    middles = np.cumsum(weights) - np.asarray(weights) / 2
    hands = defaultdict(list)
    for item, task in zip(items, (middles * tasks // (sum(weights) + 1)).tolist(), strict=True):
        hands[task].append(item)
    return list(hands.values())


def spread(context: SparkContext, hands: list[T]) -> RDD[T]:
    """A task for each element."""
    return context.parallelize(hands, max(1, len(hands)))


def spread_files(context: SparkContext, files: Mapping[Entry, int]) -> RDD[list[str]]:
    """Tasks that each stream some of the files, given with the bytes that reading them yields."""
    weights = [size + FILE_COST_BYTES for size in files.values()]
    tasks = task_count(context, sum(weights), _SMALLEST_SLICE_BYTES, 2 * SLICE_BYTES)
    return spread(context, deal([file.path for file in files], weights, tasks))


def pack(rows: pa.Table) -> bytes:
    """Pickling would send the whole of the buffers that a slice points into."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=pa.ipc.IpcWriteOptions(**IPC_OPTIONS)) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()


def unpack(packs: Iterable[bytes]) -> pa.Table:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.concat_tables(pa.ipc.open_stream(data, options=options).read_all() for data in packs)


def shuffle(parcels: RDD[tuple[int, T]], tasks: int) -> RDD[tuple[int, Iterable[T]]]:
    """Brings each key's parcels together, in task `key % tasks`."""
    return parcels.partitionBy(tasks, int).mapPartitions(_by_key)


def _by_key(parcels: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, list[Any]]]:
    held = defaultdict(list)
    for key, parcel in parcels:
        held[key].append(parcel)
    while held:
        yield held.popitem()


@dataclass(frozen=True)
class Slices:
    """Shuffle keys for the partitions being built: one each, or several by hash where there is much data."""

    table: Table
    unit: int
    periods: np.ndarray
    first_keys: np.ndarray
    tasks: int

    @classmethod
    def plan(cls, context: SparkContext, table: Table, unit: int, sources: Mapping[Entry, int]) -> Slices:
        """For the periods of `unit` microseconds in which the source files lie."""
        sizes: Counter[int] = Counter()
        for file, size in sources.items():
            sizes[to_micros(layout.span_of(partition_of(file)).low) // unit] += size
        tasks = task_count(
            context, sizes.total() + FILE_COST_BYTES * len(sizes), _SMALLEST_SLICE_BYTES, SLICE_BYTES
        )
        slice_bytes = max(sizes.total() / tasks, _SMALLEST_SLICE_BYTES)
        counts = [math.ceil(sizes[period] / slice_bytes) for period in sorted(sizes)]
        return cls(table, unit, np.array(sorted(sizes), np.int64), np.cumsum([0, *counts]), tasks)

    def hashes(self, strings: pa.ChunkedArray) -> np.ndarray:
        is_cut = self.first_keys[-1] > len(self.periods)
        return stable_hash(strings) if is_cut else np.zeros(len(strings), np.int64)

    def keys(self, times: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """The key of each row, or -1 where its period is not being built."""
        index = np.searchsorted(self.periods, times // self.unit).clip(max=len(self.periods) - 1)
        keys = self.first_keys[index] + hashes % np.diff(self.first_keys)[index]
        return np.where(self.periods[index] == times // self.unit, keys, -1)

    def start(self, key: int) -> int:
        return int(self.periods[np.searchsorted(self.first_keys, key, "right") - 1]) * self.unit

    def partition(self, key: int) -> str:
        return layout.time_partition(self.table, to_datetime(self.start(key)))
