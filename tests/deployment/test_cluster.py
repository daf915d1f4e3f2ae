"""Jobs under spark-submit, on a cluster whose executors do not have searchsignals installed."""

import subprocess

import pytest

from devtools.processes import environment, kill_tree, wait_for
from searchsignals.tracking.runs import Tracking
from tests.deployment.helpers import assert_same_tables

pytestmark = pytest.mark.slow

EM_STEP = "comparing models"


@pytest.fixture(scope="module")
def local(run_job, logs, tmp_path_factory):
    warehouse = tmp_path_factory.mktemp("local")
    run_job("ingest", warehouse, logs=logs)
    run_job("build-sessions", warehouse)
    run_job("fit-clicks", warehouse)
    return warehouse


@pytest.fixture
def submit(cluster, bundle):
    def start(script, *options):
        spark = ["--master", cluster.master, "--properties-file", bundle / "conf/cluster.conf"]
        job = ["--py-files", bundle / "searchsignals.zip", bundle / "jobs" / script, *options]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(["spark-submit", *spark, *job], env=environment(), text=True, **streams)

    return start


def succeed(job):
    output = job.communicate(timeout=600)[0]
    assert job.returncode == 0, output[-4000:]
    return output


def lose_a_worker(cluster, job, ready):
    wait_for(lambda: ready() or job.poll() is not None, "the job to get going", 300, 0.02)
    assert job.poll() is None, job.communicate()[0][-4000:]
    worker = next(worker for worker in cluster.workers if worker.poll() is None)
    kill_tree(worker.pid)
    worker.wait()
    output = succeed(job)
    cluster.add_workers(1)
    assert "Lost executor" in output


def test_losing_a_worker_during_ingest_or_em_changes_no_result(
    cluster, submit, logs, local, run_job, tmp_path
):
    job = submit("ingest.py", "--logs", logs, "--warehouse", tmp_path)
    lose_a_worker(cluster, job, lambda: list(tmp_path.glob("_staging/ingest/**/*.*")))
    run_job("build-sessions", tmp_path)

    job = submit("fit_clicks.py", "--warehouse", tmp_path)
    lose_a_worker(cluster, job, lambda: EM_STEP in job.stdout.readline())
    assert_same_tables(tmp_path, local, ["events", "click_sessions", "judgments"])


def test_the_master_that_spark_submit_was_given_wins(submit, local):
    succeed(submit("analyze_experiment.py", "--warehouse", local, "--set", "spark.master=local[1]"))
    tracking = Tracking(local)
    (run,) = tracking.client.search_runs([tracking.experiment_id], "tags.job = 'analyze-experiment'")
    assert run.data.tags["spark.application_id"].startswith("app-")
