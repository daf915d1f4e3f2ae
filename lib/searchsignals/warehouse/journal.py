"""All-or-nothing publishing: write down the renames, do them, and finish them after a crash."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from searchsignals.warehouse.stores import Store

JOURNAL = "_journal.json"
COMMIT_LOCK = "_locks/commit"

# What is staged and where it goes. With nothing staged, the target is only removed.
Move = tuple[str | None, str]


@contextmanager
def settled(store: Store) -> Iterator[None]:
    """Hold the warehouse still, with no commit half done."""
    with store.lock(COMMIT_LOCK):
        if store.exists(JOURNAL):
            _finish(store, json.loads(store.read(JOURNAL)))
        yield


def publish(store: Store, staging: str, moves: list[Move]) -> None:
    """Call inside `settled`. The commit counts from the moment that the journal has its name."""
    store.write(f"{staging}/{JOURNAL}", json.dumps(moves).encode())
    store.move(f"{staging}/{JOURNAL}", JOURNAL)
    _finish(store, moves)


def _finish(store: Store, moves: list[Move]) -> None:
    for source, target in moves:
        if source is None:
            store.delete(target)
        elif store.exists(source):
            store.delete(target)
            store.move(source, target)
    store.delete(JOURNAL)
