import numpy as np
import pandas as pd
import pytest

from searchsignals.errors import Skipped
from searchsignals.ranking.bins import Bins
from searchsignals.ranking.examples import Examples, pool
from searchsignals.ranking.labels import Engagements, Label, choose_label
from searchsignals.settings.ranker import RankerSettings
from tests.ranking.planted import pages_of

# On results 0 to 4: a like and a retweet; an undone like; a hasty like; a like by a slow clock; only a click.
ENGAGEMENTS = Engagements(
    impression=np.array([0, 0, 1, 2, 3]),
    action=np.array(["like", "retweet", "like", "like", "like"], object),
    seconds=np.array([5, 9, 5, 0.2, -30]),
    undone=np.array([False, False, True, False, False]),
)
CLICKED = np.ones(5, bool)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (Label({"like": 1}, True, 1), [1, 0, 0, 1, 0]),
        (Label({"like": 1}, False, 0), [1, 1, 1, 1, 0]),
        (Label({"retweet": 1, "like": 0.5, "click": 0.25}, True, 1), [1, 0.25, 0.25, 0.5, 0.25]),
    ],
)
def test_a_result_earns_its_best_action_that_was_no_accident(label, expected):
    assert label.of(CLICKED, ENGAGEMENTS).tolist() == expected


def test_clicks_are_the_label_only_when_engagements_are_too_few():
    assert choose_label(RankerSettings(), {"click": 900, "like": 3}, 0).worth == {"click": 1}
    assert choose_label(RankerSettings(), {"click": 900, "like": 30, "buy": 2}, 0).worth == {
        "like": 1,
        "buy": 1,
    }


def test_a_coarse_clock_does_not_make_every_engagement_an_accident():
    assert choose_label(RankerSettings(), {"like": 100}, quick=10).min_seconds == 1
    assert choose_label(RankerSettings(), {"like": 100}, quick=100).min_seconds == 0


def test_a_label_that_matches_nothing_names_what_the_logs_hold():
    with pytest.raises(Skipped, match=r"\(liek\) matches 0; the logs hold 900 click, 80 like"):
        choose_label(RankerSettings(label={"liek": 1}), {"click": 900, "like": 80}, 0)


def examples_of(pages, propensity=None):
    return Examples.of(pages, pool(pages, Bins.of(pages.matrix)), [propensity])


def test_pooling_agrees_with_a_pandas_group_by():
    rng = np.random.default_rng(0)
    result = rng.integers(5, size=(640, 3))
    follows = rng.integers(2, size=result.shape)
    pages = pages_of(result, rng.random(result.shape) < 0.3, result, follows, query=rng.integers(3, size=640))
    propensity = 1 / pages.position
    columns = {"group": pages.group[pages.page], "result": pages.result, "follows": follows.ravel()}
    rows = pd.DataFrame(columns | {"label": pages.label, "propensity": propensity})
    expected = rows.groupby(list(columns), sort=False).sum().reset_index()

    examples = examples_of(pages, propensity)
    np.testing.assert_array_equal(examples.matrix[:, :2], expected[["result", "follows"]])
    np.testing.assert_allclose(examples.targets(0, 100)[0], expected.label / expected.propensity, rtol=1e-6)
    by_pair = expected.groupby(["group", "result"]).propensity.transform("sum")
    np.testing.assert_allclose(examples.pair_exposure[:, 0], by_pair, rtol=1e-6)


def test_thin_evidence_is_smoothed_and_thick_evidence_is_not():
    exposure = np.array([[0.5], [1000], [1000]])
    rows = np.zeros(3)
    examples = Examples(rows[:, None], np.array([1, 900, 100]), exposure, exposure, rows, rows)
    raw, smoothed = examples.targets(0, 3)[0], examples.targets(0, 3, smoothing=2)[0]
    assert raw.tolist() == [2, 0.9, 0.1]
    assert 0.5 < smoothed[0] < 0.9
    np.testing.assert_allclose(smoothed[1:], raw[1:], atol=0.001)
