import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import psutil

from devtools.processes import alive


def table(warehouse, name):
    """Every row of every partition, read by DuckDB and put in one order."""
    rows = duckdb.read_parquet(f"{warehouse}/{name}/**/*.parquet", hive_partitioning=True)
    exact = [f'"{column}"' for column, kind in zip(rows.columns, rows.types, strict=True) if kind != "DOUBLE"]
    assert len(rows), f"{name} is empty"
    assert len(rows.project(", ".join(exact)).distinct()) == len(rows), f"{name} has no one order"
    return rows.order(", ".join(exact)).df()


def assert_same_tables(first, second, names):
    for name in names:
        pd.testing.assert_frame_equal(table(first, name), table(second, name), rtol=1e-6, obj=name)


def sql(airflow, query):
    with closing(sqlite3.connect(airflow.home / "airflow.db", timeout=30)) as database:
        return database.execute(query).fetchall()


def task_logs(airflow):
    return "".join(path.read_text() for path in (airflow.home / "logs").glob("dag_id=*/**/*.log"))


def drivers(conf):
    """The Python drivers of jobs that were given this settings file, which only this test knows."""
    found = psutil.process_iter(["cmdline", "name"])
    return [
        one
        for one in found
        if str(conf) in (one.info["cmdline"] or ()) and "python" in one.info["name"] and alive(one)
    ]
