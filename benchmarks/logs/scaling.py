"""The three log jobs on one day of logs and on ten times the traffic, with and without skew."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from pyspark.sql import SparkSession

from benchmarks.harness import measured, print_table
from benchmarks.logs.common import megabytes, options, spark_and_folder, time_jobs, warm_up, write_log


def rows(spark: SparkSession, folder: Path, smaller: int) -> Iterator[tuple[object, ...]]:
    for skewed in (False, True):
        totals = []
        for searches in (smaller, 10 * smaller):
            write_log(folder / "run/logs/log", range(searches), searches, skewed=skewed)
            with measured(memory=True, own_memory=False) as cost:
                jobs = time_jobs(spark, folder / "run/logs", folder / "run/warehouse")
            totals.append(sum(jobs))
            size = megabytes(folder / "run/logs")
            yield skewed, f"{searches:,}", size, *jobs, totals[-1] / totals[0], round(cost.peak_mb)
            shutil.rmtree(folder / "run")


def main() -> None:
    smaller = 8_000 if options(__doc__).parse_args().quick else 400_000
    with spark_and_folder("1g") as (spark, folder):
        warm_up(spark, folder)
        header = ("Skewed", "Searches", "MB", "ingest", "count-queries", "build-sessions", "Ratio", "Peak MB")
        print_table(header, rows(spark, folder, smaller))


if __name__ == "__main__":
    main()
