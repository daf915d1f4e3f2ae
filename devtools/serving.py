"""`mlflow models serve` on this machine, for the length of a block."""

import http.client
import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from devtools.processes import environment, fetch, free_port, service, wait_for


@contextmanager
def served(model: str | Path, log: Path, **variables: str) -> Iterator[Callable[[str], tuple[int, Any]]]:
    """Gives a function that posts a JSON body, and returns the status and the parsed answer."""
    port = free_port()
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        model,
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        port,
    ]
    with service(command, log, environment(MLFLOW_DISABLE_TELEMETRY="true", **variables)):
        wait_for(lambda: fetch(f"http://127.0.0.1:{port}/ping") is not None, f"the model server; see {log}")
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:

            def post(body: str) -> tuple[int, Any]:
                connection.request(
                    "POST", "/invocations", body.encode(), {"Content-Type": "application/json"}
                )
                response = connection.getresponse()
                return response.status, json.loads(response.read())

            yield post
