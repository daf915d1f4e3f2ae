import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from searchsignals.logs.blocks import Disk
from tests.conftest import QUICK_JVM
from tests.logs.helpers import HOUR, search

KILLED_AFTER_ONE_FILE = """
import os, signal
from searchsignals.cli import main
from searchsignals.warehouse.stores import LocalStore

def move(store, source, target, move=LocalStore.move):
    move(store, source, target)
    if target.startswith("events/date="):
        os.kill(os.getpid(), signal.SIGKILL)

LocalStore.move = move
main()
"""


def searches(site):
    return sum(count for (count,) in site.rows("query_counts", "searches"))


@pytest.mark.slow
def test_an_ingest_killed_between_two_partitions_loses_and_doubles_nothing(site):
    # With no ids, nothing but the commit itself keeps these lines from counting twice.
    site.write("log", [search(None, 0), search(None, HOUR)])
    site.ingest()
    site.write("log", [search(None, 1), search(None, HOUR + 1), search(None, 2 * HOUR)])
    options = ["--logs", site.logs, "--warehouse", site.path, "--set", "spark.master=local[1]"]
    options += ["--set", f'spark.conf={{"spark.driver.extraJavaOptions" = "{QUICK_JVM}"}}']
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AFTER_ONE_FILE, "ingest", *options], capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert len(site.files("events")) == 3, "one new file beside the two old ones"
    assert site.run()[0] is None
    assert (searches(site), len(site.rows("events")), len(site.files("events"))) == (5, 5, 3)


def test_two_ingests_at_once_read_each_line_once(site, run_job):
    site.write("log", [search(None, n) for n in range(3)])
    run_job("count-queries", site.path)
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda _: run_job("ingest", site.path, logs=site.logs), range(2)))
    assert sorted(outcome.skipped is None for outcome in outcomes) == [False, True]
    assert len(site.rows("events")) == 3


def test_a_count_whose_files_an_ingest_replaces_starts_again(site, run_job, monkeypatch):
    site.write("log", [search(None, 0)])
    site.ingest()
    opened = Disk.open

    def ingest_meanwhile(store, commit):
        monkeypatch.undo()
        site.write("log", [search(None, 1)])
        site.ingest()
        return opened(store, commit)

    monkeypatch.setattr(Disk, "open", ingest_meanwhile)
    run_job("count-queries", site.path)
    assert searches(site) == 2
