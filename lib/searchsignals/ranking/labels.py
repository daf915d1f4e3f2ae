"""What an impression is worth, once accidents are taken out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from searchsignals.errors import Skipped
from searchsignals.settings.ranker import RankerSettings

CLICK = "click"
MIN_POSITIVES = 20
# Accidents are a minority. When more than this share is quick, the logs' clock is too coarse to find them.
_MOST_ACCIDENTS = 0.5


@dataclass(frozen=True)
class Engagements:
    """One entry for each engagement; `impression` is the index of the result that it was with."""

    impression: np.ndarray
    action: np.ndarray
    seconds: np.ndarray
    undone: np.ndarray


@dataclass(frozen=True)
class Label:
    """The rule that turns clicks and engagements into a number from 0 to 1."""

    worth: Mapping[str, float]
    drop_undone: bool = True
    min_seconds: float = 0

    def __str__(self) -> str:
        return ", ".join(name if value == 1 else f"{name} x {value:g}" for name, value in self.worth.items())

    def of(self, clicked: np.ndarray, engagements: Engagements) -> np.ndarray:
        """For each impression, the worth of its most valuable action."""
        # A negative delay comes from clocks that disagree, and says nothing about haste.
        is_quick = (engagements.seconds >= 0) & (engagements.seconds < self.min_seconds)
        is_kept = ~is_quick & ~(engagements.undone & self.drop_undone)
        label = clicked * np.float32(self.worth.get(CLICK, 0))
        for action, value in self.worth.items():
            rows = engagements.impression[is_kept & (engagements.action == action)]
            label[rows] = np.maximum(label[rows], value)
        return label


def choose_label(settings: RankerSettings, actions: Mapping[str, int], quick: int) -> Label:
    """The label for logs with these counts of each action, clicks included, and of quick engagements."""
    engagements = {action: count for action, count in sorted(actions.items()) if action != CLICK}
    total = sum(engagements.values())
    worth = settings.label or dict.fromkeys(engagements if total >= MIN_POSITIVES else [CLICK], 1.0)
    positives = sum(actions.get(action, 0) for action, value in worth.items() if value > 0)
    if positives < MIN_POSITIVES:
        found = ", ".join(f"{count} {action}" for action, count in actions.items())
        raise Skipped(
            f"a ranker needs {MIN_POSITIVES} actions to learn from, and the label ({Label(worth)}) "
            f"matches {positives}; the logs hold {found}"
        )
    is_timed = quick <= _MOST_ACCIDENTS * total
    return Label(worth, settings.drop_undone, settings.min_engagement_seconds if is_timed else 0)
