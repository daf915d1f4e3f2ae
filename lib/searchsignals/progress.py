"""Progress on standard error: a live line on a terminal, and plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.text import Text

_LOG_EVERY_SECONDS = 15


@contextmanager
def progress(label: str, detail: Callable[[], str] = str) -> Iterator[None]:
    """Show that `label` is under way, with its running time and whatever `detail` says."""
    began, finished = time.monotonic(), threading.Event()
    console = Console(stderr=True)
    with ExitStack() as stack:
        # Results on standard output must not be drawn into the live line's stream.
        live = console.is_terminal and sys.stdout.isatty()
        status = stack.enter_context(console.status(Text(label))) if live else None

        def show(line: str) -> None:
            if status:
                status.update(Text(line))
            else:
                print(line, file=sys.stderr, flush=True)

        def tick() -> None:
            while not finished.wait(1 if live else _LOG_EVERY_SECONDS):
                show(f"{label} ({time.monotonic() - began:.0f} s{detail()})")

        show(label)
        threading.Thread(target=tick, daemon=True).start()
        stack.callback(finished.set)
        yield
