"""Scoring a day beside ingesting it, and the cycles of `watch`, at a million distinct queries a day.

python -m benchmarks.trends_speed [--quick]

The logs hold only searches, with no results, which makes ingest as quick as it gets.
"""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import measured, print_table
from searchsignals.cli.watch import Watcher
from searchsignals.runner import Runner
from searchsignals.settings.loading import load_settings
from searchsignals.simulate.traffic import Mix, traffic
from searchsignals.trends.clock import DAY, HOUR, minute_of, window_of
from searchsignals.window import Window

START = datetime(2026, 5, 4, tzinfo=UTC)
HISTORY_DAYS = 8
CYCLES = 5
MIX = Mix(vocabulary=6_000_000, tail_exponent=0.8, bursts_per_day=60, burst_share=0.15, new_query_share=0.5)


class Logs:
    """Simulated searches, written a stretch of minutes at a time."""

    def __init__(self, folder: Path, searches_per_minute: float) -> None:
        self.folder = folder
        self.drawn = traffic(np.random.default_rng(0), START, HISTORY_DAYS + 1.5, searches_per_minute, MIX)
        self.texts = pa.array(self.drawn.texts)

    def rows(self, start: int, end: int) -> slice:
        return slice(*np.searchsorted(self.drawn.timestamp_ms, [start * 60_000, end * 60_000]))

    def append(self, start: int, end: int) -> None:
        for hour in range(start, end, HOUR):
            rows = self.rows(hour, min(hour + HOUR, end))
            numbers = (np.arange(rows.start, rows.stop), self.drawn.timestamp_ms[rows], self.drawn.user[rows])
            number, time, user = (pa.array(each).cast(pa.string()) for each in numbers)
            parts = (
                '{"action":"search","event_id":"e',
                number,
                '","search_id":"s',
                number,
                '","timestamp":',
                time,
            )
            parts += (',"user_id":"u', user, '","query":"', self.texts.take(self.drawn.query[rows]), '"}\n')
            with (self.folder / f"{hour // HOUR}.jsonl").open("a", encoding="utf-8") as file:
                file.write("".join(pc.binary_join_element_wise(*parts, "").to_pylist()))


def measure(folder: Path, searches_per_minute: float) -> Iterator[list[object]]:
    (folder / "logs").mkdir()
    logs, first = Logs(folder / "logs", searches_per_minute), minute_of(START)
    midnight = first + HISTORY_DAYS * DAY
    day, noon = (midnight, midnight + DAY), midnight + DAY + 11 * HOUR + 30
    queries = logs.drawn.query[logs.rows(*day)]

    def timed(name: str, work: Callable[[], object]) -> list[object]:
        with contextlib.redirect_stdout(sys.stderr), measured() as cost:
            work()
        return [name, round(cost.seconds, 1)]

    def catch_up() -> None:
        runner.run("ingest")
        runner.run("count-queries")

    with Runner(
        load_settings(values={"logs": str(logs.folder), "warehouse": str(folder / "warehouse")})
    ) as runner:
        logs.append(first, midnight)
        yield timed(f"Ingest and count {HISTORY_DAYS} days of history", catch_up)
        last_day = Window(window_of((midnight - DAY, midnight)).start)
        yield timed("fit-forecast, one midnight", lambda: runner.run("fit-forecast", last_day))
        logs.append(*day)
        size = f"{len(queries):,} searches, {len(np.unique(queries)):,} distinct"
        yield timed(f"ingest, the next day ({size})", lambda: runner.run("ingest"))
        yield timed("count-queries, that day", lambda: runner.run("count-queries"))
        yield timed("detect-trends, its 1,440 minutes", lambda: runner.run("detect-trends", window_of(day)))
        logs.append(day[1], noon)
        watcher = Watcher(runner)
        yield timed("watch, first cycle: every fit and list still missing", watcher.cycle)
        for minute in range(noon, noon + CYCLES):
            logs.append(minute, minute + 1)
            yield timed("watch, one new minute", watcher.cycle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Work", "Seconds"], measure(Path(folder), 30 if parser.parse_args().quick else 1500))


if __name__ == "__main__":
    main()
