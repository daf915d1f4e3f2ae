"""A standalone Spark cluster on this machine: `make cluster`."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from devtools.processes import environment, fetch, free_port, service, wait_for

_DAEMON_OPTIONS = "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@dataclass
class Cluster:
    master: str
    page: str
    folder: Path
    memory: str
    stack: ExitStack
    workers: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def status(self) -> dict[str, Any]:
        return json.loads(fetch(f"{self.page}/json/") or "{}")

    def add_workers(self, count: int) -> None:
        """Start workers of one core, and wait until the master has them."""
        for _ in range(count):
            name = f"worker-{len(self.workers) + 1}"
            place = ["--webui-port", free_port(), "--work-dir", self.folder / name, self.master]
            self.workers.append(
                self.daemon("worker.Worker", name, "--cores", 1, "--memory", self.memory, *place)
            )
        running = sum(worker.poll() is None for worker in self.workers)
        wait_for(lambda: self.status().get("aliveworkers") == running, f"the workers; see {self.folder}")

    def daemon(self, role: str, name: str, *options: object) -> subprocess.Popen[bytes]:
        command = ["spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1", *options]
        env = environment(SPARK_DAEMON_JAVA_OPTS=_DAEMON_OPTIONS, SPARK_PUBLIC_DNS="127.0.0.1")
        return self.stack.enter_context(service(command, self.folder / f"{name}.log", env))


@contextmanager
def standalone_cluster(
    folder: Path, memory: str = "3g", port: int = 0, page_port: int = 0
) -> Iterator[Cluster]:
    """A master and two one-core workers. An application asks for its share with spark.executor.memory."""
    port, page_port = port or free_port(), page_port or free_port()
    with ExitStack() as stack:
        cluster = Cluster(f"spark://127.0.0.1:{port}", f"http://127.0.0.1:{page_port}", folder, memory, stack)
        cluster.daemon("master.Master", "master", "--port", port, "--webui-port", page_port)
        # A worker that finds no master waits ten seconds before it asks again.
        wait_for(cluster.status, f"the master; see {folder}")
        cluster.add_workers(2)
        yield cluster


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with (
        suppress(KeyboardInterrupt),
        standalone_cluster(Path(".local/cluster").absolute(), "3g", 7077, 8081) as up,
    ):
        print(f"The master is {up.master}, and its page {up.page}. Ctrl-C stops it.", flush=True)
        signal.pause()
