import os

import pytest
from hypothesis import settings as hypothesis_settings

from searchsignals.runner import Runner
from searchsignals.settings.loading import load_settings
from searchsignals.settings.spark import SparkSettings
from searchsignals.spark import SparkStarter
from searchsignals.window import Window

hypothesis_settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
hypothesis_settings.load_profile("quick")

for name in ("MLFLOW_TRACKING_URI", "SEARCHSIGNALS_CONF"):
    os.environ.pop(name, None)
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"

# These start fastest, which suits inputs as small as the tests'.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker("jvm")


@pytest.fixture(scope="session")
def spark():
    conf = {"spark.driver.extraJavaOptions": QUICK_JVM, "spark.sql.shuffle.partitions": 2}
    starter = SparkStarter(SparkSettings(master="local[2]", driver_memory="2g", conf=conf))
    yield starter.session()
    starter.stop()


@pytest.fixture(scope="session")
def run_job(spark):
    """run_job("ingest", folder, logs=path, **{"trends.scorer": "ar"}) gives the job's Outcome."""

    def run(name, warehouse, start=None, end=None, **values):
        values = {
            key: str(value) if isinstance(value, os.PathLike) else value for key, value in values.items()
        }
        settings = load_settings(values={"warehouse": str(warehouse), **values})
        with Runner(settings) as runner:
            return runner.run(name, Window.parse(start, end))

    return run
