"""Following live logs in one Spark application."""

import itertools
import sys
import time
from typing import TYPE_CHECKING, Annotated

from typer import Option

from searchsignals.cli.jobs import running, with_logs
from searchsignals.cli.options import (
    ConfOption,
    FormatOption,
    LogsOption,
    SetOption,
    WarehouseOption,
    settings_from,
)
from searchsignals.errors import Skipped, Unavailable, UserError
from searchsignals.text import printable
from searchsignals.window import iso

if TYPE_CHECKING:
    from searchsignals.runner import Runner

# Time for a log's writer to flush the last second of the minute.
_FLUSH_SECONDS = 1


def command(
    logs: LogsOption = None,
    format: FormatOption = None,
    warehouse: WarehouseOption = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
    every: Annotated[
        int, Option(metavar="SECONDS", min=1, help="Cycles start on these ticks of the clock.")
    ] = 60,
    cycles: Annotated[int | None, Option(metavar="N", min=1, help="Stop after this many.")] = None,
) -> None:
    """Follow live logs, and refresh the trends each minute."""
    settings = with_logs(settings_from(conf, assignments, logs=logs, format=format, warehouse=warehouse))
    with running(settings, brief=False) as runner, runner.group("watch") as parent:
        watcher = Watcher(runner)
        for number in itertools.count(1):
            began = time.time()
            try:
                watcher.cycle()
            except (UserError, Unavailable) as error:
                # Once it is under way, a file caught half written or a restarted MLflow must not end it.
                if number in (1, cycles):
                    raise
                print(f"error: {printable(str(error))}; trying again", file=sys.stderr, flush=True)
            else:
                parent.metrics({"cycle_seconds": time.time() - began}, number)
            if number == cycles:
                return
            time.sleep(seconds_to_wait(began, time.time(), every))


def seconds_to_wait(began: float, now: float, every: int) -> float:
    """Until just after the clock's next tick. A cycle that ran past its tick is followed at once."""
    due = (began - _FLUSH_SECONDS) // every * every + every + _FLUSH_SECONDS
    return min(max(due - now, 0), every)


class Watcher:
    """Runs the batch jobs over and over. They keep all state in the warehouse, so a new one resumes."""

    def __init__(self, runner: "Runner") -> None:
        self._runner = runner
        self._caught_up = False
        self._fitted_days: list[int] = []

    def cycle(self) -> None:
        from searchsignals.trends.clock import DAY
        from searchsignals.trends.schedule import last_list_minute

        runner = self._runner
        if runner.run("ingest").skipped and self._caught_up:
            return
        self._caught_up = False
        runner.run("count-queries")
        try:
            last = last_list_minute(runner.warehouse)
        except Skipped as reason:
            print(f"waiting: {reason}", flush=True)
            return
        # A midnight is fitted when its last minute is seen, and again once that minute is known to be whole.
        # The clock counts too, or one event dated years ahead would hide every midnight until then.
        now = min(last, int(time.time() // 60))
        days = [minute // DAY for minute in (last - 1, last, now - 1, now)]
        if self._fitted_days:
            # The list does not wait for a fit: the day before's models serve until it is done.
            self._detect(now)
        if days != self._fitted_days:
            runner.run("fit-forecast")
            self._detect(now)
        self._fitted_days, self._caught_up = days, True

    def _detect(self, minute: int) -> None:
        from searchsignals.tables.trends import TRENDS
        from searchsignals.trends.clock import time_of, window_of

        self._runner.run("detect-trends")
        rows = self._runner.warehouse.read_arrow(TRENDS, window_of((minute, minute + 1))).sort_by("rank")
        entries = [f"{rank}. {query}" for rank, query in enumerate(rows["query"].to_pylist(), 1)]
        print(printable(f"Trending at {iso(time_of(minute))}: {'  '.join(entries) or 'nothing'}"), flush=True)
