"""Running jobs: each under its lock and in an MLflow run, all in one Spark application."""

from __future__ import annotations

import hashlib
import importlib
import re
import textwrap
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

from searchsignals.errors import Skipped, UserError
from searchsignals.graph import JOBS, PIPELINE, Job, writers
from searchsignals.progress import progress
from searchsignals.settings import Settings
from searchsignals.spark import SparkStarter
from searchsignals.tables.table import Table
from searchsignals.text import printable
from searchsignals.tracking.provenance import origin_tags, parameters
from searchsignals.window import ALL, Window

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from searchsignals.tracking.runs import Tracker, Tracking
    from searchsignals.warehouse import Warehouse

_ATTEMPTS = 3
_FILE_WAS_REPLACED = re.compile("FILE_NOT_EXIST|PATH_NOT_FOUND|FileNotFound")


@dataclass
class Outcome:
    """How a job ended. `skipped` is the reason when it had nothing to do."""

    job: str
    mlflow_run_id: str
    mlflow_url: str
    skipped: str | None = None
    lines: list[str] = field(default_factory=list)
    headlines: list[str] = field(default_factory=list)


class JobRun:
    """What a job script works with."""

    def __init__(self, name: str, runner: Runner, window: Window, tracker: Tracker) -> None:
        self.settings, self.warehouse = runner.settings, runner.warehouse
        self.window, self.tracker = window, tracker
        self.outcome = Outcome(name, tracker.run_id, tracker.url)
        self.measures: dict[str, float] = defaultdict(float)
        self._runner = runner

    @property
    def spark(self) -> SparkSession:
        return self._runner.spark.session()

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Show progress on a part of the job, and log its time."""
        began = time.monotonic()
        with progress(f"[{self.outcome.job}] {name}", self._tasks_done):
            yield
        self.measures[f"seconds.{name.replace(' ', '_')}"] += time.monotonic() - began

    def say(self, text: str, headline: bool = False) -> None:
        """Print a result, which also describes the MLflow run. A summary repeats the headlines."""
        self.outcome.lines.append(text)
        if headline:
            self.outcome.headlines.append(text)
        print(printable(text), flush=True)

    def rows_read(self, table: Table | str, count: int) -> None:
        self.measures[f"rows_in.{table if isinstance(table, str) else table.name}"] = count

    def _tasks_done(self) -> str:
        if not (spark := self._runner.spark.running):
            return ""
        status = spark.sparkContext.statusTracker()
        stages = [stage for stage in map(status.getStageInfo, status.getActiveStageIds()) if stage]
        done, tasks = sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)
        return f", {done} of {tasks} tasks" if tasks else ""


class Runner:
    """Runs jobs with one set of settings. As a context manager, it stops the Spark that it started.

    `brief` says that the logs will not grow while it runs, so Spark may be tuned to their present size.
    """

    def __init__(self, settings: Settings, brief: bool = False) -> None:
        self.settings = settings
        inputs = [location for location in (settings.logs, settings.warehouse) if location]
        self.spark = SparkStarter(settings.spark, inputs if brief else ())
        self.latest: Outcome | None = None
        self._parent: Tracker | None = None
        self._children: dict[tuple[str, Window], Tracker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.spark.stop()

    @cached_property
    def warehouse(self) -> Warehouse:
        from searchsignals.warehouse import Warehouse
        from searchsignals.warehouse.journal import COMMIT_LOCK

        warehouse = Warehouse(self.settings.warehouse, self.spark.session)
        try:
            with warehouse.store.lock(COMMIT_LOCK):
                return warehouse
        except OSError as error:
            raise UserError(f"cannot write to the warehouse ({error}); choose another --warehouse") from None

    @cached_property
    def tracking(self) -> Tracking:
        self.spark.start()  # The JVM boots while MLflow is imported.
        self.warehouse  # noqa: B018
        from searchsignals.tracking.runs import Tracking

        return Tracking(self.settings.warehouse)

    def run(self, name: str, window: Window = ALL) -> Outcome:
        """Run one job, after any other run of it on this warehouse has ended."""
        tracking = self.tracking
        warehouse_id = hashlib.sha256(self.warehouse.store.uri("").encode()).hexdigest()[:12]
        identity = {"job": name, "warehouse_id": warehouse_id}
        with self.warehouse.writer(name):
            tracking.fail_abandoned(identity)
            with self._tracker(name, identity, window) as tracker:
                began = time.monotonic()
                job = JobRun(name, self, window, tracker)
                self.latest = job.outcome
                self._attempt(job)
                self._record(job, time.monotonic() - began)
        return job.outcome

    def run_pipeline(self, window: Window = ALL) -> list[Outcome]:
        """Run every job from `ingest` to `train-ranker`, under one parent run."""
        with self.group("run", window) as parent:
            outcomes = [self.run(job.name, ALL if job.reads_logs else window) for job in PIPELINE]
            parent.tags(_description([line for outcome in outcomes for line in outcome.headlines]))
        return outcomes

    @contextmanager
    def group(self, name: str, window: Window = ALL) -> Iterator[Tracker]:
        """A parent in MLflow for the jobs run inside the block.

        A job that repeats there over the same window stays one run, with a step for each time.
        """
        with self._tracker(name, {}, window) as self._parent:
            try:
                yield self._parent
            finally:
                self._parent, self._children = None, {}

    def _tracker(self, name: str, tags: dict[str, str], window: Window) -> Tracker:
        if known := self._children.get((name, window)):
            return known
        tracker = self.tracking.create(name, tags | origin_tags(), self._parent)
        tracker.params(parameters(self.settings, window))
        if self._parent:
            self._children[name, window] = tracker
        return tracker

    def _attempt(self, job: JobRun) -> None:
        declared = JOBS[job.outcome.job]
        script = importlib.import_module(f"searchsignals.jobs.{declared.identifier}")
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                with self._inputs_held(declared) if attempt == _ATTEMPTS else nullcontext():
                    return script.run(job)
            except Skipped as reason:
                job.outcome.skipped = str(reason)
                return job.say(f"{job.outcome.job} skipped: {reason}")
            except Exception as error:
                # Another job's commit replaced a file that this one had listed.
                replaced = not isinstance(error, UserError) and _FILE_WAS_REPLACED.search(
                    f"{error!r} {error}"
                )
                if attempt == _ATTEMPTS or not replaced:
                    raise
                job.measures["restarts"] = attempt

    @contextmanager
    def _inputs_held(self, job: Job) -> Iterator[None]:
        """Keep the writers of a job's inputs waiting. All lock from the last job back, so none deadlock."""
        with ExitStack() as stack:
            for writer in reversed(writers(job, list(JOBS.values()))):
                stack.enter_context(self.warehouse.job_lock(writer.name))
            yield

    def _record(self, job: JobRun, seconds: float) -> None:
        written = {f"rows_out.{table}": count for table, count in self.warehouse.rows_written.items()}
        job.tracker.metrics({**job.measures, **written, "seconds.total": seconds})
        skipped = job.outcome.skipped
        # MLflow folds a description after its first lines.
        lines = sorted(job.outcome.lines, key=lambda line: line not in job.outcome.headlines)
        tags = {"outcome": f"skipped: {skipped}" if skipped else "done", **_description(lines)}
        if spark := self.spark.running:
            tags["spark.application_id"] = spark.sparkContext.applicationId
        job.tracker.tags(tags)


def _description(lines: list[str]) -> dict[str, str]:
    """MLflow renders a description as Markdown, so the lines go in as a block of plain text."""
    folded = (textwrap.fill(line, 120, subsequent_indent="  ") for line in "\n".join(lines).splitlines())
    return {"mlflow.note.content": textwrap.indent("\n".join(folded), "    ")}
