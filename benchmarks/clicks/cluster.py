"""The cascade on two one-core workers, beside Spark reading, repartitioning and writing the same pages."""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import in_new_process, measured, print_table
from devtools.cluster import standalone_cluster
from searchsignals import simulate
from searchsignals.clicks.distributed import cached_blocks
from searchsignals.clicks.pages import COLUMNS
from searchsignals.settings.clicks import ClickSettings
from searchsignals.settings.spark import SparkSettings
from searchsignals.spark import SparkStarter

# Millions of pages, the share of them that one query holds, and the work to do.
CASES = {
    "copy": (20, 0, "copy"),
    "fit": (20, 0, "fit"),
    "small": (2, 0, "judge"),
    "skewed": (20, 0.5, "judge"),
}
PAGES_PER_QUERY, CANDIDATES, DEPTH, PAGES_PER_FILE = 20, 14, 10, 200_000


def write_pages(folder: Path, pages: int, head_share: float) -> None:
    """Queries of uneven popularity, each showing ten of its candidates in one of 1,000 noisy orders."""
    rng, queries = np.random.default_rng(0), pages // PAGES_PER_QUERY
    appeal, relevance = rng.beta(2, 6, queries * CANDIDATES), rng.random(queries * CANDIDATES)
    orders = np.argsort(np.arange(CANDIDATES) + rng.normal(0, 2, (1000, CANDIDATES)))[:, :DEPTH]
    folder.mkdir(parents=True)
    for first in range(0, pages, PAGES_PER_FILE):
        search = np.arange(first, min(first + PAGES_PER_FILE, pages))
        query = (queries * rng.random(len(search)) ** 2).astype(np.int64) * (
            rng.random(len(search)) >= head_share
        )
        ids = query[:, None] * CANDIDATES + orders[rng.integers(len(orders), size=len(search))]
        clicked = simulate.browse(rng, appeal[ids], relevance[ids], np.ones(len(search), bool)).clicked
        offsets = np.arange(len(search) + 1, dtype=np.int32) * DEPTH
        columns = {
            "search_id": pa.array(search).cast(pa.string()),
            "timestamp": pa.array(search * 86_400_000 // pages * 1000, pa.timestamp("us", "UTC")),
            "query": pa.array(query).cast(pa.string()),
            "result_ids": pa.ListArray.from_arrays(offsets, pa.array(ids.ravel()).cast(pa.string())),
            "clicked": pa.ListArray.from_arrays(offsets, clicked.ravel()),
            "is_bot": np.zeros(len(search), bool),
        }
        pq.write_table(pa.table(columns), folder / f"{first}.parquet", use_dictionary=False)


def run(master: str, folder: Path, task: str) -> list[object]:
    """Runs as a driver of its own, so that its peak memory is this case's alone."""
    conf = {"spark.executor.memory": "3g", "spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    starter = SparkStarter(SparkSettings(master=master, driver_memory="1g", conf=conf))
    spark = starter.session()
    # A barrier stage waits until both executors are up.
    spark.sparkContext.parallelize(range(2), 2).barrier().mapPartitions(list).count()
    sessions, details = spark.read.parquet(str(folder)), ["", "", ""]
    with tempfile.TemporaryDirectory(dir=folder.parent) as out, measured(True, own_memory=False) as cost:
        if task == "copy":
            with measured() as work:
                sessions.select(*COLUMNS).repartition(80, "query").write.parquet(f"{out}/copy")
            seconds = work.seconds
        else:
            with measured() as whole, cached_blocks(sessions, ClickSettings()) as blocks:
                with measured() as rounds:
                    fit = blocks.fit("cascade")
                with measured() as judging:
                    if task == "judge":
                        blocks.judgments(fit).write.parquet(f"{out}/judgments")
            assert fit.converged
            seconds = whole.seconds - judging.seconds
            after_skip = f"{fit.parameters.behaviour[0]:.3f}"
            details = [
                f"{len(fit.objective)} in {rounds.seconds:.0f} s",
                after_skip,
                round(judging.seconds) or "",
            ]
    starter.stop()
    python_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return [round(seconds), *details, round(python_mb), round(cost.peak_mb)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--keep", type=Path, help="A folder in which the pages are kept for the next run")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, standalone_cluster(Path(scratch)) as cluster:

        def row(case: str) -> list[object]:
            millions, head_share, task = CASES[case]
            pages = millions * (20_000 if options.quick else 1_000_000)
            folder = (options.keep or Path(scratch)).absolute() / f"pages-{pages}-{head_share}"
            if not folder.exists():
                in_new_process(write_pages, folder, pages, head_share)
            return [case, f"{pages:,}", *in_new_process(run, cluster.master, folder, task)]

        header = ["Case", "Pages", "Seconds", "Of which rounds", "After skip", "Then judgments, seconds"]
        print_table([*header, "Driver's Python, MB", "Driver's JVM, MB"], map(row, options.only))


if __name__ == "__main__":
    main()
