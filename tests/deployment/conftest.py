import subprocess
import sys
import sysconfig

import pytest

from devtools.cluster import standalone_cluster
from devtools.processes import environment, fetch, free_port, service, wait_for
from searchsignals.settings.simulate import SimulateSettings
from searchsignals.simulate import write_logs
from tests.conftest import QUICK_JVM


@pytest.fixture(scope="package")
def logs(tmp_path_factory):
    """Three days from 2026-03-01."""
    settings = SimulateSettings(days=3, searches_per_minute=10, results_share=0.2, seed=11)
    return write_logs(tmp_path_factory.mktemp("simulated"), settings).logs


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with standalone_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def bundle(tmp_path_factory):
    """What `bundle` writes, with the cluster profile set for executors that lack searchsignals."""
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run(["searchsignals", "bundle", "--out", folder], env=environment(), check=True)
    # With -S, Python finds the dependencies on PYTHONPATH but not the link to this checkout.
    python = folder / "bare-python"
    packages = sysconfig.get_path("purelib")
    python.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{packages}" exec "{sys.executable}" -S "$@"\n')
    python.chmod(0o755)
    assert subprocess.run([python, "-c", "import searchsignals"], cwd="/", capture_output=True).returncode
    properties = {
        "spark.pyspark.python": python,
        "spark.pyspark.driver.python": sys.executable,
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.sql.shuffle.partitions": 2,
        "spark.ui.enabled": "false",
    }
    with (folder / "conf/cluster.conf").open("a") as profile:
        profile.writelines(f"{key} {value}\n" for key, value in properties.items())
    return folder


@pytest.fixture(scope="package")
def mlflow_server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    stores = ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--artifacts-destination", folder]
    command = ["mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1, *stores]
    with service(command, folder / "server.log", environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")):
        wait_for(lambda: fetch(f"http://127.0.0.1:{port}/health"), "MLflow")
        yield f"http://127.0.0.1:{port}"
