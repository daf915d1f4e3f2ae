"""Logged pages as flat arrays: what every later step reads, on the driver and on executors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from searchsignals.ragged import gather, offsets_of, spread

_PER_PAGE = ("query", "group", "user", "timestamp")
_PER_IMPRESSION = ("result", "clicked", "label", "matrix")


def mix(*keys: np.ndarray) -> np.ndarray:
    """A stable non-negative hash of integer arrays, element by element (SplitMix64's finaliser)."""
    bits = np.zeros(len(keys[0]), np.uint64)
    for key in keys:
        bits += key.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits ^= bits >> np.uint64(shift)
            bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(31)
    return (bits >> np.uint64(1)).view(np.int64)


def lottery(*keys: np.ndarray) -> np.ndarray:
    """A number in [0, 1) that stays with each key, so that samples do not depend on order or partitions."""
    return (mix(*keys) >> 10) / 2.0**53


def group_size(pages: int) -> int:
    """The most pages in a group, so that even one query's `pages` reach every fold and every sample."""
    return int(np.clip(pages // 16, 1, 500))


def group_of(query: np.ndarray, part: np.ndarray) -> np.ndarray:
    """A frequent query fills one part after another. Their groups are consecutive, and so are their folds."""
    return mix(query) // 2 + part


def groups(query: np.ndarray) -> np.ndarray:
    """The group of each page of a whole log that is in time order."""
    order = np.argsort(query, kind="stable")
    earlier = np.empty(len(query), np.int64)
    earlier[order] = np.arange(len(query)) - np.searchsorted(query[order], query[order])
    return group_of(query, earlier // group_size(len(query)))


@dataclass(frozen=True)
class Pages:
    """Page i holds the impressions from `offsets[i]` up to `offsets[i + 1]`. Ids are integers.

    For each page: `query`, `user`, `timestamp` in epoch seconds, and `group`, the pages of one query that are
    pooled, sampled and held out together. For each impression: `result`, `clicked`, `label` and a row of
    `matrix`.
    """

    offsets: np.ndarray
    query: np.ndarray
    group: np.ndarray
    user: np.ndarray
    timestamp: np.ndarray
    result: np.ndarray
    clicked: np.ndarray
    label: np.ndarray
    matrix: np.ndarray

    def __len__(self) -> int:
        return len(self.query)

    @cached_property
    def page(self) -> np.ndarray:
        """The page of each impression."""
        return spread(np.arange(len(self), dtype=np.int32), self.offsets)

    @cached_property
    def position(self) -> np.ndarray:
        """The position of each impression, from 1."""
        return (np.arange(1, len(self.result) + 1) - self.offsets[self.page]).astype(np.int32)

    def where(self, is_kept: np.ndarray) -> "Pages":
        """The pages for which `is_kept` holds."""
        return self if is_kept.all() else self.take(np.flatnonzero(is_kept))

    def take(self, chosen: np.ndarray) -> "Pages":
        offsets, rows = gather(self.offsets, chosen)
        return Pages(
            offsets=offsets,
            **{name: getattr(self, name)[chosen] for name in _PER_PAGE},
            **{name: getattr(self, name).take(rows, axis=0) for name in _PER_IMPRESSION},
        )

    def sample_groups(self, share: float) -> "Pages":
        """Whole groups, so that a result keeps its repeated impressions."""
        return self.where(lottery(self.group) < share)

    def in_time_order(self) -> "Pages":
        """An order that does not depend on how Spark cut the pages up."""
        return self.take(np.lexsort((self.user, self.group, self.timestamp)))

    @staticmethod
    def join(parts: Sequence["Pages"]) -> "Pages":
        return Pages(
            offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            **{
                name: np.concatenate([getattr(part, name) for part in parts])
                for name in (*_PER_PAGE, *_PER_IMPRESSION)
            },
        )
