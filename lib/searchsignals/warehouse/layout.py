"""How a declared table maps onto folders, Arrow types and row filters."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache, reduce
from operator import or_
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.tables.table import Table
from searchsignals.window import DAY, EPOCH, HOUR, Window

if TYPE_CHECKING:
    from pyspark.sql import Column

_SIMPLE_TYPES = {
    "string": pa.string(),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
}
_FIT_FOLDER = "fit=%Y%m%dT%H%M%SZ"


@cache
def arrow_schema(table: Table) -> pa.Schema:
    """The declared schema. Spark's own parser of these types needs a JVM."""
    return pa.schema([(c.name, _arrow_type(iter(re.findall(r"\w+|[<>,]", c.type)))) for c in table.columns])


def _arrow_type(tokens: Iterator[str]) -> pa.DataType:
    name = next(tokens)
    if name in _SIMPLE_TYPES:
        return _SIMPLE_TYPES[name]
    inner = []
    while next(tokens) != ">":
        inner.append(pa.field(next(tokens), _arrow_type(tokens)) if name == "struct" else _arrow_type(tokens))
    return pa.struct(inner) if name == "struct" else {"array": pa.list_, "map": pa.map_}[name](*inner)


def fit_partition(fit: datetime) -> str:
    return fit.astimezone(UTC).strftime(_FIT_FOLDER)


def fit_of(partition: str) -> datetime:
    return datetime.strptime(partition, _FIT_FOLDER).replace(tzinfo=UTC)


def time_partition(table: Table, time: datetime) -> str:
    """The folder, below the table's, for rows at a time in UTC."""
    return f"date={time.date()}" + (f"/hour={time:%H}" if table.partitioning == "hour" else "")


def span_of(partition: str) -> Window:
    """The times that `date=2026-03-01` or `date=2026-03-01/hour=07` holds."""
    date, _, hour = partition.removeprefix("date=").partition("/hour=")
    start = datetime.fromisoformat(date).replace(hour=int(hour or 0), tzinfo=UTC)
    return Window(start, start + (HOUR if hour else DAY))


def split_by_partition(table: Table, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    """Each partition's rows, in their given order."""
    unit = "hour" if table.partitioning == "hour" else "day"
    starts = pc.floor_temporal(rows[table.time_column], unit=unit)
    order = pc.sort_indices(starts)
    rows, offset = rows.take(order), 0
    for run in pc.value_counts(starts.take(order)).to_pylist():
        yield time_partition(table, run["values"]), rows.slice(offset, run["counts"])
        offset += run["counts"]


def partition_columns(table: Table) -> dict[str, Column]:
    """The same folders as `time_partition`, whatever the session's time zone."""
    from pyspark.sql import functions as F

    hours = f"floor(unix_seconds(`{table.time_column}`) / 3600)"
    date = {"date": F.expr(f"date_from_unix_date(cast(floor({hours} / 24) as int))")}
    hour = {"hour": F.expr(f"lpad(cast(pmod({hours}, 24) as string), 2, '0')")}
    return {"hour": date | hour, "date": date, "fit": {}}[table.partitioning]


def spark_within(column: str, spans: Iterable[Window]) -> Column:
    """Whether a Spark timestamp column lies in one of the spans."""
    from pyspark.sql import functions as F

    def literal(time: datetime) -> str:
        return f"timestamp_micros({(time - EPOCH) // time.resolution}L)"

    tests = [f"`{column}` >= {literal(span.low)} and `{column}` < {literal(span.high)}" for span in spans]
    return F.expr(" or ".join(tests) or "false")


def arrow_within(column: str, spans: Iterable[Window]) -> pc.Expression:
    """Whether an Arrow timestamp column lies in one of the spans."""
    tests = [(pc.field(column) >= span.low) & (pc.field(column) < span.high) for span in spans]
    return reduce(or_, tests, pc.scalar(False))
