"""Servers on 127.0.0.1 that end with the block that started them."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")


def environment(**extra: str) -> dict[str, str]:
    """This process's environment, with this Python's commands first on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "SPARK_LOCAL_IP": "127.0.0.1", **extra}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(url: str) -> bytes | None:
    """A page, or None while its server is not up."""
    with suppress(OSError), urllib.request.urlopen(url, timeout=5) as answer:
        return answer.read()
    return None


def wait_for(check: Callable[[], T | None], what: str, seconds: float = 120, pause: float = 0.2) -> T:
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return found


def kill_tree(pid: int) -> None:
    """SIGKILL a process and its descendants, as the loss of a machine would."""
    for process in _tree(pid):
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def service(
    command: Sequence[object], log: Path, env: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command for the length of the block, then end it and all that it started."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), env=env, stdout=output, stderr=output)
    try:
        yield process
    finally:
        members = _tree(process.pid) if process.poll() is None else []
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.terminate()
        deadline = time.monotonic() + 5
        while any(map(alive, members)) and time.monotonic() < deadline:
            time.sleep(0.1)
        for member in filter(alive, members):
            kill_tree(member.pid)
        process.wait()


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _tree(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    return []
