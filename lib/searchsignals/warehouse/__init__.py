"""All table reads, writes and commits."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from searchsignals.tables.table import Table
from searchsignals.warehouse.backlog import Backlog, find_backlog
from searchsignals.warehouse.commit import Commit
from searchsignals.warehouse.journal import settled
from searchsignals.warehouse.reading import Reader
from searchsignals.warehouse.stores import open_store
from searchsignals.window import ALL, Window

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def _active_spark() -> SparkSession:
    from pyspark.sql import SparkSession

    return SparkSession.builder.getOrCreate()


class Warehouse(Reader):
    """The tables below a local folder or a Hadoop URI. `spark` is called only for the latter."""

    def __init__(self, location: str | Path, spark: Callable[[], SparkSession] = _active_spark) -> None:
        super().__init__(open_store(location, spark))
        self.rows_written: Counter[str] = Counter()
        self._staging = "_staging/python"

    def backlog(
        self,
        table: Table,
        source: Table,
        window: Window = ALL,
        before: timedelta = timedelta(),
        after: timedelta = timedelta(),
        recipe: str = "",
        unit: timedelta = timedelta.resolution,
    ) -> Backlog:
        """What of `table` to build: the new part of the window, and what late data touched anywhere.

        A row of `source` bears on rows from `before` it to `after` it, in whole `unit`s. `recipe` stands for
        the settings that shape the table: when it changes, all that was built is built again.
        """
        built, source_header = self.header(table)["built"], self.header(source)
        return find_backlog(built, source_header, window, before, after, recipe, unit)

    def job_lock(self, job: str) -> AbstractContextManager[object]:
        """Keeps every other run of a job waiting."""
        return self.store.lock(f"_locks/{job}")

    @contextmanager
    def writer(self, job: str) -> Iterator[None]:
        """Wait to be the only run of a job, and clear away what a killed run left."""
        with self.job_lock(job):
            outer, self._staging = self._staging, f"_staging/{job}"
            self._discard(self._staging)
            self.rows_written.clear()
            try:
                yield
            finally:
                self._staging = outer

    @contextmanager
    def commit(self) -> Iterator[Commit]:
        """Publish the block's changes together, or none of them if it raises."""
        commit = Commit(self, f"{self._staging}/{uuid.uuid4().hex}")
        try:
            yield commit
            commit.publish()
            self.rows_written.update(commit.rows_written)
        finally:
            self._discard(commit.staging)

    def _discard(self, staging: str) -> None:
        # A half-done commit still needs its staged files, so it is finished first.
        with settled(self.store):
            pass
        self.store.delete(staging)
