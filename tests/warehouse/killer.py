"""Run as a program: makes one commit again and again, killed a step later each time."""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import pyarrow.parquet as pq

from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.commit import StagedFile
from searchsignals.warehouse.stores import LocalStore
from tests.warehouse.readings import DERIVED, SOURCE, rows, span


def die_at(step):
    """SIGKILL this process before that change to the store, counting from 0."""
    steps = itertools.count()

    def fatal(change):
        def call(*arguments):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return change(*arguments)

        return call

    for name in ("write", "move", "delete"):
        setattr(LocalStore, name, fatal(getattr(LocalStore, name)))


def first_commit(warehouse):
    with warehouse.commit() as commit:
        commit.replace(SOURCE, rows({1: 1, 2: 2}))
        commit.replace(DERIVED, rows({1: 1, 25: 2}))


def second_commit(warehouse):
    """Replaces a partition, empties one and adds one; swaps a file in another table; and notes its state."""
    with warehouse.writer("job"), warehouse.commit() as commit:
        commit.replace(DERIVED, rows({2: 3, 49: 4}), span(0, 72))
        path = f"{commit.staging}/part-{os.urandom(8).hex()}.parquet"
        pq.write_table(rows({1.5: 5}), warehouse.store.root / path)
        staged = StagedFile(SOURCE, "date=2026-03-01/hour=01", path, 1)
        commit.adopt(SOURCE, [staged], [file.path for file in warehouse.files(SOURCE)])
        commit.remember(SOURCE, {"read": 2})


def is_killed(action, step):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    die_at(step)
    action()
    os._exit(0)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for step in itertools.count():
        warehouse = Warehouse(shutil.copytree(folder / "old", folder / f"killed-{step}"))
        if not is_killed(lambda: second_commit(warehouse), step):  # noqa: B023
            break
        # The repair is killed as well.
        is_killed(lambda: warehouse.files(SOURCE), step % 5)  # noqa: B023
