"""What executors run. Blocks and judgments cross between Spark's SQL and RDD sides as single byte strings."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.clicks.blocks import Block, encode
from searchsignals.clicks.pages import Pages
from searchsignals.clicks.parameters import Parameters
from searchsignals.clicks.solver import Solver, Sums
from searchsignals.tables.clicks import JUDGMENTS

SEPARATOR = b"\xff"  # between a page's ids; no UTF-8 text holds it


def encode_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if held := list(batches):
        table = pa.Table.from_batches(held)
        ids = pc.split_pattern(table["result_ids"], SEPARATOR).cast(pa.list_(pa.large_string()))
        table = table.drop_columns("result_ids").append_column("result_ids", ids)
        block = encode(replace(Pages.of(table), held_out=table["held_out"].to_numpy()))
        yield pa.record_batch({"block": [pickle.dumps(block, pickle.HIGHEST_PROTOCOL)]})


def sums(block: Block, parameters: Parameters, with_held_out: bool) -> Sums:
    return Solver(block if with_held_out else block.select(~block.held_out), parameters).sums(parameters)


def judge(block: Block, parameters: Parameters, patience_sd: float) -> Iterator[tuple[bytes]]:
    table = Solver(block, parameters).judgments(parameters, patience_sd).select(JUDGMENTS.names)
    for name in JUDGMENTS.key:
        table = table.set_column(table.schema.get_field_index(name), name, table[name].cast(pa.string()))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=50_000)
    yield (sink.getvalue().to_pybytes(),)


def unpack_judgments(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for stream in batch.column(0):
            yield from pa.ipc.open_stream(stream.as_buffer())
