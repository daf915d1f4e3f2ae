import duckdb
import pytest

from searchsignals.errors import UserError
from searchsignals.tables import TABLES
from searchsignals.tables.table import Table
from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.layout import arrow_schema
from searchsignals.window import ALL
from tests.warehouse.readings import COLUMNS, DERIVED, MODEL, SOURCE, at, held, rows, span


def replace_in_steps(warehouse, convert):
    with warehouse.commit() as commit:
        assert commit.replace(SOURCE, convert(rows({0.25: 1, 0.75: 2, 5: 3, 30: 4}))) == 4
    with warehouse.commit() as commit:
        assert commit.replace(SOURCE, convert(rows({0.5: 9})), span(0.5, 6)) == 1
    assert held(warehouse, SOURCE) == [(0.25, 1), (0.5, 9), (30, 4)]
    with warehouse.commit() as commit:
        assert commit.replace(SOURCE, convert(rows({})), span(24, 48)) == 0
    assert held(warehouse, SOURCE) == [(0.25, 1), (0.5, 9)]
    assert warehouse.extent(SOURCE) == span(0, 1)


def test_replacing_a_span_keeps_the_rest_and_leaves_nothing_stale(tmp_path):
    replace_in_steps(Warehouse(tmp_path), lambda table: table)


def test_spark_writes_the_same_in_a_folder_with_an_awkward_name(spark, tmp_path):
    warehouse = Warehouse(tmp_path / "my [new] 100% {data}")
    assert warehouse.read(spark, SOURCE).count() == 0
    replace_in_steps(warehouse, spark.createDataFrame)
    assert [row.value for row in warehouse.read(spark, SOURCE, span(0.5, 9)).collect()] == [9]


def test_a_hadoop_uri_holds_a_warehouse(spark, tmp_path):
    spark._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.tables.link./data", tmp_path.as_uri())
    warehouse = Warehouse("viewfs://tables/data/warehouse")
    with warehouse.writer("job"):
        replace_in_steps(warehouse, spark.createDataFrame)
    assert held(Warehouse(tmp_path / "warehouse"), SOURCE) == [(0.25, 1), (0.5, 9)]


def test_duckdb_reads_the_partitions(tmp_path):
    with Warehouse(tmp_path).commit() as commit:
        commit.replace(SOURCE, rows({1: 5, 31: 7}))
    query = f"select date::text, hour::int, value from '{tmp_path}/source/**/*.parquet' order by 1"
    assert duckdb.sql(query).fetchall() == [("2026-03-01", 1, 5), ("2026-03-02", 7, 7)]


def test_a_commit_that_raises_changes_nothing(tmp_path):
    warehouse = Warehouse(tmp_path)
    with pytest.raises(ValueError, match="outside"), warehouse.commit() as commit:
        commit.replace(DERIVED, rows({1: 1}))
        commit.replace(SOURCE, rows({9: 1}), span(0, 1))
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_model_table_is_read_at_its_latest_fit(tmp_path):
    warehouse = Warehouse(tmp_path)
    for hours, value in ((48, 2), (24, 1), (48, 3)):
        with warehouse.commit() as commit:
            commit.replace_fit(MODEL, rows({0: value}), at(hours))
    assert warehouse.fits(MODEL) == [at(24), at(48)]
    assert held(warehouse, MODEL) == [(0, 3)]
    assert warehouse.read_arrow(MODEL, fit=at(24))["value"].to_pylist() == [1]


def test_the_backlog_is_what_is_new_in_the_window_and_what_late_data_touched(tmp_path):
    warehouse = Warehouse(tmp_path)

    def arrive(values):
        with warehouse.commit() as commit:
            commit.replace(SOURCE, rows(values), [span(hour, hour + 1) for hour in values])

    def build(window=ALL, recipe=""):
        backlog = warehouse.backlog(DERIVED, SOURCE, window, recipe=recipe)
        with warehouse.commit() as commit:
            commit.replace(DERIVED, warehouse.read_arrow(SOURCE, backlog.spans), backlog)
        return backlog.spans

    arrive({1: 1, 25: 2, 49: 3})
    assert build(span(0, 24)) == [span(1, 24)]
    assert build(span(0, 24)) == []
    arrive({3: 4, 50: 5})
    assert build(span(24, 48)) == [span(3, 4), span(24, 48)]
    assert build() == [span(48, 51)]
    assert held(warehouse, DERIVED) == held(warehouse, SOURCE)
    assert build(span(0, 1), recipe="other") == [span(1, 2), span(3, 4), span(25, 26), span(49, 51)]


def test_a_table_from_a_later_release_is_refused(tmp_path):
    warehouse = Warehouse(tmp_path)
    with warehouse.commit() as commit:
        commit.replace(Table("source", "reading", COLUMNS, (), "hour", "at", format_version=2), rows({1: 1}))
    with pytest.raises(UserError, match="format version 2"):
        warehouse.read_arrow(SOURCE)


def test_declared_types_mean_the_same_to_spark_and_arrow(spark):
    from pyspark.sql.pandas.types import from_arrow_schema
    from pyspark.sql.types import StructType

    for table in TABLES.values():
        assert from_arrow_schema(arrow_schema(table)) == StructType.fromDDL(table.ddl)
