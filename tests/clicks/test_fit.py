import doctest

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from searchsignals import clicks
from searchsignals.clicks import pilot
from searchsignals.errors import UserError
from searchsignals.tables.clicks import JUDGMENTS
from tests.clicks.planted import browsing_users, frame, plant, position_users, two_results

every_model = pytest.mark.parametrize("model", clicks.MODELS)


@pytest.fixture
def small_pilot(monkeypatch):
    """Leaves EM over all the pages some work to do."""
    monkeypatch.setattr(pilot, "IMPRESSIONS", 2000)
    monkeypatch.setattr(pilot, "IMPRESSIONS_PER_QUERY", 300)


@pytest.mark.parametrize("queries, pages", [(200, 20_000), (10_000, 20_000)])
def test_the_continuations_are_recovered_from_dense_and_sparse_logs(queries, pages):
    behaviour = clicks.fit(plant(queries, pages, (0.75, 0.85, 0.35))[0]).parameters.behaviour
    assert behaviour[0] == pytest.approx(0.75, abs=0.02)
    assert behaviour[1:].mean() == pytest.approx(0.6, abs=0.05) and behaviour[1] > behaviour[2]


@pytest.mark.parametrize("queries, pages", [(100, 20_000), (10_000, 20_000)])
def test_position_bias_is_recovered_from_dense_and_sparse_logs(queries, pages):
    parameters = clicks.fit(plant(queries, pages, position_users)[0], "pbm").parameters
    assert clicks.examination(parameters, [0, 6]) == pytest.approx(1 / np.arange(1, 7), rel=0.15)


def test_appeal_and_relevance_are_told_apart():
    pages, appeal, relevance = plant(40, 30_000)
    found = clicks.fit(pages).judgments
    assert np.corrcoef(found.appeal, appeal[found.result_id])[0, 1] > 0.98
    assert np.corrcoef(found.relevance, relevance[found.result_id])[0, 1] > 0.85


@pytest.mark.parametrize("users, winner", [((0.9, 0.9, 0.1), "cascade"), (browsing_users, "ubm")])
def test_the_users_own_model_predicts_later_pages_best(users, winner):
    pages = plant(30, 12_000, users)[0]
    fits = {
        model: clicks.fit(pages[:9000], model).estimate(pages[9000:]).log_likelihood
        for model in clicks.MODELS
    }
    assert max(fits, key=fits.get) == winner


def test_a_supplied_prior_tells_position_from_quality_when_nothing_moves():
    pages, appeal, _ = plant(20_000, 20_000, position_users, shuffle=False)
    # Only the supplied means' proportions matter.
    model = clicks.fit(pages, "pbm", prior_appeal=appeal / 2)
    assert clicks.examination(model.parameters, [0, 6]) == pytest.approx(1 / np.arange(1, 7), rel=0.1)
    assert model.parameters.appeal_scale == pytest.approx(2, rel=0.05)


def test_the_textbook_cascade_counts_clicks_among_the_results_down_to_the_first_click():
    pages = frame(("q", "abc", "101", 4), ("q", "abc", "011", 3), ("q", "abc", "000", 3))
    found = clicks.fit(pages, continuation=(1, 0, 0), prior=(1, 1)).judgments
    assert found.appeal.tolist() == pytest.approx([5 / 12, 4 / 8, 1 / 5], abs=1e-3)


def test_dbn_learns_that_a_click_followed_by_another_did_not_satisfy():
    found = clicks.fit(two_results(8, 0, 0, 0), continuation=(0.9, 0.9, 0), prior=(1, 1)).judgments
    assert found.relevance[0] == pytest.approx(1 / 10, abs=1e-3)


def test_judgments_have_the_table_s_columns_and_plain_counts():
    found = clicks.fit(two_results(0, 4, 1, 5)).judgments
    assert list(found.columns) == JUDGMENTS.names
    assert (found.clicks / found.impressions).tolist() == [0.4, 0.1]


@every_model
@pytest.mark.parametrize(
    "pages",
    [
        frame(("q", map(chr, range(100, 150)), "0001" + "0" * 8 + "1" + "0" * 37, 1)),
        frame(("q", "abc", "111", 300)),
        frame(("q", "abc", "000", 300)),
        frame(("q", "aba", "100", 5), ("q", "", "", 2), ("empty", "", "", 1), ("q", "b", "1", 1)),
        frame(("q", map(chr, range(100, 3100)), "0" * 2900 + "1" + "0" * 99, 1)),
    ],
    ids=["two deep clicks", "all clicked", "never clicked", "uneven pages", "3000 results"],
)
def test_extreme_logs_give_finite_answers(model, pages):
    fitted = clicks.fit(pages, model)
    found = fitted.judgments
    assert (
        found[["appeal", "appeal_sd", "relevance", "relevance_sd"]]
        .stack(future_stack=True)
        .between(0, 1)
        .all()
    )
    assert np.isfinite(fitted.objective).all() and (np.diff(fitted.objective) >= 0).all()
    predicted = fitted.predict(pages)
    assert list(map(len, predicted)) == list(map(len, pages.clicked))
    assert all(((chances >= 0) & (chances < 1)).all() for chances in predicted)


@every_model
def test_plain_steps_of_em_never_lower_the_objective(model, small_pilot, monkeypatch):
    # The loop discards a round that falls, so the test is that none is discarded.
    monkeypatch.setattr("searchsignals.clicks.em.Accelerator.leap", lambda self, old, new, _: new)
    pages = plant(30, 6000, browsing_users)[0]
    fitted = clicks.fit(pages, model, max_rounds=5, tolerance=0)
    assert len(fitted.objective) == 5 and (np.diff(fitted.objective) > 0).all() and not fitted.converged


