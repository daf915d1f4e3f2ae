"""Blocks: the pages of whole queries as integer arrays, encoded once and swept many times.

A *pair* is a query and a result. Its parameters depend on its own query's pages only, so they never
leave their block.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numba import njit

from searchsignals.clicks.pages import Pages
from searchsignals.ragged import gather, offsets_of, spread


@dataclass(frozen=True)
class Tally:
    """Plain counts for each pair."""

    impressions: np.ndarray
    clicks: np.ndarray
    mean_rank: np.ndarray


@dataclass(frozen=True)
class Block:
    """Pages, pairs and distinct lists are each numbered query by query."""

    queries: pa.Array
    query_pages: np.ndarray  # offsets of each query's pages
    query_pairs: np.ndarray  # offsets of each query's pairs
    result_ids: pa.Array  # for each pair
    prior_appeal: np.ndarray | None  # for each pair
    offsets: np.ndarray  # offsets of each page's impressions
    lists: np.ndarray  # for each page; equal for pages that show the same results in the same order
    held_out: np.ndarray  # for each page
    pairs: np.ndarray  # for each impression
    clicked: np.ndarray  # for each impression

    @property
    def page_count(self) -> int:
        return len(self.lists)

    @cached_property
    def tally(self) -> Tally:
        impressions, clicks, rank_sums = np.zeros((3, len(self.result_ids)), np.int64)
        _tally(self.offsets, self.pairs, self.clicked, impressions, clicks, rank_sums)
        return Tally(impressions, clicks, rank_sums / np.maximum(impressions, 1))

    @property
    def pair_queries(self) -> np.ndarray:
        return spread(np.arange(len(self.queries)), self.query_pairs)

    def select(self, keep: np.ndarray) -> Self:
        """The pages marked in `keep`. Queries and pairs keep their numbers, even those left with no page."""
        if keep.all():
            return self
        pages = np.flatnonzero(keep)
        offsets, impressions = gather(self.offsets, pages)
        is_shown = np.bincount(self.lists[pages], minlength=1) > 0
        return replace(
            self,
            query_pages=np.searchsorted(pages, self.query_pages),
            offsets=offsets,
            lists=(np.cumsum(is_shown, dtype=np.int32) - 1)[self.lists[pages]],
            held_out=self.held_out[pages],
            pairs=self.pairs[impressions],
            clicked=self.clicked[impressions],
        )

    def decode(self) -> Pages:
        return Pages(
            self.queries.take(spread(np.arange(len(self.queries)), self.query_pages)),
            self.offsets,
            self.result_ids.take(self.pairs),
            self.clicked,
            self.held_out,
            None if self.prior_appeal is None else self.prior_appeal[self.pairs],
        )


def encode(pages: Pages) -> Block:
    """Group pages by query, number their pairs and find the equal lists."""
    queries, results = pages.queries.dictionary_encode(), pages.result_ids.dictionary_encode()
    query_codes = queries.indices.to_numpy()
    order = np.argsort(query_codes, kind="stable")
    query_pages = offsets_of(np.bincount(query_codes))
    offsets, impressions = gather(pages.offsets, order)

    pairs = results.indices.to_numpy()[impressions]
    query_pairs, pair_results = np.zeros_like(query_pages), np.empty_like(pairs)
    latest_pair = np.full(len(results.dictionary), -1, np.int32)
    _number_pairs(offsets[query_pages], pairs, latest_pair, query_pairs, pair_results)

    lists = np.empty(len(order), np.int32)
    seen = np.full(4 * np.diff(query_pages).max(initial=1), -1, np.int32)
    _number_lists(query_pages, offsets, pairs, seen, lists)

    prior_appeal = None
    if pages.prior_appeal is not None:
        prior_appeal = np.bincount(pairs, pages.prior_appeal[impressions]) / np.bincount(pairs)
    return Block(
        queries=queries.dictionary,
        query_pages=query_pages,
        query_pairs=query_pairs,
        result_ids=results.dictionary.take(pair_results[: query_pairs[-1]]),
        prior_appeal=prior_appeal,
        offsets=offsets,
        lists=lists,
        held_out=pages.held_out[order],
        pairs=pairs,
        clicked=pages.clicked[impressions],
    )


# Kernels here and in the models allocate nothing and call no NumPy function, which keeps compilation short.


@njit(cache=True)
def _number_pairs(
    query_impressions: np.ndarray,
    codes: np.ndarray,
    latest_pair: np.ndarray,
    query_pairs: np.ndarray,
    pair_results: np.ndarray,
) -> None:
    """Overwrite each result's code with its pair's number."""
    count = 0
    for query in range(len(query_impressions) - 1):
        for impression in range(query_impressions[query], query_impressions[query + 1]):
            result = codes[impression]
            if latest_pair[result] < query_pairs[query]:
                latest_pair[result] = count
                pair_results[count] = result
                count += 1
            codes[impression] = latest_pair[result]
        query_pairs[query + 1] = count


@njit(cache=True)
def _number_lists(
    query_pages: np.ndarray, offsets: np.ndarray, pairs: np.ndarray, seen: np.ndarray, lists: np.ndarray
) -> None:
    """`seen` is an open-addressing table of pages, in which those of earlier queries count as empty."""
    count = 0
    for query in range(len(query_pages) - 1):
        first, end = query_pages[query], query_pages[query + 1]
        size = 4 * (end - first)
        for page in range(first, end):
            start, length = offsets[page], offsets[page + 1] - offsets[page]
            digest = 0
            for rank in range(length):
                digest = (digest + pairs[start + rank] + 1) * 0x2545F4914F6CDD1D
                digest ^= digest >> 29
            place = ((digest >> 32) & 0x7FFFFFFF) * size >> 31
            while seen[place] >= first:
                other, rank = offsets[seen[place]], 0
                if offsets[seen[place] + 1] - other == length:
                    while rank < length and pairs[other + rank] == pairs[start + rank]:
                        rank += 1
                    if rank == length:
                        break
                place = place + 1 if place + 1 < size else 0
            if seen[place] < first:
                seen[place] = page
                lists[page] = count
                count += 1
            else:
                lists[page] = lists[seen[place]]


@njit(cache=True)
def _tally(
    offsets: np.ndarray,
    pairs: np.ndarray,
    clicked: np.ndarray,
    impressions: np.ndarray,
    clicks: np.ndarray,
    rank_sums: np.ndarray,
) -> None:
    for page in range(len(offsets) - 1):
        for impression in range(offsets[page], offsets[page + 1]):
            pair = pairs[impression]
            impressions[pair] += 1
            clicks[pair] += clicked[impression]
            rank_sums[pair] += impression - offsets[page]
