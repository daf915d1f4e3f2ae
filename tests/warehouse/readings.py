"""Three tiny tables, with times in hours."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa

from searchsignals.tables.table import Column, Table
from searchsignals.warehouse.layout import arrow_schema
from searchsignals.window import ALL, Window

COLUMNS = (Column("at", "timestamp", "When"), Column("value", "bigint", "What"))
SOURCE = Table("source", "reading", COLUMNS, (), "hour", "at")
DERIVED = Table("derived", "reading", COLUMNS, (), "date", "at")
MODEL = Table("model", "weight", COLUMNS, (), "fit")


def at(hours):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=hours)


def span(start, end):
    return Window(at(start), at(end))


def rows(values):
    columns = {"at": [at(hours) for hours in values], "value": list(values.values())}
    return pa.table(columns, arrow_schema(SOURCE))


def held(warehouse, table, spans=ALL):
    found = warehouse.read_arrow(table, spans).to_pylist()
    return sorted(((row["at"] - at(0)) / timedelta(hours=1), row["value"]) for row in found)