@every_model
def test_a_small_pilot_is_only_a_start(model, request):
    pages = plant(30, 9000, browsing_users)[0]
    whole = clicks.fit(pages, model).estimate(pages).log_likelihood
    request.getfixturevalue("small_pilot")
    fitted = clicks.fit(pages, model)
    assert fitted.converged and fitted.estimate(pages).log_likelihood == pytest.approx(whole, abs=1e-3)


@every_model
def test_the_order_of_the_pages_does_not_matter(model, small_pilot):
    pages = plant(30, 3000)[0]
    shuffled = pages.take(np.random.default_rng(0).permutation(len(pages)))
    one, other = (
        clicks.fit(p, model).judgments.set_index("result_id").sort_index() for p in (pages, shuffled)
    )
    pd.testing.assert_frame_equal(one, other, atol=1e-9, rtol=0)


def test_fixed_parameters_give_the_same_estimates_for_any_subset_of_the_queries():
    pages = plant(20, 1000)[0].to_pandas()
    whole = clicks.fit(pages)
    part = clicks.apply(clicks.Parameters.from_json(whole.parameters.to_json()), pages[pages["query"] == 0])
    columns = ["result_id", "examinations", "appeal", "relevance"]
    pd.testing.assert_frame_equal(part.judgments[columns], whole.judgments[columns][:6])


def test_a_prediction_rests_on_the_clicks_above_only_and_new_results_get_the_prior():
    model = clicks.fit(frame(("q", "ab", "10", 30), ("r", "cd", "01", 30)))
    quiet, loud, stranger, elsewhere = model.predict(
        frame(("q", "ab", "00", 1), ("q", "ab", "01", 1), ("q", "zb", "00", 1), ("r", "ab", "00", 1))
    )
    assert quiet.tolist() == loud.tolist() and quiet[0] > 0.85
    assert stranger[0] == elsewhere[0] == model.parameters.appeal_means[0]
    assert model.predict(frame()) == []


def test_ids_may_be_strings_integers_or_categories_and_clicks_numbers():
    plain = pd.DataFrame(
        {"query": ["7", "8"], "result_ids": [["1", "2"], ["2"]], "clicked": [[True, False], [True]]}
    )
    other = pd.DataFrame(
        {
            "query": pd.Categorical([7, 8]),
            "result_ids": [np.array([1, 2]), np.array([2])],
            "clicked": [(1, 0), (1,)],
        },
        index=[5, 5],
    )
    expected = np.concatenate(clicks.fit(plain).predict(plain))
    assert np.concatenate(clicks.fit(other).predict(plain)) == pytest.approx(expected)
    assert np.concatenate(clicks.fit(pa.table(plain)).predict(other)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "change, options, message",
    [
        ({"clicked": [[True]]}, {}, "row 0 has 2 result_ids and 1"),
        ({"clicked": [[2, 0]]}, {}, "true and false"),
        ({"clicked": [["yes", "no"]]}, {}, "true and false"),
        ({"clicked": [[True, None]]}, {}, "missing values"),
        ({"query": [None]}, {}, "missing values"),
        ({"result_ids": ["a,b"]}, {}, "a list for each page"),
        ({"result_ids": [["a", 1]]}, {}, "one type"),
        ({"result_ids": [[1.5, 2.5]]}, {}, "strings or integers"),
        ({"result_ids": [[]], "clicked": [[]]}, {}, "no page with a result"),
        ({}, {"model": "dbn"}, "cascade, pbm, ubm"),
        ({}, {"model": "pbm", "continuation": (1, 0, 0)}, "belongs to the cascade"),
        ({}, {"continuation": (0.9, 1.2, 0)}, "three probabilities"),
        ({}, {"continuation": (0.9, float("nan"), 0)}, "three probabilities"),
        ({}, {"prior": (0, 1)}, "two numbers"),
        ({}, {"prior_appeal": [0.5]}, "one probability for each result"),
    ],
)
def test_bad_input_is_named(change, options, message):
    pages = pd.DataFrame({"query": ["q"], "result_ids": [["a", "b"]], "clicked": [[True, False]]} | change)
    with pytest.raises(UserError, match=message):
        clicks.fit(pages, **options)


def test_a_missing_column_is_named():
    with pytest.raises(UserError, match="no column clicked"):
        clicks.fit(two_results(1, 1, 1, 1).drop(columns="clicked"))


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(clicks.model) == (0, 3)


@pytest.mark.parametrize("appeal", [(0.5, 8), (1, 1), (3, 9)])
def test_the_strength_of_the_prior_is_recovered_from_two_pages_a_query(appeal):
    parameters = clicks.fit(plant(8000, 16_000, appeal=appeal)[0]).parameters
    assert parameters.appeal_strength == pytest.approx(sum(appeal), rel=0.3)


def test_when_no_result_ever_moves_position_takes_the_blame():
    still = plant(300, 6000, (0.6, 0.9, 0.3), depth=10, appeal=(0.5, 8), shuffle=False)[0]
    assert clicks.fit(still).parameters.behaviour[0] == pytest.approx(0.6, abs=0.05)
    parameters = clicks.fit(plant(1000, 10_000, position_users, shuffle=False)[0], "pbm").parameters
    assert clicks.examination(parameters, [0, 6]) == pytest.approx(1 / np.arange(1, 7), rel=0.2)
