"""The three log jobs beside a plain Spark pipeline, and beside DuckDB turning the same JSON into Parquet."""

from pathlib import Path

import duckdb
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from benchmarks.harness import measured, print_table
from benchmarks.logs.common import megabytes, options, spark_and_folder, time_jobs, warm_up, write_log
from searchsignals.settings.simulate import SimulateSettings
from searchsignals.simulate import write_logs

SPARK_SCHEMA = """
    event_id string, timestamp timestamp, action string, search_id string, user_id string, query string,
    offset int, bucket string, result_id string,
    results array<struct<id:string, kind:string, author:string, media:string, media_id:string, height:double,
                         created_at:timestamp, source:string, features:map<string,double>>>"""
DUCKDB_COLUMNS = """{
    event_id: 'text', timestamp: 'timestamp', action: 'text', search_id: 'text', user_id: 'text',
    query: 'text', "offset": 'int', bucket: 'text', result_id: 'text',
    results: 'struct(id text, kind text, author text, media text, media_id text, height double,
                     created_at timestamp, source text,
                     features struct(text_score double, likes double, followers double, length double))[]'}"""
TOTALS = """
    select (select sum(searches) from '{0}/query_counts/**/*.parquet'), count(*),
        sum(len(list_filter(clicked, lambda hit: hit))) from '{0}/click_sessions/**/*.parquet'"""


def plain_spark(spark: SparkSession, files: list[str], out: Path) -> None:
    """What one would write first: no rejects, late events, sessions, engagements or safe commit."""
    events = spark.read.schema(SPARK_SCHEMA).json(files).dropDuplicates(["event_id"])
    events.write.parquet(f"{out}/events")
    events = spark.read.parquet(f"{out}/events")
    searches = events.where("action = 'search'").withColumn("query", F.lower(F.trim("query")))
    counts = searches.groupBy(F.window("timestamp", "1 minute").start.alias("minute"), "query")
    counts = counts.agg(F.count("*").alias("searches"), F.countDistinct("user_id").alias("users"))
    counts.write.parquet(f"{out}/query_counts")
    page = ["search_id", "user_id", "timestamp", "query"]
    shown = searches.select(*page, F.posexplode("results.id").alias("position", "result_id"))
    clicks = (
        events.where("action = 'click'").select("search_id", "result_id", F.lit(True).alias("hit")).distinct()
    )
    result = F.struct("position", "result_id", F.col("hit").isNotNull().alias("clicked"))
    pages = shown.join(clicks, ["search_id", "result_id"], "left").groupBy(*page)
    pages = pages.agg(F.array_sort(F.collect_list(result)).alias("shown"))
    pages.select(*page, "shown.result_id", "shown.clicked").write.parquet(f"{out}/click_sessions")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument(
        "--simulated", action="store_true", help="the simulator's log, with every field filled"
    )
    arguments = parser.parse_args()
    searches = 20_000 if arguments.quick else 1_000_000
    with spark_and_folder("4g") as (spark, folder):
        logs = folder / "logs"
        if arguments.simulated:
            write_logs(folder, SimulateSettings(days=2, searches_per_minute=searches / 2880, results_share=1))
        else:
            write_log(logs / "search-2026-03-01_00000", range(searches), searches // 2)
        files = [str(path) for path in logs.rglob("search-*")]
        plain_spark(spark, [str(warm_up(spark, folder))], folder / "warm")

        jobs = time_jobs(spark, logs, folder / "ours")
        with measured() as plain:
            plain_spark(spark, files, folder / "plain")
        with measured() as duck:
            source = f"read_json({files}, format = 'nd', columns = {DUCKDB_COLUMNS}, ignore_errors = true)"
            duckdb.connect(config={"threads": 2}).sql(f"copy (from {source}) to '{folder}/duckdb.parquet'")

        print(f"\n{megabytes(logs):,} MB of JSON. Searches, pages and clicks in the outputs:")
        for name in ("ours", "plain"):
            print(f"  {name}: {duckdb.sql(TOTALS.format(folder / name)).fetchall()[0]}")
        timings = {
            **dict(zip(("ingest", "count-queries", "build-sessions"), jobs, strict=True)),
            "All three": sum(jobs),
            "Plain Spark, all three": plain.seconds,
            "DuckDB, JSON to Parquet only": duck.seconds,
        }
        print_table(
            ("Work", "Seconds", "Ratio to plain Spark", "Ratio to DuckDB"),
            ((name, took, took / plain.seconds, took / duck.seconds) for name, took in timings.items()),
        )


if __name__ == "__main__":
    main()
