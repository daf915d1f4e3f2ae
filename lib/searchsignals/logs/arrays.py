"""Small steps between Arrow and NumPy that the kernels share."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

Column: TypeAlias = pa.Array | pa.ChunkedArray
_LONG_RUN = 50


def flags(column: Column) -> np.ndarray:
    """A boolean column in NumPy, with null as false."""
    return column.fill_null(False).to_numpy(zero_copy_only=False)


def micros(column: Column) -> np.ndarray:
    return column.cast(pa.int64()).to_numpy()


def codes(column: Column) -> np.ndarray:
    """Equal integers for equal values, and -1 for null."""
    whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return pc.dictionary_encode(whole).indices.fill_null(-1).to_numpy().astype(np.int64)


def stable_hash(strings: Column) -> np.ndarray:
    """A number from 0 to 2**31 for each string, the same in every process."""
    texts = strings.fill_null("").to_numpy(zero_copy_only=False)
    return (hash_array(texts, categorize=False) >> np.uint64(33)).astype(np.int64)


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """Which rows of sorted keys differ from the row before."""
    starts = np.ones(len(keys[0]), bool)
    starts[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return starts


def run_heads(starts: np.ndarray) -> np.ndarray:
    """For each row, the index of the first row of its run."""
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def take(rows: pa.Table, indices: np.ndarray) -> pa.Table:
    """The rows at these indices, in one chunk.

    Arrow takes nested rows value by value. Logs are nearly in order, and copying whole runs is far faster.
    """
    starts = np.flatnonzero(np.diff(indices, prepend=-2) != 1)
    if not 0 < len(starts) * _LONG_RUN <= len(indices):
        return rows.take(indices).combine_chunks()
    runs = map(rows.slice, indices[starts].tolist(), np.diff(starts, append=len(indices)).tolist())
    return pa.concat_tables(runs).combine_chunks()


def groups(rows: pa.Table, keys: np.ndarray) -> Iterator[tuple[int, pa.Table]]:
    """Each key's rows, in their given order. Rows with a negative key are left out."""
    order = np.argsort(keys, kind="stable")
    order = order[keys[order] >= 0]
    if not len(order):
        return
    rows, keys = take(rows, order), keys[order]
    for start, stop in pairwise([*np.flatnonzero(run_starts(keys)).tolist(), len(keys)]):
        yield int(keys[start]), rows.slice(start, stop - start)


def gathered(tables: Iterable[pa.Table], size_bytes: int) -> Iterator[pa.Table]:
    """The same rows in tables of about this size, so that work on many small ones is done in bulk."""
    held, size = [], 0
    for table in filter(len, tables):
        held.append(table)
        size += table.nbytes
        if size >= size_bytes:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)
