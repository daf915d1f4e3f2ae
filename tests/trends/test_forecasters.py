import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from searchsignals.trends.autoregression import Autoregression, lagged_counts, moments
from searchsignals.trends.boosted import Trees
from searchsignals.trends.detector import contenders
from searchsignals.trends.store import from_rows, to_rows
from searchsignals.trends.training import Forecasters, fit, lesson, next_hours
from tests.trends.logs import RULES, at, burst, counts_of, lists, steady


def examples(rows=3000):
    rng = np.random.default_rng(0)
    lagged, hour = rng.poisson(5, (rows, 30)).astype(float), rng.integers(23, size=rows)
    return lagged, lagged[:, :3].sum(axis=1) * (10 + hour) + rng.normal(size=rows), hour


def least_squares(inputs, targets, weights=None):
    return LinearRegression(fit_intercept=False).fit(inputs, targets, weights).coef_


def test_inputs_are_the_last_30_minutes_and_the_target_the_next_60():
    counts = counts_of(burst("q", at(0), 200, np.arange(200)).query("users != 98"))
    rows = pd.DataFrame({"query": [0], "minute": [at(0, 0, 100)]})
    assert lagged_counts(counts, rows).tolist() == [[99, 0, *range(97, 69, -1)]]
    assert next_hours(counts, rows).tolist() == [sum(range(100, 160))]


def test_regressions_from_partial_sums_match_scikit_learn():
    lagged, target, hour = examples()
    sums = sum(moments(lagged[part::17], target[part::17], hour[part::17]) for part in range(17))
    model = Autoregression.solve(sums)
    assert_allclose(model.single, least_squares(lagged, target), atol=1e-8)
    assert_allclose(model.hourly[7], least_squares(lagged, target, (hour == 7) + 1 / 24), atol=1e-8)
    unshrunk = Autoregression.solve(sums, lags=10, shrinkage_hours=0)
    assert_allclose(unshrunk.hourly[7], least_squares(lagged[hour == 7, :10], target[hour == 7]), atol=1e-8)


def test_an_hour_without_examples_gets_the_single_model():
    model = Autoregression.solve(moments(*examples()))
    assert_allclose(model.hourly[23], model.single, atol=1e-8)


def test_a_forecast_is_never_negative():
    assert Autoregression(np.array([1.0, -3.0]), np.zeros((24, 2))).predict(np.array([[1.0, 5.0]])) == [0]


def test_copied_trees_predict_as_scikit_learn_does():
    inputs, target, _ = examples(300)
    regressor = HistGradientBoostingRegressor(
        loss="absolute_error", max_iter=8, max_depth=4, min_samples_leaf=40
    )
    with threadpool_limits(1):
        trees = Trees.of(regressor.fit(inputs, target))
        on_thresholds = inputs + 0.5
        for rows in (inputs, on_thresholds):
            assert_allclose(trees.predict(rows), regressor.predict(rows), rtol=1e-12)


def test_trees_forecast_a_later_day_better_than_the_recent_rates_do(crowded, forecasters):
    rows = contenders(crowded, at(2), at(2, 23), RULES)
    actual = next_hours(crowded, rows)

    def error(forecast):
        return np.abs(np.log((forecast + 5) / (actual + 5))).mean()

    assert error(forecasters.trees.forecast(crowded, rows, "UTC")) < min(
        error(rows["hour"]), error(6 * rows["ten"])
    )


def test_stored_forecasters_give_the_same_lists(crowded, forecasters, scorer):
    span = (at(2, 12), at(2, 12, 10))
    stored = from_rows(to_rows(forecasters)[::-1])
    assert lists(crowded, *span, scorer, stored).equals(lists(crowded, *span, scorer, forecasters))


def test_a_lesson_reads_nothing_from_its_midnight_on():
    rows = pd.concat([steady(at(2), queries=5), burst("late show", at(0, 22), 240, 20)])
    whole, cut = (lesson(counts_of(each), at(1), RULES) for each in (rows, rows[rows["minute"] < at(1)]))
    assert whole.trends == 1 and len(whole.targets) == 60
    for name in ("moments", "inputs", "targets"):
        assert_array_equal(getattr(whole, name), getattr(cut, name))


def test_an_outage_is_not_learned_as_a_collapse():
    rows = pd.concat([steady(at(1), queries=5), burst("story", at(0, 6), 17 * 60 + 59, 20)])
    taught = lesson(counts_of(rows[~rows["minute"].between(at(0, 12), at(0, 15))]), at(1), RULES)
    assert len(taught.targets) > 100 and taught.targets.min() > -0.25


def test_models_wait_for_enough_trends():
    def fitted(trends):
        bursts = [burst(f"story {n}", at(0, 3 + 2 * n), 60, 5 + n) for n in range(trends)]
        with threadpool_limits(1):
            return fit([lesson(counts_of(steady(at(1), queries=5), *bursts), at(1), RULES)])

    assert fitted(2) == Forecasters()
    assert fitted(3).autoregression and not fitted(3).trees
    assert fitted(8).trees
