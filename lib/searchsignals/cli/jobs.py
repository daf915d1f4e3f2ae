"""The commands that run Spark jobs."""

import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from searchsignals.cli.options import (
    ConfOption,
    EndOption,
    FormatOption,
    LogsOption,
    SetOption,
    StartOption,
    WarehouseOption,
    settings_from,
)
from searchsignals.errors import UserError
from searchsignals.graph import Job
from searchsignals.window import ALL, Window

if TYPE_CHECKING:
    from searchsignals.runner import Runner
    from searchsignals.settings import Settings

OutcomeOption = Annotated[
    Path | None,
    Option("--outcome", metavar="FILE", help="Write how the job ended as JSON, for a scheduler to read."),
]
_GRACE_SECONDS = 3


def job_command(job: Job) -> Callable[..., None]:
    """The command of a declared job."""

    def on_logs(
        logs: LogsOption = None,
        format: FormatOption = None,
        warehouse: WarehouseOption = None,
        conf: ConfOption = None,
        assignments: SetOption = None,
        outcome: OutcomeOption = None,
    ) -> None:
        with _reported(outcome) as report:
            settings = settings_from(conf, assignments, logs=logs, format=format, warehouse=warehouse)
            _run_job(job, with_logs(settings), ALL, report)

    def on_tables(
        warehouse: WarehouseOption = None,
        conf: ConfOption = None,
        assignments: SetOption = None,
        start: StartOption = None,
        end: EndOption = None,
        outcome: OutcomeOption = None,
    ) -> None:
        with _reported(outcome) as report:
            window, settings = Window.parse(start, end), settings_from(conf, assignments, warehouse=warehouse)
            _run_job(job, _with_warehouse(settings), window, report)

    return on_logs if job.reads_logs else on_tables


def run(
    logs: LogsOption = None,
    format: FormatOption = None,
    warehouse: WarehouseOption = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
    start: StartOption = None,
    end: EndOption = None,
) -> None:
    """Run the pipeline, from ingest to train-ranker."""
    window = Window.parse(start, end)
    settings = settings_from(conf, assignments, logs=logs, format=format, warehouse=warehouse)
    with running(with_logs(settings)) as runner:
        runner.run_pipeline(window)


@contextmanager
def running(settings: "Settings", brief: bool = True) -> Iterator["Runner"]:
    """A runner for a process of its own, which ends when it is told to or when spark-submit dies."""
    from searchsignals.runner import Runner
    from searchsignals.spark import submitted

    def terminate(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, terminate)
    if submitted():
        threading.Thread(target=_follow_parent, args=(os.getppid(),), daemon=True).start()
    with Runner(settings, brief) as runner:
        yield runner


def _run_job(job: Job, settings: "Settings", window: Window, report: dict[str, object]) -> None:
    with running(settings) as runner:
        try:
            runner.run(job.name, window)
        finally:
            report.update(asdict(runner.latest) if runner.latest else {})


@contextmanager
def _reported(path: Path | None) -> Iterator[dict[str, object]]:
    """What the block reports goes to the file, however the block ends."""
    report: dict[str, object] = {}
    try:
        yield report
    except UserError as error:
        report["refused"] = str(error)
        raise
    finally:
        if path:
            path.write_text(json.dumps(report))


def _follow_parent(parent: int) -> None:
    """A scheduler's time-out kills spark-submit's JVM alone, which would leave this driver writing."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


def with_logs(settings: "Settings") -> "Settings":
    settings.named_logs()  # before Spark starts
    return settings


def _with_warehouse(settings: "Settings") -> "Settings":
    from searchsignals.warehouse.stores import local_path

    if (folder := local_path(settings.warehouse)) and not folder.exists():
        raise UserError(f"there is no warehouse at {folder}; give --warehouse, or run `ingest` first")
    return settings
