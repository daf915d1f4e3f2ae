"""Log formats, each a mapping in Spark SQL from a record onto the event schema."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from searchsignals.errors import UserError
from searchsignals.logs.lines import NOT_JSON, NOT_UTF8, Batch, strict_json

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from searchsignals.settings.logs import LogFormat

# Batches cross the JVM as rows: one for each record, and one with the rest of the batch pickled.
_CARRIER = "_line binary, _record string, _batch binary"
_MISFIT, _UNWANTED = b"?", b""
LEFT_OUT = "left out by the format"


def find_format(name: str, own: dict[str, LogFormat]) -> LogFormat | None:
    """A mapping from the settings or from conf/formats.toml. `scribe` needs none."""
    import tomllib
    from importlib.resources import files

    from searchsignals.settings.logs import LogFormat

    built_in = tomllib.loads((files("searchsignals.conf") / "formats.toml").read_text("utf-8"))["formats"]
    if name in own:
        return own[name]
    if name in built_in:
        return LogFormat(**built_in[name])
    if name == "scribe":
        return None
    known = ", ".join(["scribe", *built_in, *own])
    raise UserError(
        f"there is no format {name!r}; use one of {known}, or define formats.{name} in the settings"
    )


def column_names(spark: SparkSession, name: str, mapping: LogFormat) -> tuple[str, ...]:
    """The fields that a mapping reads. A fault in it is reported here, before any log is read."""
    from pyspark.errors import PySparkException
    from pyspark.logger import PySparkLogger
    from pyspark.sql.types import StructType

    # PySpark would also print the error, with a Java stack, as JSON.
    logger = PySparkLogger.getLogger("DataFrameQueryContextLogger")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        _mapped(spark.createDataFrame([], _CARRIER), mapping)
        columns = StructType.fromDDL(mapping.columns)
    except PySparkException as error:
        said = str(error).strip().splitlines()[0].partition(" SQLSTATE")[0]
        raise UserError(
            f"Spark refuses the mapping ({said}); correct formats.{name} in the settings"
        ) from None
    finally:
        logger.disabled = was_disabled
    return tuple(columns.fieldNames())  # type: ignore[attr-defined]


def map_and_consume(
    spark: SparkSession,
    mapping: LogFormat,
    timezone: str,
    sources: list[Any],
    read: Callable[[Any], Iterable[Batch]],
    consume: Callable[[Iterable[Batch]], Any],
) -> list[Any]:
    """`consume(read(source))` in a task for each source, with the records mapped on the way."""
    # A session of its own, so that the user's settings change no result and a bad cast fails no job.
    session = spark.newSession()
    session.conf.set("spark.sql.ansi.enabled", "false")
    session.conf.set("spark.sql.session.timeZone", timezone)
    session.conf.set("spark.sql.mapKeyDedupPolicy", "LAST_WIN")
    session.conf.set("spark.sql.legacy.timeParserPolicy", "CORRECTED")
    session.conf.set("spark.sql.execution.arrow.maxBytesPerBatch", str(16 << 20))
    shared, made_here = spark.sparkContext.broadcast(sources), mapping.source != "json"

    def send(numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for block in numbers:
            for number in block["id"].to_pylist():
                for batch in read(shared.value[number]):
                    yield _to_rows(batch if made_here else _well_formed(batch))

    def receive(rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch({"result": [pickle.dumps(consume(_from_rows(rows)))]})

    carried = session.range(len(sources), numPartitions=len(sources)).mapInArrow(send, _CARRIER)
    results = _mapped(carried, mapping).mapInArrow(receive, "result binary").collect()
    shared.destroy()
    return [pickle.loads(row.result) for row in results]


def _mapped(carried: DataFrame, mapping: LogFormat) -> DataFrame:
    from pyspark.sql import functions as F

    parsed = F.from_json(
        "_record", f"{mapping.columns}, _misfit string", {"columnNameOfCorruptRecord": "_misfit"}
    )
    event = F.struct(*(F.expr(expression).alias(name) for name, expression in mapping.fields.items()))
    as_json = F.to_json(event, {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'", "timeZone": "UTC",
                                "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"})  # fmt: skip
    wanted = F.expr(mapping.where)
    record = (
        F.when(F.col("_line").isNull(), None)
        # A field that does not fit is null, which must not pass for a record that the mapping leaves out.
        .when(F.col("_misfit").isNotNull() & F.coalesce(wanted, F.lit(True)), _MISFIT.decode())
        .when(wanted, as_json)
        .otherwise(_UNWANTED.decode())
    )
    # `inline` is a generator, which keeps the optimizer from parsing the record once for each use of a field.
    fields = carried.select("_line", "_batch", F.inline(F.array(parsed)))
    return fields.select("_line", record.cast("binary").alias("_record"), "_batch")


def _well_formed(batch: Batch) -> Batch:
    """Spark's parser is lax: it would drop whatever follows a line's first object."""
    lines, records = [], []
    for line in batch.lines:
        try:
            records.append(strict_json(line))
            lines.append(line)
        except ValueError as error:
            batch.rejected.append((NOT_UTF8 if isinstance(error, UnicodeError) else NOT_JSON, line))
    return replace(batch, lines=lines, records=records)


def _to_rows(batch: Batch) -> pa.RecordBatch:
    rest = pickle.dumps(replace(batch, lines=[], records=[]))
    return pa.record_batch(
        {
            "_line": pa.array([*batch.lines, None], pa.binary()),
            "_record": pa.array([*batch.records, None], pa.string()),
            "_batch": pa.array([*(None for _ in batch.lines), rest], pa.binary()),
        }
    )


def _from_rows(blocks: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    held: list[tuple[bytes, bytes]] = []
    for block in blocks:
        for line, record, rest in zip(*(column.to_pylist() for column in block.columns), strict=True):
            if rest is None:
                held.append((line, record))
                continue
            batch = pickle.loads(rest)
            for line, record in held:
                if record == _UNWANTED:
                    batch.ignored[LEFT_OUT] += 1
                elif record == _MISFIT:
                    batch.rejected.append(("a field does not fit the format's columns", line))
                else:
                    batch.lines.append(line)
                    batch.records.append(record)
            held = []
            yield batch
