"""What the benchmarks share: timers, peak memory and Markdown tables."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import get_context

import psutil


@dataclass
class Cost:
    """`cpu_seconds` is this process's, over all its threads. `peak_mb` takes in its children too."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_mb: float = 0.0


@contextmanager
def measured(memory: bool = False, own_memory: bool = True) -> Iterator[Cost]:
    """The cost of a block. Resident memory is sampled ten times a second, and only on request."""
    cost, finished = Cost(), threading.Event()

    def sample() -> None:
        while True:
            processes = psutil.Process().children(recursive=True) + [psutil.Process()] * own_memory
            with suppress(psutil.Error):
                cost.peak_mb = max(cost.peak_mb, sum(one.memory_info().rss for one in processes) / 1e6)
            if finished.wait(0.1):
                return

    if memory:
        threading.Thread(target=sample, daemon=True).start()
    began, began_cpu = time.perf_counter(), time.process_time()
    try:
        yield cost
    finally:
        cost.seconds, cost.cpu_seconds = time.perf_counter() - began, time.process_time() - began_cpu
        finished.set()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as it comes, so that a long benchmark shows its progress."""

    def show(cells: Sequence[object]) -> None:
        texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {' | '.join(texts)} |", flush=True)

    print()
    show(header)
    show(["---"] * len(header))
    for row in rows:
        show(row)
