"""Starting Spark: quietly, in the background, and without overriding spark-submit."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from searchsignals.bundle import ZIP_NAME, write_zip
from searchsignals.errors import UserError
from searchsignals.settings.spark import SparkSettings
from searchsignals.warehouse.stores import local_path

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

DEFAULTS = {
    "spark.app.name": "searchsignals",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    # Reads name their files, so a Spark job to list them again would be wasted.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
    # One search can hold thousands of feature values, so Spark's 4,096 rows a batch overflow a small heap.
    "spark.sql.parquet.columnarReaderBatchSize": "512",
    # Capturing a Python call site costs several JVM calls for each column expression.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}
LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
    # Hadoop's default writes a checksum file beside each file; Parquet has its own.
    "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
}
# Spark loads so many classes that a small metaspace is collected in full several times on the way up.
JVM_OPTIONS = "-XX:+UseParallelGC -XX:MetaspaceSize=256m"
# On little data the JVM's optimising compiler costs more than it earns: about a fifth of a job's time.
SHORT_RUN_OPTIONS = "-XX:TieredStopAtLevel=1"
SHORT_RUN_BYTES = 100 << 20
# The JVM's work follows the size of the tables, which is under a quarter of that of their logs as plain text.
_PACKED, _TEXT_SHARE = (".parquet", ".gz", ".bz2", ".zst"), 0.25


def submitted() -> bool:
    """Whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


class SparkStarter:
    """Starts one application, so that the JVM can boot while Python does other work.

    `inputs` are the locations that it will read, if they are known.
    """

    def __init__(self, settings: SparkSettings, inputs: Sequence[str] = ()) -> None:
        self._settings, self._inputs = settings, inputs
        self._context: Future[SparkContext] | None = None
        self._session: SparkSession | None = None
        self._owned = False

    def start(self) -> None:
        """Begin, and return at once."""
        if self._context:
            return
        _require_java()
        from pyspark import SparkContext

        context = self._context = Future()
        if SparkContext._active_spark_context:
            context.set_result(SparkContext._active_spark_context)
            return
        self._owned = True

        def boot() -> None:
            try:
                context.set_result(_start_context(self._settings, self._inputs))
            except BaseException as error:
                context.set_exception(error)

        threading.Thread(target=boot, daemon=True).start()

    def session(self) -> SparkSession:
        """Wait for the application."""
        if not self._session:
            from pyspark.sql import SparkSession

            self.start()
            assert self._context
            self._context.result()
            self._session = SparkSession.builder.getOrCreate()
        return self._session

    @property
    def running(self) -> SparkSession | None:
        """The session, if anything has asked for it."""
        return self._session

    def stop(self) -> None:
        """End the application, unless it was there before."""
        if self._owned and self._context and not self._context.exception():
            (self._session or self._context.result()).stop()
        self._context, self._session, self._owned = None, None, False


def is_short_run(inputs: Sequence[str]) -> bool:
    """Whether the inputs are local and small. Listing stops as soon as they are not."""
    size = 0.0
    for path in map(local_path, inputs):
        if not path:
            return False
        # Unlike rglob, os.walk passes over a folder that another job's commit has just removed.
        below = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        for file in chain([path], below):
            with suppress(OSError):
                size += file.stat().st_size * (1 if file.suffix in _PACKED else _TEXT_SHARE)
            if size > SHORT_RUN_BYTES:
                return False
    return bool(inputs)


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if home and not shutil.which("java", path=Path(home, "bin")):
        raise UserError(f"JAVA_HOME is {home}, which has no bin/java; point it at Java 17 or later")
    if not home and not shutil.which("java"):
        raise UserError("Java was not found, and Spark needs it; install Java 17 or later, or set JAVA_HOME")


def _start_context(settings: SparkSettings, inputs: Sequence[str]) -> SparkContext:
    from pyspark import SparkConf, SparkContext

    wanted = dict(settings.conf)
    if settings.master:
        wanted["spark.master"] = settings.master
    if not submitted() and not SparkContext._gateway:
        _launch_jvm(settings, wanted, is_short_run(inputs))
    # With the JVM attached, SparkConf holds what spark-submit and spark-defaults.conf gave.
    SparkContext._ensure_initialized()
    conf = SparkConf()
    for key, value in wanted.items():
        (conf.setIfMissing if submitted() else conf.set)(key, value)
    local = (conf.get("spark.master") or "local").partition("[")[0] == "local"
    for key, value in (DEFAULTS | (LOCAL_DEFAULTS if local else {})).items():
        conf.setIfMissing(key, value)
    conf.setIfMissing("spark.log.level", settings.log_level or "ERROR")
    try:
        context = SparkContext(conf=conf)
    except Exception as error:
        if "Could not parse Master URL" not in str(error):
            raise
        raise UserError(
            f"spark.master = {settings.master!r} is not a master; write it like local[*] or spark://HOST:7077"
        ) from None
    if not local and ZIP_NAME not in (conf.get("spark.submit.pyFiles") or ""):
        from pyspark.core.files import SparkFiles

        context.addPyFile(str(write_zip(Path(tempfile.mkdtemp(dir=SparkFiles.getRootDirectory())))))
    return context


def _launch_jvm(settings: SparkSettings, wanted: dict[str, str], short: bool) -> None:
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkRuntimeError
    from pyspark.java_gateway import launch_gateway

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    at_launch = {
        "spark.app.name": DEFAULTS["spark.app.name"],
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": settings.driver_memory,
        "spark.driver.extraJavaOptions": f"{JVM_OPTIONS} {SHORT_RUN_OPTIONS}" if short else JVM_OPTIONS,
    }
    # These go on a command line, so only what must be known at launch, and no secret, is among them.
    at_launch |= {
        key: value for key, value in wanted.items() if key.startswith(("spark.driver.", "spark.jars"))
    }
    with tempfile.TemporaryFile("a+") as log:
        streams = {"stdout": sys.__stderr__} if settings.log_level else {"stdout": log, "stderr": log}
        try:
            gateway = launch_gateway(SparkConf(loadDefaults=False).setAll(list(at_launch.items())), streams)
        except PySparkRuntimeError:
            log.seek(0)
            said = " ".join(log.read().split())[:300]
            raise UserError(f"Spark did not start ({said}); it needs Java 17 or later") from None
    SparkContext._ensure_initialized(gateway=gateway)
