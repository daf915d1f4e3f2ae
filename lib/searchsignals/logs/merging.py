"""The later passes of ingest: find the copies among new and stored events, then write each partition once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.logs import copies
from searchsignals.logs.arrays import gathered, groups, stable_hash, take
from searchsignals.logs.blocks import (
    BLOCK_BYTES,
    FILE_COST_BYTES,
    Disk,
    deal,
    pack,
    shuffle,
    spread,
    task_count,
    unpack,
)
from searchsignals.logs.staging import Source, by_partition
from searchsignals.tables.logs import DUPLICATES, EVENTS
from searchsignals.warehouse.commit import StagedFile
from searchsignals.warehouse.layout import arrow_schema

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext

# A stored file below this size is rewritten together with its partition's new rows, which keeps files few.
SMALL_FILE_BYTES = 8 << 20
_FILE_ARROW_BYTES = 16 * BLOCK_BYTES
_ARROW_PER_PARQUET_BYTE = 6
_ROWS_PER_TASK = 600_000
_FEW_ROWS = 50_000


@dataclass
class Bundle:
    """The sources, by number, of one file to write; and small files of `duplicates` that it may absorb."""

    sources: list[int]
    weight: int
    duplicates: list[int] = field(default_factory=list)


@dataclass
class Merged:
    """The files written, the stored files that they replace, and how many rows turned out to be copies."""

    files: list[StagedFile] = field(default_factory=list)
    replaced: list[Source] = field(default_factory=list)
    copies: int = 0


def merge(
    context: SparkContext, disk: Disk, sources: list[Source], find_copies: bool, replays: bool
) -> Merged:
    """`sources` are the staged rows, and the stored files that they could repeat or be merged with."""
    bundles = plan_files(sources)
    weights = [bundle.weight for bundle in bundles]
    hands = deal(bundles, weights, task_count(context, sum(weights), BLOCK_BYTES / 4, _FILE_ARROW_BYTES))
    writer_of = np.zeros(len(sources), np.int64)
    for task, hand in enumerate(hands):
        writer_of[[number for bundle in hand for number in bundle.sources]] = task
    shared = context.broadcast((sources, hands, writer_of))

    def route(verdicts: pa.Table) -> Iterator[tuple[int, bytes]]:
        for task, some in groups(verdicts, shared.value[2][verdicts["source"].to_numpy()]):
            yield task, pack(some)

    def write(task: int, parcels: Iterable[tuple[int, Iterable[bytes]]]) -> Iterator[Merged]:
        sources, hands, _ = shared.value
        verdicts: dict[int, pa.Table] = {}
        for _, packs in parcels:
            rows = unpack(packs)
            verdicts.update(groups(rows, rows["source"].to_numpy()))
        for bundle in hands[task]:
            yield write_bundle(disk, sources, bundle, verdicts)

    if find_copies:
        parcels = shuffle(_verdicts(context, disk, sources, replays).flatMap(route), len(hands))
    else:
        parcels = context.parallelize([], len(hands))
    parts = parcels.mapPartitionsWithIndex(write).collect()
    shared.destroy()
    return Merged(
        [file for part in parts for file in part.files],
        [source for part in parts for source in part.replaced],
        sum(part.copies for part in parts),
    )


def plan_files(sources: list[Source]) -> list[Bundle]:
    """New rows and small files share bundles. Any other file is alone, and rewritten only for a verdict."""
    partitions = by_partition(enumerate(sources))
    bundles = []
    for (table, partition), numbers in partitions.items():
        if table == DUPLICATES:
            continue
        grows = any(sources[number].is_new for number in numbers)
        mine: list[Bundle] = []
        alone = []
        for number in numbers:
            source = sources[number]
            weight = source.size * (1 if source.is_new else _ARROW_PER_PARQUET_BYTE)
            if not source.is_new and (not grows or source.size >= SMALL_FILE_BYTES):
                alone.append(Bundle([number], weight // 20))
                continue
            if not mine or mine[-1].weight + weight > _FILE_ARROW_BYTES:
                mine.append(Bundle([], FILE_COST_BYTES))
            mine[-1].sources.append(number)
            mine[-1].weight += weight
        mine += alone
        aside = partitions.get((DUPLICATES, partition), []) if table == EVENTS else []
        mine[0].duplicates = [number for number in aside if sources[number].size < SMALL_FILE_BYTES]
        bundles += mine
    return bundles


def _verdicts(context: SparkContext, disk: Disk, sources: list[Source], replays: bool) -> RDD[pa.Table]:
    events = [(n, source) for n, source in enumerate(sources) if source.table in (EVENTS, DUPLICATES)]
    new = [(n, source) for n, source in events if source.is_new]
    new_rows = sum(source.rows for _, source in new)
    weights = [200 + source.rows for _, source in events]
    readers = task_count(context, sum(weights), _FEW_ROWS, _ROWS_PER_TASK)
    # When little is new, as in a run each minute, stored keys are sifted where they are read, not shuffled.
    sieve = new if new_rows <= 4 * _FEW_ROWS and len(new) < len(events) else []
    judges = task_count(context, new_rows, _FEW_ROWS, _ROWS_PER_TASK) if sieve else readers

    def send(hand: list[tuple[int, Source]]) -> Iterator[tuple[int, bytes]]:
        wanted = [chunk for keys in read_keys(disk, sieve, replays) for chunk in keys["key"].chunks]
        for keys in read_keys(disk, hand, replays):
            if sieve:
                keys = keys.filter(pc.is_in(keys["key"], pa.chunked_array(wanted, pa.string())))
            judge = stable_hash(keys["key"]) % judges if judges > 1 else np.zeros(len(keys), int)
            yield from ((key, pack(some)) for key, some in groups(keys, judge))

    parcels = spread(context, deal(events, weights, readers)).flatMap(send)
    return shuffle(parcels, judges).map(lambda parcel: copies.judge(unpack(parcel[1])))


def read_keys(disk: Disk, sources: list[tuple[int, Source]], replays: bool) -> Iterator[pa.Table]:
    """The keys of the sources' rows, each with the row's address."""

    def addressed() -> Iterator[pa.Table]:
        for number, source in sources:
            state = (
                copies.NEW if source.is_new else copies.KEPT if source.table == EVENTS else copies.SET_ASIDE
            )
            first = 0
            for rows in source.read(disk, copies.KEY_COLUMNS):
                size = len(rows)
                yield pa.table(
                    {
                        **{name: rows[name] for name in copies.KEY_COLUMNS},
                        "origin": rows["origin"] if source.is_new else np.zeros(size, np.int32),
                        "state": np.full(size, state, np.int8),
                        "source": np.full(size, number, np.int32),
                        "row": np.arange(first, first + size, dtype=np.int32),
                    }
                )
                first += size

    return (copies.keys_of(rows, replays) for rows in gathered(addressed(), BLOCK_BYTES))


def write_bundle(disk: Disk, sources: list[Source], bundle: Bundle, verdicts: dict[int, pa.Table]) -> Merged:
    """Writes the bundle's rows as the verdicts on each source have it."""
    merged = Merged()
    if not any(sources[number].is_new or number in verdicts for number in bundle.sources):
        return merged
    table, partition = sources[bundle.sources[0]].table, sources[bundle.sources[0]].partition

    def read(number: int) -> Iterator[pa.Table]:
        return (rows.select(table.names).cast(arrow_schema(table)) for rows in sources[number].read(disk))

    def judged(number: int, *kinds: int) -> np.ndarray:
        if number not in verdicts:
            return np.zeros(0, np.int32)
        return np.unique(
            verdicts[number]["row"].to_numpy()[np.isin(verdicts[number]["verdict"].to_numpy(), kinds)]
        )

    def kept() -> Iterator[pa.Table]:
        for number in bundle.sources:
            gone = judged(number, copies.DISCARD, copies.MOVE)
            merged.copies += len(gone)
            blocks = read(number)
            if len(judged(number, copies.BORROW)):
                blocks = _with_borrowed_results(blocks, verdicts[number], disk, sources)
            yield from _rows_at(blocks, gone, invert=True)

    def set_aside() -> Iterator[pa.Table]:
        for number in bundle.duplicates:
            yield from read(number)
        for number, rows in moved.items():
            yield from _rows_at(read(number), rows)

    merged.files += disk.write(table, partition, kept())
    merged.replaced += [sources[number] for number in bundle.sources if not sources[number].is_new]
    moved = {
        number: rows
        for number in bundle.sources
        if len(rows := np.setdiff1d(judged(number, copies.MOVE), judged(number, copies.DISCARD)))
    }
    if moved:
        merged.files += disk.write(DUPLICATES, partition, set_aside())
        merged.replaced += [sources[number] for number in bundle.duplicates]
    return merged


