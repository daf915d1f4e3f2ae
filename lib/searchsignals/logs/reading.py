"""A split of any kind of log file, as batches of JSON records."""

from collections.abc import Iterator

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from searchsignals.errors import UserError
from searchsignals.logs.delimited import delimited_batches
from searchsignals.logs.files import Split
from searchsignals.logs.lines import (
    Batch,
    Reader,
    json_batches,
)


def read_split(split: Split, reader: Reader) -> Iterator[Batch]:
    """The batches of a split. A fault travels as a value, since Spark would bury an exception's message."""
    read = {"json": json_batches, "delimited": delimited_batches, "parquet": _parquet_batches}
    try:
        yield from read[reader.source](split, reader)
    except UserError as error:
        yield Batch(split, fault=f"{split.file.path}: {error}")
    except UnicodeError:
        yield Batch(split, fault=f"{split.file.path} is not {reader.encoding} text; correct ingest.encoding")
    except (OSError, pa.ArrowInvalid) as error:
        yield Batch(split, fault=f"cannot read {split.file.path} ({error}); replace it or move it away")


def _parquet_batches(split: Split, reader: Reader) -> Iterator[Batch]:
    with reader.fs.open_input_file(split.file.path) as stream:
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        columns = [name for name in file.schema_arrow.names if name in reader.columns]
        for rows in file.iter_batches(1000, columns=columns, use_threads=False):
            records = [msgspec.json.encode(row) for row in rows.to_pylist(maps_as_pydicts="lossy")]
            yield Batch(split, records, records)
    yield Batch(split, ended=split.file.mark.size)
