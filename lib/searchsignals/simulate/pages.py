"""Pages from a noisy logging ranker, with what users did on them and the truth behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from searchsignals.settings.simulate import SimulateSettings
from searchsignals.simulate.users import CASCADE_SHARE, Behaviour, browse
from searchsignals.simulate.world import ACCOUNT, HOUR_MS, Results, World, concatenate

_SPARE_POSTS = 4
_ACCOUNTS = 2
_SEARCHES_AT_ONCE = 5_000


@dataclass(frozen=True)
class Pages:
    """Searches in time order. `query`, `timestamp_ms`, `user` and `bucket` hold one integer for each."""

    query: np.ndarray
    timestamp_ms: np.ndarray
    user: np.ndarray
    bucket: np.ndarray
    results: Results
    behaviour: Behaviour

    def frame(self) -> pd.DataFrame:
        """The pages as `clicks.fit` takes them, with `engaged` and `timestamp` besides."""
        return pd.DataFrame(
            {
                "query": np.char.add("q", self.query.astype(str)),
                "timestamp": pd.to_datetime(self.timestamp_ms, unit="ms", utc=True),
                "result_ids": [[f"r{result}" for result in page] for page in self.results.id.tolist()],
                "clicked": self.behaviour.clicked.tolist(),
                "engaged": self.behaviour.engaged.tolist(),
            }
        )


def sample_pages(searches: int, queries: int = 2_000, **settings: Any) -> Pages:
    """Clean pages in memory: no bots, accidents, duplicates or bursts. Keywords are `simulate` settings.

    >>> pages = sample_pages(1_000, users="cascade", seed=1)
    >>> pages.behaviour.clicked.shape, pages.results.features.shape
    ((1000, 10), (1000, 10, 4))
    """
    chosen = SimulateSettings(**settings)
    rng = np.random.default_rng(chosen.seed)
    return serve(rng, chosen, *_steady_searches(rng, chosen, searches, queries))


def _steady_searches(
    rng: np.random.Generator, settings: SimulateSettings, searches: int, queries: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The query, time and user of searches at a constant rate, with Zipf queries and unequal users."""
    popularity = 1 / np.arange(1, queries + 1)
    activity = rng.lognormal(size=searches // 5 + 1)
    elapsed_ms = np.sort(rng.integers(int(settings.days * 24 * HOUR_MS), size=searches))
    return (
        rng.choice(queries, size=searches, p=popularity / popularity.sum()),
        int(settings.start.timestamp() * 1000) + elapsed_ms,
        rng.choice(len(activity), size=searches, p=activity / activity.sum()),
    )


def bucket_of(settings: SimulateSettings, user: np.ndarray) -> np.ndarray:
    """Each user's index into `settings.buckets`."""
    return (World(settings.seed).user_traits(user)[0] * len(settings.buckets)).astype(np.int64)


def serve(
    rng: np.random.Generator,
    settings: SimulateSettings,
    query: np.ndarray,
    now_ms: np.ndarray,
    user: np.ndarray,
) -> Pages:
    """Rank each search's candidates with its bucket's ranker, and let its user read the page."""
    world = World(settings.seed)
    bucket = bucket_of(settings, user)
    lean = np.array(list(settings.buckets.values()))[bucket, None]
    parts = []
    # Small pieces keep the many temporary arrays in the processor's cache.
    for first in range(0, max(len(query), 1), _SEARCHES_AT_ONCE):
        rows = slice(first, first + _SEARCHES_AT_ONCE)
        found = world.newest(query[rows], now_ms[rows], settings.depth + _SPARE_POSTS, _ACCOUNTS)
        score = _logging_score(found, lean[rows]) + settings.ranker_noise * rng.standard_normal(
            found.id.shape
        )
        parts.append(found.take(np.argsort(-score, axis=1)[:, : settings.depth]))
    results = concatenate(parts)
    is_cascade = world.user_traits(user)[1] < CASCADE_SHARE[settings.users]
    return Pages(
        query, now_ms, user, bucket, results, browse(rng, results.appeal, results.relevance, is_cascade)
    )


def _logging_score(found: Results, lean: np.ndarray) -> np.ndarray:
    """A ranker as people write one by hand: it overrates likes and long text, and ignores the author."""
    text_score, likes, _, length = np.moveaxis(np.nan_to_num(found.features, nan=2), -1, 0)
    signals = 0.6 * (text_score - 2) + 0.5 * (np.log1p(likes) - 2.2) + (length - 120) / 70
    recency = np.linspace(1.7, -1.7, found.id.shape[1])
    return np.where(found.kind == ACCOUNT, 0, lean * signals + (1 - lean) * recency)
