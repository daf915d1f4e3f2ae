"""How likely each result was to be examined, estimated from the clicks themselves.

A post that is shown twice says almost nothing about its own appeal, and a click model alone would credit its
position with its quality. So two fits take turns (regression EM): trees predict appeal from features, given
the propensities, and the click model estimates the propensities with that prediction as each result's prior.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xgboost as xgb

from searchsignals import clicks
from searchsignals.ranking import learners
from searchsignals.ranking.bins import BINS
from searchsignals.ranking.examples import Pool
from searchsignals.ranking.pages import Pages

_TURNS = 5
_TREES_PER_TURN = 10
_TOLERANCE = 1e-5
# The latest share of the sample, on which the click models are compared.
_COMPARISON_SHARE = 0.2


@dataclass(frozen=True)
class Examination:
    """The click model that fits best, and the trees that give it a prior appeal for any result."""

    parameters: clicks.Parameters
    appeal_trees: xgb.Booster
    log_likelihoods: dict[str, float]

    def appeal(self, matrix: np.ndarray) -> np.ndarray:
        return np.clip(self.parameters.appeal_scale * _prior(self.appeal_trees, matrix), 1e-4, 0.99)

    def propensities(self, pages: Pages, pooled: Pool) -> np.ndarray:
        """P(examined | the clicks above) for each impression."""
        # Only in a cascade does examination depend on the appeal of what was skipped.
        appeal = self.appeal(pooled.matrix)[pooled.row] if self.parameters.model == "cascade" else None
        return clicks.propensities(self.parameters, pages.offsets, pages.clicked, appeal)

    def in_order(self, pages: Pages, appeal: np.ndarray, order: np.ndarray) -> np.ndarray:
        """P(examined) for each impression, had the pages shown the impressions in `order`."""
        examined = np.empty(len(order))
        examined[order] = clicks.examination(self.parameters, pages.offsets, appeal[order])
        return examined


def fit_examination(pages: Pages, pooled: Pool) -> Examination:
    """Fit every click model with the features' help, and keep the one that best predicts the latest pages."""
    table = pa.table(
        {
            "query": pages.group,
            "result_ids": pa.LargeListArray.from_arrays(pages.offsets, pages.result),
            "clicked": pa.LargeListArray.from_arrays(pages.offsets, pages.clicked),
        }
    )
    data, clicked = learners.quantise(pooled.matrix), pooled.total(pages.clicked)

    def regress(propensity: np.ndarray, trees: xgb.Booster | None) -> tuple[xgb.Booster, np.ndarray]:
        exposure = pooled.total(np.maximum(propensity, 1e-3))
        data.set_info(label=clicked / exposure, weight=exposure)
        parameters = learners.tree_parameters(data.num_row(), data.num_col())
        parameters |= {"eta": 0.4, "max_depth": 4, "subsample": 1, "max_delta_step": 0.5, "max_bin": BINS}
        trees = xgb.train(
            {**parameters, "objective": "count:poisson"}, data, _TREES_PER_TURN, xgb_model=trees
        )
        return trees, _prior(trees, pooled.matrix)[pooled.row]

    # The browsing model can imitate the other two, so taking the turns with it favours neither.
    trees, parameters, propensity = None, None, _click_rate_ratio(pages)
    for _ in range(_TURNS):
        trees, prior = regress(propensity, trees)
        fitted = clicks.fit(table, "ubm", prior_appeal=prior, start=parameters, tolerance=_TOLERANCE)
        parameters = fitted.parameters
        propensity = clicks.propensities(parameters, pages.offsets, pages.clicked)
    assert trees is not None

    is_early = np.argsort(np.argsort(pages.timestamp, kind="stable")) < (1 - _COMPARISON_SHARE) * len(pages)
    early, late = ((table.filter(is_in), prior[is_in[pages.page]]) for is_in in (is_early, ~is_early))
    fits, log_likelihoods = {}, {}
    for model in clicks.MODELS:
        start = parameters if model == "ubm" else None
        fits[model] = clicks.fit(early[0], model, prior_appeal=early[1], start=start, tolerance=_TOLERANCE)
        log_likelihoods[model] = fits[model].estimate(*late).log_likelihood
    best = max(clicks.MODELS, key=log_likelihoods.__getitem__)
    final = clicks.fit(table, best, prior_appeal=prior, start=fits[best].parameters)
    return Examination(final.parameters, trees, {str(name): value for name, value in log_likelihoods.items()})


def _prior(trees: xgb.Booster, matrix: np.ndarray) -> np.ndarray:
    return np.clip(trees.inplace_predict(matrix), 1e-4, 0.99).astype(np.float64)


def _click_rate_ratio(pages: Pages) -> np.ndarray:
    """A first guess, which blames position for the whole fall in clicks down the page."""
    rank = pages.position - 1
    rate = (np.bincount(rank, pages.clicked) + 1) / (np.bincount(rank) + 2)
    return np.minimum(rate / rate[0], 1)[rank]
