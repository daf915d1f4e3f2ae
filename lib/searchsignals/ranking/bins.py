"""Quantile bins of each feature, which make scale and outliers irrelevant."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

BINS = 64
_ROWS = 20_000


@dataclass(frozen=True)
class Bins:
    """For each feature: the edges between its bins, and the share of rows in each bin, then missing."""

    edges: tuple[np.ndarray, ...]
    shares: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Bins":
        rows = np.random.default_rng(0).choice(len(matrix), min(len(matrix), _ROWS), replace=False)
        edges, shares = [], []
        for column in np.sort(matrix[rows].T, axis=1):
            present = column[: np.searchsorted(column, np.inf)]
            # An edge lies midway between two values, so rounding in another engine does not cross it.
            changes = np.flatnonzero(np.diff(present)) + 1
            if len(changes) >= BINS:
                wanted = np.searchsorted(changes, np.arange(1, BINS) * len(present) / BINS)
                changes = np.unique(changes[wanted.clip(max=len(changes) - 1)])
            lower, upper = present[changes - 1], present[changes]
            edges.append(np.maximum((lower + upper) / 2, np.nextafter(lower, upper)))
            shares.append(np.diff([0, *changes, len(present), len(column)]) / len(column))
        return cls(tuple(edges), tuple(shares))

    def index(self, feature: int, values: np.ndarray) -> np.ndarray:
        """The bin of each value. NaN sorts after infinity, so it gets the last index."""
        return np.searchsorted(np.append(self.edges[feature], np.float32(np.inf)), values, side="right")

    def normal_scores(self, feature: int) -> np.ndarray:
        """Where each bin would lie if the feature were normal; 0 for a missing value."""
        shares = self.shares[feature][:-1] + 1e-9
        return np.append(ndtri((np.cumsum(shares) - shares / 2) / shares.sum()).clip(-3, 3), 0)

    def cell(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Like `index`, with the bins merged into at most eight and one for missing values."""
        bins = len(self.edges[feature]) + 1
        return np.append(np.arange(bins) * 8 // bins, 8)[self.index(feature, values)]
