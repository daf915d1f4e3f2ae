"""Users of a composed page, who scroll a limited height and tire of repeats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from searchsignals.simulate.world import Results

Page = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Prospects:
    """What a page offers. `middle` is each result's depth, and `appeal` allows for tiring and swiping."""

    middle: np.ndarray
    appeal: np.ndarray
    relevance: np.ndarray


@dataclass(frozen=True)
class Scroller:
    """Sees a result if its middle lies within a span, which is log-normal and in units of one plain post.

    Appeal is multiplied by `author_fatigue` for each earlier result by the same author, by `media_fatigue`
    if the image or video has shown before, and by `swipe` for each card to the left in a gallery.
    """

    median_span: float = 9.0
    span_spread: float = 0.6
    author_fatigue: float = 0.7
    media_fatigue: float = 0.2
    swipe: float = 0.6

    def prospects(self, page: Page, results: Results, row: int) -> Prospects:
        """For the `page` that `rank` composed from `results.candidates(row)`."""
        column_of = {f"r{result}": column for column, result in enumerate(results.id[row].tolist())}
        columns = [column_of[placed["id"]] for placed in page]
        media_id = results.media_id[row, columns]
        patience = (
            self.author_fatigue ** _earlier(results.author[row, columns].tolist())
            * np.where((media_id >= 0) & (_earlier(media_id.tolist()) > 0), self.media_fatigue, 1)
            * self.swipe ** _earlier([placed["top"] for placed in page])
        )
        return Prospects(
            np.array([placed["top"] + placed["height"] / 2 for placed in page]),
            results.appeal[row, columns] * patience,
            results.relevance[row, columns],
        )

    def expected(self, prospects: Prospects) -> np.ndarray:
        """The exact chance of an engagement with each result."""
        seen = ndtr(np.log(self.median_span / prospects.middle) / self.span_spread)
        return seen * prospects.appeal * prospects.relevance

    def visit(
        self, rng: np.random.Generator, prospects: Prospects, habit: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Clicks and engagements, shaped (visits, results).

        `habit` is a standard normal for each visit that stays with its user. It makes half the variance.
        """
        span = self.median_span * np.exp(
            self.span_spread * (habit + rng.standard_normal(len(habit))) / np.sqrt(2)
        )
        chance = rng.random((len(habit), len(prospects.middle)))
        seen = prospects.middle <= span[:, None]
        return seen & (chance < prospects.appeal), seen & (chance < prospects.appeal * prospects.relevance)


def _earlier(values: list[Any]) -> np.ndarray:
    """How often each value has occurred before."""
    seen: Counter[Any] = Counter()
    counts = []
    for value in values:
        counts.append(seen[value])
        seen[value] += 1
    return np.array(counts)
