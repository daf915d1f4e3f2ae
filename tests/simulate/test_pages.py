import numpy as np
import pytest

from searchsignals import simulate
from searchsignals.page import PageModel
from searchsignals.simulate.scrolling import Scroller
from searchsignals.simulate.world import ACCOUNT, World

NOW_MS = 1_772_360_000_000


@pytest.mark.parametrize("users", ["position", "cascade", "mixed"])
def test_sampled_users_match_the_exact_chances(users):
    pages = simulate.sample_pages(20_000, users=users, seed=3)
    results, did = pages.results, pages.behaviour
    examined = simulate.examination(results.appeal, results.relevance, users)
    assert did.examined.mean(axis=0) == pytest.approx(examined.mean(axis=0), abs=0.015)
    assert did.clicked.mean(axis=0) == pytest.approx((examined * results.appeal).mean(axis=0), abs=0.01)
    assert did.engaged.mean(axis=0) == pytest.approx((examined * results.engagement).mean(axis=0), abs=0.01)


def test_cascade_users_go_on_as_stated():
    did = simulate.sample_pages(20_000, users="cascade").behaviour
    outcome = did.clicked[:, :-1].astype(int) + did.engaged[:, :-1]
    rates = [did.examined[:, 1:][did.examined[:, :-1] & (outcome == each)].mean() for each in range(3)]
    assert rates == pytest.approx(simulate.CONTINUATION, abs=0.02)
    assert not (did.examined[:, 1:] & ~did.examined[:, :-1]).any()


def test_a_result_is_the_same_in_every_search_and_never_from_the_future():
    pages = simulate.sample_pages(2_000, queries=5)
    results = pages.results
    _, first, inverse = np.unique(results.id, return_index=True, return_inverse=True)
    assert len(first) < results.id.size / 10
    for values in (results.appeal, results.author, results.media_id, results.created_at_ms):
        assert (values.ravel()[first][inverse] == values).all()
    assert (results.created_at_ms <= pages.timestamp_ms[:, None]).all()


def test_the_logging_ranker_is_better_than_chance_and_far_from_perfect():
    engagement = simulate.sample_pages(3_000).results.engagement
    assert engagement.mean() * 1.1 < engagement[:, 0].mean() < engagement.max(axis=1).mean() * 0.7


def test_accounts_appeal_to_queries_with_intent():
    world, query = World(0), np.arange(2_000)
    found = world.newest(query, np.full(len(query), NOW_MS), posts=1, accounts=1)
    wanted = world.account_intent(query) > 0.5
    assert (found.kind[:, 1] == ACCOUNT).all()
    assert wanted.mean() == pytest.approx(1 / 7, abs=0.03)
    assert found.appeal[wanted, 1].mean() > 3 * found.appeal[~wanted, 1].mean()


def test_scrolling_users_stop_and_tire():
    found = World(0).newest(np.array([1]), np.array([NOW_MS]), posts=40, accounts=3)
    candidates = [candidate | {"score": 0.1} for candidate in found.candidates(0)]
    page = PageModel().compose({"timestamp": NOW_MS, "candidates": candidates})["page"]
    user, rng = Scroller(), np.random.default_rng(0)
    prospects = user.prospects(page, found, 0)
    _, engaged = user.visit(rng, prospects, rng.standard_normal(40_000))
    assert engaged.mean(axis=0) == pytest.approx(user.expected(prospects), abs=0.006)
    assert engaged[:, -1].mean() < 0.001

    tiring = prospects.appeal / Scroller(author_fatigue=1).prospects(page, found, 0).appeal
    authors = [next(each["author"] for each in candidates if each["id"] == row["id"]) for row in page]
    assert tiring == pytest.approx([0.7 ** authors[:place].count(name) for place, name in enumerate(authors)])
    assert tiring.min() < 0.5
