"""Click logs with a known truth, and exact answers by brute force. Nothing here uses the package."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa


def frame(*pages):
    """Each page is (query, ids, clicks, copies), with a letter for each id and a digit for each click."""
    rows = [
        (query, list(ids), [c == "1" for c in clicks]) for query, ids, clicks, n in pages for _ in range(n)
    ]
    return pd.DataFrame(rows, columns=["query", "result_ids", "clicked"])


def two_results(both, first, second, neither):
    return frame(
        ("q", "ab", "11", both),
        ("q", "ab", "10", first),
        ("q", "ab", "01", second),
        ("q", "ab", "00", neither),
    )


def plant(queries, pages, users=(0.9, 0.8, 0.2), depth=6, appeal=(2, 4), shuffle=True, seed=0):
    """Pages, and each result's appeal and relevance, indexed by its integer id.

    `users` is the cascade's continuations, or a function from rank and the clicks above to P(examined).
    """
    rng = np.random.default_rng(seed)
    appeals, relevances = rng.beta(*appeal, queries * depth), rng.uniform(size=queries * depth)
    query = np.arange(pages) % queries
    order = np.tile(np.arange(depth), (pages, 1))
    ids = query[:, None] * depth + (rng.permuted(order, axis=1) if shuffle else order)
    clicked, reading = np.zeros((pages, depth), bool), np.ones(pages, bool)
    for rank in range(depth):
        look, click, like, go = rng.random((4, pages))
        if callable(users):
            reading = look < users(rank, clicked[:, :rank])
        clicked[:, rank] = reading & (click < appeals[ids[:, rank]])
        if not callable(users):
            after_click = np.where(like < relevances[ids[:, rank]], users[2], users[1])
            reading &= go < np.where(clicked[:, rank], after_click, users[0])
    lists = (pa.FixedSizeListArray.from_arrays(values.ravel(), depth) for values in (ids, clicked))
    return pa.table([query, *lists], names=["query", "result_ids", "clicked"]), appeals, relevances


def position_users(rank, above):
    return 1 / (rank + 1)


def browsing_users(rank, above):
    return 1 if rank == 0 else np.where(above[:, -1], 0.8, 0.3)


def cascade_stories(clicks, appeal, relevance, continuation):
    """Every way a page could have come about: its probability, the results read, and which satisfied."""
    after_skip, *after_click = continuation
    for read, satisfied in product(range(1, len(clicks) + 1), product((0, 1), repeat=len(clicks))):
        if any(clicks[read:]):
            continue
        chance = 1.0
        for k, clicked in enumerate(clicks):
            chance *= relevance[k] if satisfied[k] else 1 - relevance[k]
            if k < read:
                chance *= appeal[k] if clicked else 1 - appeal[k]
                go = after_click[satisfied[k]] if clicked else after_skip
                chance *= go if k < read - 1 else 1 - go if k < len(clicks) - 1 else 1
        yield chance, read, satisfied


def exact_two_results(counts, continuation, points=60):
    """The mean and sd of appeal 1, relevance 1 and appeal 2 under uniform priors, on a joint grid."""
    grid = (np.arange(points) + 0.5) / points
    first, relevance, second = np.meshgrid(grid, grid, grid, indexing="ij", sparse=True)
    after_skip, after_irrelevant, after_relevant = continuation
    again = (relevance * after_relevant + (1 - relevance) * after_irrelevant) * second
    chances = (
        first * again,
        first * (1 - again),
        (1 - first) * after_skip * second,
        (1 - first) * (1 - after_skip * second),
    )
    log = sum(count * np.log(chance) for count, chance in zip(counts, chances, strict=True))
    weights = np.exp(log - log.max())
    marginals = np.array([weights.sum(others) for others in ((1, 2), (0, 2), (0, 1))]) / weights.sum()
    means = marginals @ grid
    return means, np.sqrt(marginals @ grid**2 - means**2)
