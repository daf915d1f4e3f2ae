"""What one new minute of logs costs, as the history grows."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from pyspark.sql import SparkSession

from benchmarks.harness import print_table
from benchmarks.logs.common import options, spark_and_folder, time_jobs, warm_up, write_log


def rows(spark: SparkSession, folder: Path, per_day: int) -> Iterator[tuple[object, ...]]:
    logs, written, minute = folder / "logs", 0, per_day // 1440
    for days in (2.52, 8.52):
        write_log(
            logs / f"history-{days}", range(written, written := int(days * per_day)), per_day, results=1
        )
        time_jobs(spark, logs, folder / "warehouse")
        runs = []
        for _ in range(3):
            write_log(
                logs / f"minute-{written}", range(written, written := written + minute), per_day, results=1
            )
            runs.append(time_jobs(spark, logs, folder / "warehouse"))
        yield f"{days:.1f}", f"{written:,}", *map(median, zip(*runs, strict=True))


def main() -> None:
    per_day = 20_000 if options(__doc__).parse_args().quick else 1_000_000
    with spark_and_folder("1g") as (spark, folder):
        warm_up(spark, folder)
        header = ("Days held", "Searches held", "ingest", "count-queries", "build-sessions")
        print_table(header, rows(spark, folder, per_day))


if __name__ == "__main__":
    main()
