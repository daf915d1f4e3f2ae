"""Measures of an order, and intervals for them."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

RESAMPLES = 1_000
_CLUSTERS = 1_009


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def resample(values: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Means of the columns of `values`: first as they are, then in each bootstrap resample of the clusters.

    Clusters are merged by hash into about a thousand, which keeps them independent and the cost flat.
    """
    bucket = np.unique(cluster % _CLUSTERS, return_inverse=True)[1]
    sizes = np.bincount(bucket)
    sums = np.stack([np.bincount(bucket, column) for column in values.T], axis=1)
    draws = np.random.default_rng(0).multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), RESAMPLES)
    draws = np.vstack([np.ones(len(sizes)), draws])
    return draws @ sums / (draws @ sizes)[:, None]


def interval(resampled: np.ndarray) -> Estimate:
    """The estimate for one column of `resample`."""
    return Estimate(float(resampled[0]), *np.quantile(resampled[1:], [0.025, 0.975]).tolist())


def ndcg(scores: np.ndarray, grades: np.ndarray, page: np.ndarray, depth: int = 10) -> np.ndarray:
    """NDCG with gains of 2 ** grade - 1 for each page, in order of `page`; NaN for a page with no gain.

    Tied results share the discounts of their positions, so the order that they came in earns nothing.

    >>> ndcg(np.array([2, 1, 2, 1]), np.array([1, 0, 0, 0]), np.array([0, 0, 1, 1]))
    array([ 1., nan])
    """
    gains = 2.0**grades - 1
    ideal = _dcg(gains, gains, page, depth)
    return _dcg(scores, gains, page, depth) / np.where(ideal > 0, ideal, np.nan)


def _dcg(scores: np.ndarray, gains: np.ndarray, page: np.ndarray, depth: int) -> np.ndarray:
    order = np.lexsort((-scores, page))
    scores, page = scores[order], page[order]
    rank = np.arange(len(page)) - np.searchsorted(page, page)
    discount = (rank < depth) / np.log2(rank + 2)
    tie = np.cumsum((rank == 0) | (scores != np.roll(scores, 1))) - 1
    shared = (np.bincount(tie, discount) / np.bincount(tie))[tie]
    return np.bincount(np.cumsum(rank == 0) - 1, gains[order] * shared)


def auc(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """The chance that a positive outscores a negative; NaN without both."""
    positives, negatives = int(is_positive.sum()), int((~is_positive).sum())
    if not positives or not negatives:
        return np.nan
    return float((rankdata(scores)[is_positive].mean() - (positives + 1) / 2) / negatives)
