"""Orders compared on pages that are later than any that were trained on.

An order's engagement for each page is the sum over its results of

    label * P(examined in the new order) / P(examined in the logged order),

which is unbiased when the click model is right, and is just what was observed for the logged order. Only
results that were shown are put in a new order.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from searchsignals.ranking.features import AGE
from searchsignals.ranking.metrics import RESAMPLES, Estimate, auc, interval, ndcg, resample
from searchsignals.ranking.model import Ranker
from searchsignals.ranking.pages import Pages, mix
from searchsignals.ranking.propensity import Examination
from searchsignals.ranking.training import Trained

# A larger floor, like training's, would bias the estimate where its interval could not show it.
_MIN_PROPENSITY = 1e-3
MIN_SEGMENT_PAGES = 10


@dataclass(frozen=True)
class Comparison:
    """One measure of several orders on the same pages. Resamples are shared, so differences are paired."""

    pages: int
    resampled: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, values: Mapping[str, np.ndarray], cluster: np.ndarray, is_in: np.ndarray) -> "Comparison":
        """Each order has two rows, as from `Holdout.engagement`: the measure on each page, and its doubt."""
        means = resample(np.vstack(list(values.values())).T[is_in], cluster[is_in]).T
        errors = np.append(0, np.random.default_rng(1).standard_normal(RESAMPLES))
        return cls(int(is_in.sum()), dict(zip(values, means[::2] + errors * means[1::2], strict=True)))

    def estimate(self, order: str) -> Estimate:
        return interval(self.resampled[order])

    def gain(self, order: str, over: str) -> Estimate:
        """How much more `order` earns, as a share of what `over` earns."""
        return interval((self.resampled[order] - self.resampled[over]) / (self.resampled[over][0] or 1))


@dataclass(frozen=True)
class Holdout:
    """Later pages, with each impression's appeal and its chance of being examined where it was logged."""

    pages: Pages
    examination: Examination
    slope_error: float
    appeal: np.ndarray
    propensity: np.ndarray

    @classmethod
    def of(cls, pages: Pages, trained: Trained) -> "Holdout":
        examination = trained.examination
        appeal = examination.appeal(pages.matrix)
        examined = examination.in_order(pages, appeal, np.arange(len(appeal)))
        return cls(
            pages, examination, trained.diagnosis.slope_error, appeal, np.maximum(examined, _MIN_PROPENSITY)
        )

    def order(self, scores: np.ndarray) -> np.ndarray:
        """Each page's impressions by falling score. Ties fall by a hash, not as they were logged."""
        return np.lexsort((mix(self.pages.result, self.pages.page), -scores, self.pages.page))

    def engagement(self, scores: np.ndarray) -> np.ndarray:
        """Two rows: each page's estimated engagement had it been sorted by `scores`, and the doubt in that.

        The doubt is how far the estimate moves if the propensities' slope is off by one standard error.
        Intervals include it, so they widen when the logs can hardly tell position from quality.
        """
        pages, order = self.pages, self.order(scores)
        examined = np.maximum(self.examination.in_order(pages, self.appeal, order), _MIN_PROPENSITY)
        earned = pages.label * examined / self.propensity
        rise = np.log(pages.position / pages.position[np.argsort(order)])
        return np.array([np.bincount(pages.page, earned * factor) for factor in (1, rise * self.slope_error)])

    def calibration(self, scores: np.ndarray, bins: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """The mean score, and the engagement for each examination, in equal bins by score."""
        which = np.unique(np.argsort(np.argsort(scores)) * bins // len(scores), return_inverse=True)[1]
        exposure = np.bincount(which, self.propensity)
        return np.bincount(which, scores * self.propensity) / exposure, np.bincount(
            which, self.pages.label
        ) / exposure


@dataclass(frozen=True)
class Evaluation:
    """`engagement` and `auc` are by segment: `all`, `unseen_posts` and `unseen_queries`."""

    engagement: dict[str, Comparison]
    auc: dict[str, dict[str, float]]
    ndcg: Comparison | None
    pages_left_out_of_ndcg: int


def orders(pages: Pages, rankers: Mapping[str, Ranker]) -> dict[str, np.ndarray]:
    """Scores for the logged order, for newest first if there are ages, and for rankers of equal features."""
    scores = {"logged": -pages.position}
    age = pages.matrix[:, next(iter(rankers.values())).features.names.index(AGE)]
    if not np.isnan(age).all():
        scores["newest_first"] = -np.nan_to_num(age, nan=np.inf)
    return scores | {name: ranker.predict(pages.matrix) for name, ranker in rankers.items()}


def evaluate(
    holdout: Holdout,
    scores: Mapping[str, np.ndarray],
    is_new_result: np.ndarray,
    is_new_query: np.ndarray,
    ratings: np.ndarray | None = None,
) -> Evaluation:
    """Compare orders, each given as a score for each impression. `is_new_query` is for each page."""
    pages = holdout.pages
    engagement = {name: holdout.engagement(values) for name, values in scores.items()}
    is_mostly_new = np.bincount(pages.page, is_new_result) >= np.diff(pages.offsets) / 2
    segments = {
        "all": (np.ones(len(pages), bool), np.ones(len(pages.result), bool)),
        "unseen_posts": (is_mostly_new, is_new_result),
        "unseen_queries": (is_new_query, is_new_query[pages.page]),
    }
    segments = {name: masks for name, masks in segments.items() if masks[0].sum() >= MIN_SEGMENT_PAGES}
    return Evaluation(
        {name: Comparison.of(engagement, pages.user, is_in) for name, (is_in, _) in segments.items()},
        {
            name: {order: auc(values[rows], pages.label[rows] > 0) for order, values in scores.items()}
            for name, (_, rows) in segments.items()
        },
        *(_by_judgments(pages, scores, ratings) if ratings is not None else (None, 0)),
    )


def _by_judgments(
    pages: Pages, scores: Mapping[str, np.ndarray], ratings: np.ndarray
) -> tuple[Comparison | None, int]:
    """NDCG@10 over each page's judged results. A query's pages share ratings, so queries are resampled."""
    is_judged = ~np.isnan(ratings)
    if not (ratings > 0).any():
        return None, len(pages)
    page = pages.page[is_judged]
    values = {name: ndcg(each[is_judged], ratings[is_judged], page) for name, each in scores.items()}
    values = {name: np.array([each, np.zeros(len(each))]) for name, each in values.items()}
    has_gain = np.bincount(page, ratings[is_judged])[np.unique(page)] > 0
    comparison = Comparison.of(values, pages.query[np.unique(page)], has_gain)
    return comparison, len(pages) - comparison.pages
