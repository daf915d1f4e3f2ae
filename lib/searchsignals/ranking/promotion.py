"""Whether a new ranker takes the champion's place."""

from dataclasses import dataclass

import numpy as np

from searchsignals.ranking.evaluation import Comparison, Holdout
from searchsignals.ranking.metrics import Estimate
from searchsignals.ranking.model import Ranker

MIN_PAGES = 15


@dataclass(frozen=True)
class Champion:
    """The ranker in use, which learned from pages before `trained_until`, in epoch seconds."""

    version: str
    ranker: Ranker
    trained_until: float


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str
    gain: Estimate | None = None


def decide(holdout: Holdout, challenger: Ranker, champion: Champion | None) -> Decision:
    """Compare estimated engagement on the held-out pages that the champion did not learn from either."""
    if not champion:
        return Decision(True, "there was none")
    pages = holdout.pages
    is_fair = pages.timestamp >= champion.trained_until
    if is_fair.sum() < MIN_PAGES:
        return Decision(
            False, f"version {champion.version} was trained on the held-out period, so no test is fair"
        )
    matrix = champion.ranker.features.of_matrix(pages.matrix, challenger.features)
    scores: dict[str, np.ndarray] = {
        "new": challenger.predict(pages.matrix),
        "old": champion.ranker.predict(matrix),
    }
    comparison = Comparison.of(
        {name: holdout.engagement(each) for name, each in scores.items()}, pages.user, is_fair
    )
    gain = comparison.gain("new", over="old")
    reason = f"{gain:+.1%} against version {champion.version} on {comparison.pages:,} held-out pages"
    return Decision(gain.value > 0, reason, gain)
