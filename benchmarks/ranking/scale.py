"""`train-ranker` on a standalone cluster of two one-core workers: time, and the driver's memory.

python -m benchmarks.ranking.scale [--quick]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.harness import print_table
from devtools.cluster import standalone_cluster
from searchsignals import simulate
from searchsignals.tables.logs import CLICK_SESSIONS, EVENTS
from searchsignals.tables.table import Table
from searchsignals.warehouse import Warehouse, layout
from searchsignals.window import DAY, Window

START = datetime(2026, 3, 1, tzinfo=UTC)
PAGES_A_DAY = 250_000


def write_day(warehouse: Warehouse, day: int, count: int) -> None:
    """The simulator's pages, straight into the two tables that the job reads."""
    start = START + day * DAY
    pages = simulate.sample_pages(count, queries=20_000, days=1, start=start)
    results, behaviour, depth = pages.results, pages.behaviour, pages.results.id.shape[1]

    def text(values: np.ndarray) -> pa.Array:
        return pa.array(values.ravel()).cast(pa.string())

    def by_page(values: pa.Array) -> pa.Array:
        return pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32) * depth, values)

    def table(declared: Table, columns: dict[str, pa.Array]) -> pa.Table:
        schema = layout.arrow_schema(declared)
        return pa.table({each.name: columns.get(each.name, pa.nulls(count, each.type)) for each in schema})

    width, moment = len(simulate.FEATURES), pa.timestamp("ms", "UTC")
    names = pa.array(simulate.FEATURES).take(np.tile(np.arange(width), count * depth))
    offsets = np.arange(count * depth + 1, dtype=np.int32) * width
    fields = {
        "id": text(results.id),
        "kind": pa.array(simulate.KINDS).take(results.kind.ravel()),
        "author": text(results.author),
        "media": pa.array(simulate.MEDIA).take(results.media.ravel()),
        "media_id": pa.nulls(count * depth, pa.string()),
        "height": pa.array(results.height.ravel()),
        "created_at": pa.array(results.created_at_ms.ravel(), moment, mask=results.kind.ravel() == 1),
        "source": pa.nulls(count * depth, pa.string()),
        "features": pa.MapArray.from_arrays(offsets, names, pa.array(results.features.ravel())),
    }
    position = np.nonzero(behaviour.engaged)[1] + 1
    likes = pa.StructArray.from_arrays(
        [position, *(pa.repeat(value, len(position)) for value in ("like", 9.0, False))],
        ["position", "action", "seconds", "undone"],
    )
    columns = {
        "search_id": text(day * count + np.arange(count)),
        "user_id": text(pages.user),
        "query": text(pages.query),
        "timestamp": pa.array(pages.timestamp_ms, moment),
        "action": pa.repeat("search", count),
        "offset": pa.repeat(0, count),
        "results": by_page(pa.StructArray.from_arrays(list(fields.values()), list(fields))),
        "result_ids": by_page(fields["id"]),
        "kinds": by_page(fields["kind"]),
        "clicked": by_page(pa.array(behaviour.clicked.ravel())),
        "engaged": by_page(pa.array(behaviour.engaged.ravel())),
        "engagements": pa.ListArray.from_arrays(np.append(0, behaviour.engaged.sum(axis=1).cumsum()), likes),
        "is_bot": pa.repeat(False, count),
    }
    with warehouse.commit() as commit:
        for declared in (EVENTS, CLICK_SESSIONS):
            commit.replace(declared, table(declared, columns), Window(start, start + DAY))


def run(warehouse: Path, master: str, days: int) -> tuple[float, float, float]:
    """Seconds, and the peak resident megabytes of the driver's Python and of its JVM."""
    settings = {"spark.master": master, "spark.driver_memory": "1g", "spark.conf.spark.executor.memory": "2g"}
    settings["spark.conf.spark.driver.host"] = "127.0.0.1"
    command = [Path(sys.executable).with_name("searchsignals"), "train-ranker", "--warehouse", warehouse]
    command += [
        "--end",
        (START + timedelta(days=days)).isoformat(),
        *(f"--set={k}={v}" for k, v in settings.items()),
    ]
    began, peaks = time.perf_counter(), np.zeros(2)
    with psutil.Popen(command, stdout=sys.stderr) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                jvm = sum(child.memory_info().rss for child in driver.children())
                peaks = np.maximum(peaks, [driver.memory_info().rss / 1e6, jvm / 1e6])
            time.sleep(0.1)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, command)
    return time.perf_counter() - began, *peaks.tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count, lengths = (PAGES_A_DAY // 10, (2,)) if parser.parse_args().quick else (PAGES_A_DAY, (2, 8))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for day in range(max(lengths)):
            write_day(Warehouse(folder / "warehouse"), day, count)
        with standalone_cluster(folder / "cluster") as cluster:
            rows = (
                [f"{10 * count * days:,}", *run(folder / "warehouse", cluster.master, days)]
                for days in lengths
            )
            print_table(["Impressions", "Seconds", "Driver Python, MB", "Driver JVM, MB"], rows)


if __name__ == "__main__":
    main()
