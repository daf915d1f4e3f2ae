"""The pilot: a sample of bounded size on which the priors are learned and EM gets its starting point.

Pages are chosen by hashes of their content, so neither their order nor their partitioning matters.
"""

import zlib

import numpy as np
import pyarrow as pa

from searchsignals.clicks.blocks import Block
from searchsignals.clicks.pages import Pages
from searchsignals.ragged import gather, ranks, spread

IMPRESSIONS = 500_000
IMPRESSIONS_PER_QUERY = 50_000
_BUCKET_BITS = 16


def census(block: Block) -> np.ndarray:
    """The impressions that the queries of each hash bucket would bring. Censuses of blocks add up."""
    impressions = np.minimum(_query_impressions(block), IMPRESSIONS_PER_QUERY)
    return np.bincount(_buckets(block), impressions, minlength=1 << _BUCKET_BITS)


def last_bucket(counts: np.ndarray) -> int:
    """The bucket that fills the pilot."""
    return int(np.searchsorted(np.cumsum(counts), IMPRESSIONS))


def sample(block: Block, through_bucket: int) -> Pages:
    """The pages of the queries up to a bucket, those of a very frequent query thinned evenly."""
    is_chosen, impressions = _buckets(block) <= through_bucket, _query_impressions(block)
    keep = spread(is_chosen, block.query_pages)
    for query in np.flatnonzero(is_chosen & (impressions > IMPRESSIONS_PER_QUERY)).tolist():
        pages = np.arange(*block.query_pages[query : query + 2])
        count = max(len(pages) * IMPRESSIONS_PER_QUERY // impressions[query], 1)
        by_content = np.lexsort((block.held_out[pages], _page_hashes(block, query, pages)))
        keep[pages] = False
        keep[evenly(pages[by_content], count)] = True
    return block.select(keep).decode()


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    return values[((np.arange(count) + 0.5) * len(values) / count).astype(np.int64)]


def pair_hashes(block: Block, pairs: np.ndarray) -> np.ndarray:
    return _mix(
        _hashes(block.queries)[block.pair_queries[pairs]] + _mix(_hashes(block.result_ids.take(pairs)))
    )


def _page_hashes(block: Block, query: int, pages: np.ndarray) -> np.ndarray:
    first, end = block.query_pairs[query : query + 2]
    offsets, at = gather(block.offsets, pages)
    results = _hashes(block.result_ids[first:end])[block.pairs[at] - first]
    parts = _mix(results + (2 * ranks(offsets) + block.clicked[at]).astype(np.uint64))
    return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(parts)])[offsets])


def _query_impressions(block: Block) -> np.ndarray:
    return np.diff(block.offsets[block.query_pages])


def _buckets(block: Block) -> np.ndarray:
    return (_hashes(block.queries) >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64)


def _hashes(ids: pa.Array) -> np.ndarray:
    """The same in every process, and for an integer and its digits."""
    texts = ids.cast(pa.large_string()).cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    return _mix(np.fromiter(map(zlib.crc32, texts), np.uint64, len(texts)))


def _mix(values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return values
