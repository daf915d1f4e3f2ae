from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, roc_auc_score

from searchsignals.errors import UserError
from searchsignals.ranking.evaluation import Holdout, evaluate, orders
from searchsignals.ranking.judgments import read_judgments
from searchsignals.ranking.metrics import auc, interval, ndcg, resample
from searchsignals.ranking.promotion import Champion, decide
from tests.ranking.planted import appeal_of, shown_once

results = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=2, max_size=14)


@pytest.fixture(scope="module")
def holdout(trained):
    return Holdout.of(shown_once(3000, seed=2), trained)


@given(results.filter(lambda rows: len({grade > 0 for _, grade in rows}) == 2))
def test_ndcg_and_auc_agree_with_scikit_learn(rows):
    scores, grades = np.array(rows).T
    expected = ndcg_score([2**grades - 1], [scores], k=10)
    assert ndcg(scores, grades, np.zeros(len(rows), int)) == pytest.approx([expected])
    assert auc(scores, grades > 0) == pytest.approx(roc_auc_score(grades > 0, scores))


def test_a_constant_scorer_gains_nothing_from_the_order_of_its_rows(holdout):
    grades, flat = np.array([3, 1, 0, 0]), np.zeros(4, int)
    assert ndcg(flat, grades, flat) == pytest.approx(ndcg(flat, grades[::-1], flat))
    assert ndcg(flat, grades, flat) < 0.8
    first = holdout.order(np.zeros(len(holdout.appeal)))[holdout.pages.offsets[:-1]]
    assert holdout.pages.position[first].mean() == pytest.approx(3.5, abs=0.15)


def test_a_page_with_no_positive_is_left_out_of_ndcg(trained, holdout):
    pages = holdout.pages
    ratings = np.full(len(pages.result), np.nan)
    ratings[[0, 2, 6, 7]] = 2, 1, 0, 0
    two = Holdout.of(pages.take(np.arange(2)), trained)
    evaluation = evaluate(
        two, {"logged": -two.pages.position}, np.zeros(12, bool), np.zeros(2, bool), ratings[:12]
    )
    assert evaluation.ndcg.estimate("logged").value == 1
    assert (evaluation.ndcg.pages, evaluation.pages_left_out_of_ndcg) == (1, 1)


def test_the_estimate_for_a_new_order_covers_its_true_engagement(trained, holdout):
    pages = holdout.pages
    scores = orders(pages, trained.rankers)
    assert list(scores) == ["logged", "ips", "none"]
    is_new_query = pages.query < 50
    evaluation = evaluate(holdout, scores, np.zeros(len(pages.result), bool), is_new_query)
    for name, values in scores.items():
        truth = (appeal_of(pages.matrix[:, 1])[holdout.order(values)] / pages.position).sum() / len(pages)
        estimate = evaluation.engagement["all"].estimate(name)
        assert estimate.low < truth < estimate.high < 1.25 * truth
    assert evaluation.engagement["all"].gain("ips", over="logged").low > 0
    counts = {name: each.pages for name, each in evaluation.engagement.items()}
    assert counts == {"all": 3000, "unseen_queries": is_new_query.sum()}


def test_doubt_about_the_propensities_widens_every_interval_but_the_logged_orders(trained, holdout):
    pages, nothing_new = holdout.pages, (np.zeros(len(holdout.appeal), bool), np.zeros(3000, bool))
    sure, unsure = (
        evaluate(
            replace(holdout, slope_error=error), orders(pages, trained.rankers), *nothing_new
        ).engagement["all"]
        for error in (0, 0.5)
    )
    assert sure.estimate("logged") == unsure.estimate("logged")
    assert sure.estimate("logged").value == pytest.approx(pages.clicked.sum() / 3000)
    assert unsure.gain("ips", "logged").low < 0 < sure.gain("ips", "logged").low


def test_newest_first_puts_results_with_no_age_last(trained, holdout):
    page = holdout.pages.take(np.arange(1))
    page.matrix[:, 2] = 30, np.nan, 5, 60, 0, 7
    assert np.argsort(-orders(page, trained.rankers)["newest_first"]).tolist() == [4, 2, 5, 0, 3, 1]


def test_the_interval_treats_the_cluster_as_the_unit():
    values = np.random.default_rng(0).standard_normal(400)
    copies = interval(resample(np.repeat(values, 25)[:, None], np.repeat(np.arange(400), 25))[:, 0])
    assert copies.value == pytest.approx(values.mean())
    assert copies.high - copies.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_only_a_better_ranker_is_promoted_and_only_on_a_fair_test(trained, holdout):
    better, worse = trained.rankers["ips"], trained.rankers["none"]
    champion = Champion("1", worse, trained_until=0)
    assert decide(holdout, worse, None).promote
    assert decide(holdout, better, champion).promote
    assert not decide(holdout, worse, champion).promote
    assert not decide(holdout, worse, replace(champion, ranker=better)).promote
    assert (
        "on 2,000 held-out pages" in decide(holdout, better, replace(champion, trained_until=60_000)).reason
    )
    assert not decide(holdout, better, replace(champion, trained_until=1e9)).promote


def test_judgments_are_normalised_and_averaged(tmp_path):
    path = tmp_path / "judgments.csv"
    path.write_text('\ufeffquery,docid,rating\r\n"Mr,  ROBOT",a,1\r\n\r\n"mr, robot", a,2.0\r\nq,b,\r\n')
    assert read_judgments(str(path)).ratings.tolist() == [1.5]
    (tmp_path / "spreadsheet.csv").write_text("Rating; Query; DocId\n15e-1;mr, robot;a\n")
    assert read_judgments(str(tmp_path / "spreadsheet.csv")).ratings.equals(read_judgments(str(path)).ratings)


@pytest.mark.parametrize(
    "row", ["q,a,good", "q,a,-1", "q,a,nan", "q,a,11", "Total,,3", "mr, robot,7,2", 'q,"a,1']
)
def test_a_bad_judgment_is_refused(tmp_path, row):
    path = tmp_path / "judgments.csv"
    path.write_text(f"query,docid,rating\n{row}\n")
    with pytest.raises(UserError, match=r"^ranker\.judgments: .*judgments\.csv"):
        read_judgments(str(path))
