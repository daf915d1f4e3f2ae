"""Airflow on this machine, with the DAGs and the demo's logs: `make airflow`."""

import json
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from devtools.processes import environment, fetch, free_port, service, wait_for

DAGS = Path(__file__).parents[1] / "airflow_dags"


@dataclass(frozen=True)
class Airflow:
    """An installation in a folder of its own."""

    home: Path
    port: int
    env: dict[str, str]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def command(self, *arguments: object) -> str:
        """The output of `airflow ARGUMENTS`."""
        done = subprocess.run(["airflow", *map(str, arguments)], env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"airflow {arguments} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        return done.stdout

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Run its three services. `airflow standalone` would listen on every interface."""
        parts = {
            "api-server": ["--host", "127.0.0.1", "--port", self.port, "--workers", 1],
            "dag-processor": [],
            "scheduler": ["--skip-serve-logs"],
        }
        with ExitStack() as stack:
            for part, options in parts.items():
                stack.enter_context(service(["airflow", part, *options], self.home / f"{part}.log", self.env))
            wait_for(lambda: fetch(f"{self.url}/api/v2/version"), f"Airflow; see {self.home}")
            yield


def install(home: Path, conf: Path, master: str, port: int = 0, **variables: str) -> Airflow:
    """Make or upgrade the database of an Airflow that submits to `master`."""
    port = port or free_port()
    env = environment(
        AIRFLOW_HOME=str(home),
        AIRFLOW__CORE__DAGS_FOLDER=str(DAGS),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        AIRFLOW__CORE__PARALLELISM="2",
        AIRFLOW__API__BASE_URL=f"http://127.0.0.1:{port}",
        AIRFLOW__API_AUTH__JWT_SECRET=secrets.token_hex(32),
        AIRFLOW_CONN_SPARK_DEFAULT=json.dumps({"conn_type": "spark", "host": master}),
        SEARCHSIGNALS_CONF=str(conf),
    )
    airflow = Airflow(home, port, env | variables)
    airflow.command("db", "migrate")
    return airflow


def main(master: str = "local[*]") -> None:
    from searchsignals.settings.simulate import SimulateSettings
    from searchsignals.simulate import write_logs

    home = Path(".local/airflow").absolute()
    write_logs(home / "demo", SimulateSettings())
    (home / "settings.toml").write_text('logs = "demo/logs"\nwarehouse = "demo/warehouse"\n')
    airflow = install(home, home / "settings.toml", master, 8080)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt), airflow.serving():
        password = json.loads((home / "simple_auth_manager_passwords.json.generated").read_text())["admin"]
        print(
            f"Airflow is on {airflow.url} (user admin, password {password}). Ctrl-C stops it.\n"
            "The logs cover 2026-03-01 to 2026-03-04: trigger a DAG with a logical date among those days.\n"
            "For the tasks' MLflow links: searchsignals ui --warehouse .local/airflow/demo/warehouse",
            flush=True,
        )
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
