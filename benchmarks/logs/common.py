"""A generated log of any size and skew, and the three jobs timed on it."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from pyspark.sql import SparkSession

from benchmarks.harness import measured
from searchsignals.logs.counts import count_queries
from searchsignals.logs.ingest import ingest
from searchsignals.logs.sessions import build_sessions
from searchsignals.settings import Settings
from searchsignals.settings.spark import SparkSettings
from searchsignals.spark import SparkStarter
from searchsignals.warehouse import Warehouse
from searchsignals.window import ALL

START_MS = 1_772_323_200_000


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a fiftieth of the size")
    return parser


@contextmanager
def spark_and_folder(driver_memory: str) -> Iterator[tuple[SparkSession, Path]]:
    starter = SparkStarter(SparkSettings(master="local[2]", driver_memory=driver_memory))
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield starter.session(), Path(folder)
        finally:
            starter.stop()


def write_log(path: Path, numbers: range, per_day: int, results: int = 10, skewed: bool = False) -> None:
    """Searches whose results have four features, a click on every other one, and 1% of lines twice.

    With `skewed`, one query and one user each make a third of the searches.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.sql(f"""
        copy (
            with searches as (
                select n, {START_MS} + n * 86400000 // {per_day} ms,
                    if({skewed} and hash(n, 1) % 3 = 0, 0, exp(hash(n, 2) % 1400000 / 1e5)::int) q,
                    if({skewed} and hash(n, 3) % 3 = 0, 0, hash(n, 4) % {per_day // 5}) u
                from range({numbers.start}, {numbers.stop}) t(n))
            select unnest(list_resize(lines, len(lines) - (n % 2)::int) || lines[:if(n % 67 = 0, 1, 0)])
            from (select n, [
                to_json({{event_id: 'e' || n, timestamp: strftime(epoch_ms(ms), '%Y-%m-%dT%H:%M:%S.%gZ'),
                    action: 'search', search_id: 's' || n, user_id: 'u' || u, query: 'Query ' || q,
                    results: [{{id: 'r' || (q * 100 + (n + k) % 40), features: {{
                        text_score: hash(n, k) % 10000 / 1e3, likes: hash(q, k) % 500,
                        followers: hash(k, q) % 90000, length: hash(k, n) % 280}}}}
                        for k in range({results})]}}),
                to_json({{event_id: 'c' || n,
                    timestamp: strftime(epoch_ms(ms + 9000), '%Y-%m-%dT%H:%M:%S.%gZ'),
                    action: 'click', search_id: 's' || n, result_id: 'r' || (q * 100 + (n + n % 7) % 40)}})
            ] lines from searches)
        ) to '{path}' (format csv, header false, quote '', escape '', delimiter '\t')""")


def time_jobs(spark: SparkSession, logs: Path, folder: Path) -> list[float]:
    """Seconds for ingest, count-queries and build-sessions, commits included."""
    warehouse, settings = Warehouse(folder), Settings(logs=str(logs))
    jobs = [
        lambda: ingest(spark, warehouse, settings),
        lambda: count_queries(spark, warehouse, ALL),
        lambda: build_sessions(spark, warehouse, ALL, settings),
    ]
    seconds = []
    for job in jobs:
        with measured() as cost:
            job()
        seconds.append(cost.seconds)
    return seconds


def warm_up(spark: SparkSession, folder: Path) -> Path:
    """Runs the jobs on a small log, which is returned, so that start-up is in no figure."""
    write_log(folder / "small/log", range(10_000), 10_000)
    time_jobs(spark, folder / "small", folder / "warm")
    shutil.rmtree(folder / "warm")
    return folder / "small"


def megabytes(folder: Path) -> int:
    return round(
        sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
        / 1e6
    )