def _spans(blocks: Iterable[pa.Table], rows: np.ndarray) -> Iterator[tuple[pa.Table, slice, np.ndarray]]:
    """Each block, with the part of the sorted row numbers that is in it, and those counted from its start."""
    first = 0
    for block in blocks:
        part = slice(*np.searchsorted(rows, [first, first + len(block)]))
        yield block, part, rows[part] - first
        first += len(block)


def _rows_at(blocks: Iterable[pa.Table], rows: np.ndarray, invert: bool = False) -> Iterator[pa.Table]:
    for block, _, here in _spans(blocks, rows):
        chosen = np.full(len(block), invert)
        chosen[here] = not invert
        yield block if chosen.all() else take(block, np.flatnonzero(chosen))


def _with_borrowed_results(
    blocks: Iterable[pa.Table], verdicts: pa.Table, disk: Disk, sources: list[Source]
) -> Iterator[pa.Table]:
    loans = verdicts.filter(pc.equal(verdicts["verdict"], copies.BORROW))
    loans = loans.sort_by([("donor_source", "ascending"), ("donor_row", "ascending")])
    field = arrow_schema(EVENTS).field("results")
    lists = pa.concat_arrays(
        [
            rows["results"].cast(field.type).combine_chunks()
            for donor, some in groups(loans, loans["donor_source"].to_numpy())
            for rows in _rows_at(sources[donor].read(disk, ["results"]), some["donor_row"].to_numpy())
        ]
    )
    order = np.argsort(loans["row"].to_numpy())
    for block, part, here in _spans(blocks, loans["row"].to_numpy()[order]):
        choice = np.arange(len(block))
        choice[here] = len(block) + np.arange(len(here))
        offered = pa.chunked_array([*block["results"].chunks, lists.take(order[part])])
        yield block.set_column(block.column_names.index("results"), field, offered.take(choice))
