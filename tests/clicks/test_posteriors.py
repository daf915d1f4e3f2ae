import numpy as np
import pytest

from searchsignals import clicks
from tests.clicks.planted import exact_two_results, frame, plant, two_results

CONTINUATION = (0.9, 0.8, 0.2)


def judge(*counts, continuation=CONTINUATION):
    return clicks.fit(two_results(*counts), continuation=continuation, prior=(1, 1)).judgments.set_index(
        "result_id"
    )


@pytest.mark.parametrize(
    "counts, continuation",
    [
        ((50, 50, 50, 50), CONTINUATION),
        ((0, 50, 50, 50), CONTINUATION),
        ((0, 50, 0, 50), CONTINUATION),
        ((0, 50, 100, 50), CONTINUATION),
        ((20, 30, 40, 10), (0.8, 0.7, 0.1)),
        ((5, 20, 10, 80), (0.95, 0.9, 0.3)),
        ((1, 2, 1, 3), (0.7, 0.7, 0.0)),
    ],
)
def test_two_results_match_the_exact_posterior(counts, continuation):
    means, sds = exact_two_results(counts, continuation)
    a, b = (row for _, row in judge(*counts, continuation=continuation).iterrows())
    assert [a.appeal, a.relevance, b.appeal] == pytest.approx(means, abs=0.02)
    assert [a.appeal_sd, a.relevance_sd, b.appeal_sd] == pytest.approx(sds, rel=0.3)
    # Nothing follows the last result, so its clicks say nothing of its relevance.
    assert (b.relevance, b.relevance_sd) == pytest.approx((0.5, 12**-0.5))


def test_a_result_that_ends_searches_but_is_often_passed_over_is_relevant_with_a_poor_snippet():
    first = judge(0, 50, 50, 50).loc["a"]
    assert first.relevance > 0.9 and first.appeal < 0.4


def test_the_second_result_s_appeal_follows_the_users_who_click_only_it():
    none, some, many = (judge(0, 50, second, 50).appeal["b"] for second in (0, 50, 100))
    assert none < 0.05 and 0.45 < some < 0.6 and many > 0.65


@pytest.mark.parametrize("pages_per_query, appeal", [(3, (2, 4)), (30, (1, 1)), (30, (3, 12)), (200, (2, 4))])
def test_ninety_percent_intervals_cover_a_planted_truth(pages_per_query, appeal):
    queries = 12_000 // pages_per_query + 100
    pages, appeals, _ = plant(
        queries, queries * pages_per_query, appeal=appeal, shuffle=pages_per_query != 30
    )
    found = clicks.fit(pages).judgments
    covered = np.abs(found.appeal - appeals[found.result_id]) <= 1.645 * found.appeal_sd
    assert 0.85 <= covered.mean() <= 0.95


def test_queries_seen_once_stay_near_the_prior_with_wide_intervals():
    model = clicks.fit(plant(1000, 1000)[0])
    found = model.judgments
    assert np.abs(found.appeal - 1 / 3).max() < 0.2 and found.appeal_sd.min() > 0.14
    assert np.abs(found.relevance - 0.5).max() < 0.2 and found.relevance_sd.min() > 0.2


@pytest.mark.parametrize("model", clicks.MODELS)
def test_900_clicks_in_1000_beat_one_in_one(model):
    pages = frame(("once", "a", "1", 1), ("often", "a", "1", 900), ("often", "a", "0", 100))
    once, often = (row for _, row in clicks.fit(pages, model).judgments.iterrows())
    assert often.appeal_sd < once.appeal_sd / 5
    assert often.appeal - 1.645 * often.appeal_sd > once.appeal - 1.645 * once.appeal_sd


def test_examination_is_certain_down_to_the_last_click_and_falls_after_it():
    model = clicks.fit(plant(5, 500)[0])
    [examined] = model.examined(frame(("new", "abcde", "00100", 1)))
    assert examined[:3].tolist() == [1, 1, 1] and 1 > examined[3] > examined[4] > 0


@pytest.mark.parametrize("counts", [(10, 50, 0, 0), (80, 100, 0, 5)])
def test_the_spread_is_right_where_relevance_and_the_next_appeal_trade_off(counts):
    found = judge(*counts)
    _, sds = exact_two_results(counts, CONTINUATION)
    assert [found.relevance_sd["a"], found.appeal_sd["b"]] == pytest.approx(sds[1:], rel=0.2)


def test_intervals_hold_at_the_foot_of_lists_that_never_change():
    pages, appeals, _ = plant(60, 90_000, depth=5, shuffle=False)
    found = clicks.fit(pages).judgments
    errors = (found.appeal - appeals[found.result_id]) / found.appeal_sd
    assert 0.8 < errors[found.result_id % 5 >= 3].std() < 1.25
