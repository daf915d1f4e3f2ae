"""A ranker as the mean of four members, each trained on its own share of the queries.

Members need nothing from one another, so Spark runs them as ordinary tasks: there is no barrier to wait at,
a lost worker costs one retry, and the model is the same on any cluster. Averaging them cuts the variance, and
the queries that a member did not see calibrate the blend.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from searchsignals.ranking import forest, learners
from searchsignals.ranking.bins import Bins
from searchsignals.ranking.examples import FOLDS, Examples
from searchsignals.ranking.features import Features
from searchsignals.ranking.model import Ranker
from searchsignals.settings.ranker import RankerSettings

# This many rows make a good member, so in a larger log each trains on fewer folds, down to one.
_MEMBER_ROWS = 300_000
_CALIBRATION_ROWS = 50_000
_LINEAR_CELLS = 5_000_000


@dataclass(frozen=True)
class Share:
    """The rows that one member trains on, and those that it is calibrated on, out of `total_rows`."""

    training: Examples
    unseen: Examples
    total_rows: int


@dataclass(frozen=True)
class Member:
    """A member under one weighting, with its margins (trees, linear) on rows that it did not see."""

    trees: list[forest.Tree]
    coefficients: np.ndarray
    margins: np.ndarray
    label: np.ndarray
    weight: np.ndarray


def share_of(examples: Examples, member: int, total_rows: int, row_limit: int) -> Share:
    """A member's part of `examples`, which are some or all of `total_rows`."""
    is_unseen = examples.fold == member
    fold_rows = total_rows / FOLDS
    folds = np.clip(_MEMBER_ROWS // fold_rows, 1, FOLDS - 1)
    is_training = (examples.fold - member - 1) % FOLDS < folds
    return Share(
        examples.where(is_training & (examples.ticket <= row_limit / (folds * fold_rows))),
        examples.where(is_unseen & (examples.ticket <= min(row_limit, _CALIBRATION_ROWS) / fold_rows)),
        total_rows,
    )


def fit_member(share: Share, member: int, bins: Bins, settings: RankerSettings) -> list[Member]:
    """One fit for each weighting, or none if the share is empty."""
    training, unseen = share.training.in_ticket_order(), share.unseen.in_ticket_order()
    if not len(training):
        return []
    is_linear_row = training.ticket <= training.ticket.max() * _LINEAR_CELLS / training.matrix.size
    inputs, unseen_inputs = (learners.design(rows.matrix, bins) for rows in (training, unseen))
    is_boosted = settings.model == "trees"
    data = learners.quantise(training.matrix, learners.tree_bins(len(training))) if is_boosted else None

    fits = []
    for weighting in range(training.exposure.shape[1]):
        label, weight = training.targets(weighting, share.total_rows, settings.smoothing)
        coefficients, intercept = learners.fit_linear(
            *(each[is_linear_row] for each in (inputs, label, weight))
        )
        trees, margins = [], np.zeros((len(unseen), 2), np.float32)
        margins[:, 1] = unseen_inputs @ coefficients
        if data is not None:
            lead = learners.head_start(len(training))
            start = lead * (inputs @ coefficients + intercept) + (1 - lead) * learners.mean_margin(
                label, weight
            )
            booster = learners.boost(data, label, weight, start, seed=member)
            trees = forest.trees_of(booster)
            margins[:, 0] = booster.inplace_predict(unseen.matrix)
        fits.append(Member(trees, coefficients, margins, *unseen.targets(weighting, share.total_rows)))
    return fits


def combine(members: Sequence[Member], bins: Bins, features: Features) -> Ranker:
    """The calibrated mean of the members of one weighting."""
    unseen = (
        np.concatenate([getattr(each, name) for each in members]) for name in ("margins", "label", "weight")
    )
    blend = learners.calibrate(*unseen)
    coefficients = blend.linear * np.array([each.coefficients for each in members], np.float64).mean(axis=0)
    trees = [
        *(forest.scaled(tree, blend.trees / len(members)) for each in members for tree in each.trees),
        *learners.linear_trees(coefficients, bins),
        # Last, so that the running float32 sum stays small and loses the least to rounding.
        forest.constant(blend.intercept),
    ]
    return Ranker(features, forest.assemble(trees, len(features.names)))
