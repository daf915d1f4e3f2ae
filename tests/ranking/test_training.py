import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from searchsignals import simulate
from searchsignals.errors import Skipped
from searchsignals.ranking import forest, learners
from searchsignals.ranking.bins import Bins
from searchsignals.ranking.features import Features
from searchsignals.ranking.metrics import auc
from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings
from tests.ranking.planted import FEATURES, appeal_of, pages_of, shown_once

LINEAR = RankerSettings(model="linear")


def test_features_recover_propensities_when_every_result_is_shown_once(trained):
    truth, diagnosis = 1 / np.arange(1, 7), trained.diagnosis
    np.testing.assert_allclose(diagnosis.propensity_by_position, truth, rtol=0.2)
    naive = diagnosis.click_rate_by_position / diagnosis.click_rate_by_position[0]
    assert naive[-1] < 0.6 * truth[-1]
    assert diagnosis.basis == "features"


def test_weighted_scores_are_calibrated_and_ignore_the_bait(trained):
    unseen = shown_once(500, seed=1).matrix
    truth = appeal_of(unseen[:, 1])
    errors = {name: np.abs(ranker.predict(unseen) - truth).mean() for name, ranker in trained.rankers.items()}
    assert errors["ips"] < 0.03 < 0.1 < errors["none"]
    bait = {name: ranker.importance(unseen)["bait"] for name, ranker in trained.rankers.items()}
    assert bait["ips"] < bait["none"] / 3


def test_cascade_users_get_a_model_that_looks_at_the_clicks_above():
    pages = shown_once(cascade=True)
    result = train(pages, FEATURES, LINEAR, ("ips",))
    assert result.examination.parameters.model != "pbm"
    appeal = appeal_of(pages.matrix[:, 1]).reshape(len(pages), -1)
    truth = simulate.examination(appeal, np.full(appeal.shape, 0.5), "cascade").mean(axis=0)
    np.testing.assert_allclose(result.diagnosis.propensity_by_position, truth, rtol=0.2)


def two_results(swapped_share):
    """b appeals more, but a sits above it, where it is examined three times as often."""
    rng = np.random.default_rng(0)
    result = np.where(rng.random((3000, 1)) < swapped_share, [1, 0], [0, 1])
    clicked = rng.random(result.shape) < np.array([0.4, 0.6])[result] * [1, 1 / 3]
    return pages_of(result, clicked, result)


@pytest.mark.parametrize("model", ["trees", "linear"])
def test_weighting_puts_the_better_result_first_when_swaps_identify_the_bias(model):
    result = train(two_results(0.1), Features(("is_b",)), RankerSettings(model=model))
    a_and_b = [{"features": {"is_b": 0}}, {"features": {"is_b": 1}}]
    np.testing.assert_allclose(result.rankers["ips"].score(a_and_b, 0), [0.4, 0.6], atol=0.07)
    a, b = result.rankers["none"].score(a_and_b, 0)
    assert a > b
    assert result.diagnosis.basis == "moves"


def test_a_fixed_order_gets_the_verdict_that_position_cannot_be_told_from_quality():
    diagnosis = train(two_results(0), Features(("is_b",)), LINEAR).diagnosis
    assert diagnosis.basis == "nothing"
    assert "cannot tell position from quality" in diagnosis.verdict


def test_noise_gives_a_flat_model_and_an_auc_of_one_half():
    rng = np.random.default_rng(0)
    result = np.arange(10_000).reshape(-1, 5)
    pages = pages_of(
        result, rng.random(result.shape) < 0.2, *rng.random((2, *result.shape)), query=result[:, 0]
    )
    early, late = pages.take(np.arange(1000)), pages.take(np.arange(1000, 2000))
    scores = train(early, FEATURES, RankerSettings(), ("ips",)).rankers["ips"].predict(late.matrix)
    assert auc(scores, late.clicked) == pytest.approx(0.5, abs=0.03)
    assert scores.std() < 0.02


def test_pages_that_are_all_clicked_give_finite_scores_and_none_clicked_are_skipped():
    result = np.arange(600).reshape(-1, 3)
    pages = pages_of(result, result >= 0, result, result % 7)
    scores = train(pages, FEATURES, LINEAR).rankers["ips"].predict(pages.matrix)
    assert ((scores > 0.9) & (scores <= 1)).all()
    with pytest.raises(Skipped, match="no clicks"):
        train(pages_of(result, result < 0, result, result), FEATURES, LINEAR)


def test_the_linear_model_agrees_with_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    inputs, weight = rng.standard_normal((3000, 3)), rng.uniform(0.5, 2, 3000)
    label = rng.random(3000) < expit(inputs @ [0.8, -0.4, 0] - 1)
    coefficients, intercept = learners.fit_linear(inputs, label.astype(float), weight)
    expected = LogisticRegression(C=1 / 30).fit(inputs, label, sample_weight=weight)
    np.testing.assert_allclose(
        [*coefficients, intercept], [*expected.coef_[0], *expected.intercept_], atol=0.01
    )


def test_step_trees_equal_the_linear_model_at_any_scale_and_on_every_edge():
    rng = np.random.default_rng(0)
    columns = [rng.lognormal(0, 9, 500), rng.integers(2, size=500), np.ones(500), np.full(500, np.nan)]
    matrix = np.stack(columns, axis=1).astype(np.float32)
    matrix[::7, :3] = np.nan
    bins = Bins.of(matrix)
    matrix[: len(bins.edges[0]), 0] = bins.edges[0]
    inputs = learners.design(matrix, bins)
    coefficients = rng.standard_normal(inputs.shape[1])
    booster = forest.assemble(learners.linear_trees(coefficients, bins), 4)
    np.testing.assert_allclose(booster.inplace_predict(matrix), expit(inputs @ coefficients), atol=1e-6)
