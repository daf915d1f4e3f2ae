"""Impressions pooled into training examples with soft labels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from searchsignals.ranking.bins import Bins
from searchsignals.ranking.pages import Pages, lottery, mix

FOLDS = 4


@dataclass(frozen=True)
class Pool:
    """Impressions merged into rows: a query and result, for as long as its features stay much the same.

    `row` has an entry for each impression; `first` (an impression), `pair` and `matrix` for each row.
    """

    row: np.ndarray
    first: np.ndarray
    pair: np.ndarray
    matrix: np.ndarray

    @classmethod
    def unmerged(cls, pages: Pages) -> "Pool":
        """A row for each impression."""
        each = np.arange(len(pages.result))
        return cls(each, each, each, pages.matrix)

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each row's sum of a value of its impressions; by default, their number."""
        return np.bincount(self.row, values, len(self.first)).astype(np.float64)

    def pair_total(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum of a value over all rows of its query and result."""
        return np.bincount(self.pair, values)[self.pair]


def pool(pages: Pages, bins: Bins) -> Pool:
    """A row ends when a feature, such as age or likes, moves into another eighth of its range."""
    pair, first = _distinct(mix(pages.group)[pages.page] ^ pages.result)
    bits = pages.matrix.view(np.uint32)
    is_moving = np.zeros(bits.shape[1], bool)
    for start in range(0, len(pair), 8192):
        piece = slice(start, start + 8192)
        is_moving |= (bits[piece] != bits[first[pair[piece]]]).any(axis=0)
    moving = np.flatnonzero(is_moving).tolist()

    key = mix(pair)
    for feature in moving:
        key *= 1_000_003
        key += bins.cell(feature, pages.matrix[:, feature])
    row, first = _distinct(key)
    matrix, shown = pages.matrix[first], np.bincount(row)
    for feature in moving:
        matrix[:, feature] = np.bincount(row, pages.matrix[:, feature]) / shown
    return Pool(row, first, pair[first], matrix)


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers for the keys in order of appearance, and where each first appears."""
    codes = pd.factorize(keys)[0]
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


@dataclass(frozen=True)
class Examples:
    """Training rows. `exposure` and `pair_exposure` have a column for each weighting that is trained.

    Exposure is the sum of the row's propensities: how often it was examined. `ticket` is for sampling.
    """

    matrix: np.ndarray
    engagement: np.ndarray
    exposure: np.ndarray
    pair_exposure: np.ndarray
    fold: np.ndarray
    ticket: np.ndarray

    def __len__(self) -> int:
        return len(self.fold)

    @classmethod
    def of(cls, pages: Pages, pooled: Pool, propensities: Sequence[np.ndarray | None]) -> "Examples":
        """None stands for a propensity of 1 everywhere."""
        exposures = [pooled.total(propensity) for propensity in propensities]
        group = pages.group[pages.page[pooled.first]]
        return cls(
            matrix=pooled.matrix,
            engagement=pooled.total(pages.label).astype(np.float32),
            exposure=np.stack(exposures, axis=1, dtype=np.float32),
            pair_exposure=np.stack([pooled.pair_total(each) for each in exposures], axis=1, dtype=np.float32),
            fold=(group % FOLDS).astype(np.int8),
            ticket=lottery(group, pages.result[pooled.first]),
        )

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def where(self, is_kept: np.ndarray) -> "Examples":
        return Examples(*(getattr(self, field.name)[is_kept] for field in fields(self)))

    def in_ticket_order(self) -> "Examples":
        """An order that does not depend on Spark's partitions, since trees sample rows by their place."""
        return self.where(np.argsort(self.ticket, kind="stable"))

    def targets(self, weighting: int, total_rows: int, smoothing: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label and weight.

        The label is engagement / exposure, drawn toward the mean where the pair was seldom examined. It may
        pass 1: cutting it there would take engagement from low positions, and so restore the bias.

        The weight is the exposure, but levels off for a pair: results with equal features still differ, so in
        a small log a few much-seen ones would decide the model. A large log follows its traffic.
        """
        exposure, evidence = self.exposure[:, weighting], self.pair_exposure[:, weighting]
        rate = self.engagement / exposure
        weight = exposure / (1 + evidence / max(8, total_rows / 250))
        if smoothing:
            prior = np.average(rate, weights=weight)
            rate = prior + (rate - prior) * evidence / (evidence + smoothing)
        return rate, weight
