"""Training from start to end in one process. `cluster.py` spreads the same steps over Spark."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from searchsignals.errors import Skipped
from searchsignals.ranking import ensemble
from searchsignals.ranking.bins import Bins
from searchsignals.ranking.diagnosis import Diagnosis, diagnose
from searchsignals.ranking.examples import FOLDS, Examples, Pool, pool
from searchsignals.ranking.features import Features
from searchsignals.ranking.model import Ranker
from searchsignals.ranking.pages import Pages, lottery
from searchsignals.ranking.propensity import Examination, fit_examination
from searchsignals.settings.ranker import RankerSettings

WEIGHTINGS = ("ips", "none")
# A click model has a few dozen global parameters, which this many impressions settle.
PROPENSITY_IMPRESSIONS = 400_000
_BYTES_BESIDE_FEATURES = 64


@dataclass(frozen=True)
class Recipe:
    """All that a task needs to turn pages into examples, and examples into a member."""

    settings: RankerSettings
    bins: Bins
    examination: Examination
    weightings: tuple[str, ...]

    def examples(self, pages: Pages) -> Examples:
        pooled = pool(pages, self.bins) if self.settings.pool_labels else Pool.unmerged(pages)
        clipped = np.maximum(self.examination.propensities(pages, pooled), self.settings.min_propensity)
        return Examples.of(pages, pooled, [clipped if name == "ips" else None for name in self.weightings])

    def share(self, examples: Examples, member: int, total_rows: int) -> ensemble.Share:
        return ensemble.share_of(examples, member, total_rows, row_limit(self.settings, len(self.bins.edges)))

    def fit(self, share: ensemble.Share, member: int) -> list[ensemble.Member]:
        return ensemble.fit_member(share, member, self.bins, self.settings)


@dataclass(frozen=True)
class Fits:
    """For each member, its fit under each weighting; and how many examples there were."""

    members: Sequence[list[ensemble.Member]]
    examples: int


@dataclass(frozen=True)
class Trained:
    """A ranker for each weighting, and the propensities behind them."""

    rankers: dict[str, Ranker]
    examination: Examination
    diagnosis: Diagnosis
    examples: int


def row_limit(settings: RankerSettings, features: int) -> int:
    """How many impressions or examples one process takes."""
    return settings.memory_mb * 2**20 // (4 * features + _BYTES_BESIDE_FEATURES)


def train(
    pages: Pages,
    features: Features,
    settings: RankerSettings,
    weightings: tuple[str, ...] = WEIGHTINGS,
    fit_elsewhere: Callable[[Recipe], Fits] | None = None,
) -> Trained:
    """Estimate the propensities on `pages`, then train on them, or on all the logs by `fit_elsewhere`."""
    bins = Bins.of(pages.matrix)
    sample = _first_groups(pages, PROPENSITY_IMPRESSIONS)
    if not sample.clicked.any():
        raise Skipped("the training period has no clicks to learn from")
    pooled = pool(sample, bins)
    examination = fit_examination(sample, pooled)
    diagnosis = diagnose(sample, pooled, examination.propensities(sample, pooled), settings.min_propensity)

    recipe = Recipe(settings, bins, examination, weightings)
    fits = fit_elsewhere(recipe) if fit_elsewhere else fit_here(recipe, pages)
    by_weighting = list(zip(*filter(None, fits.members), strict=True))
    if not by_weighting or not any(member.label.any() for member in by_weighting[0]):
        raise Skipped("the training period has too few engagements that count under the label's settings")
    rankers = (ensemble.combine(members, bins, features) for members in by_weighting)
    return Trained(dict(zip(weightings, rankers, strict=True)), examination, diagnosis, fits.examples)


def fit_here(recipe: Recipe, pages: Pages) -> Fits:
    examples = recipe.examples(pages)

    def fit(member: int) -> list[ensemble.Member]:
        return recipe.fit(recipe.share(examples, member, len(examples)), member)

    with ThreadPoolExecutor(FOLDS) as threads:
        return Fits(list(threads.map(fit, range(FOLDS))), len(examples))


def _first_groups(pages: Pages, impressions: int) -> Pages:
    """Whole groups in a stable random order, until they hold about this many impressions."""
    ticket = lottery(pages.group)
    return pages.where(ticket <= np.quantile(ticket, min(1, impressions / len(pages.result))))
