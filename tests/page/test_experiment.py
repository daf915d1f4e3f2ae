import numpy as np
import pytest
from scipy import stats

from searchsignals.errors import Skipped, UserError
from searchsignals.page.experiment import Moments, compare, warnings_for
from searchsignals.settings.page import ExperimentSettings

DEFAULTS = ExperimentSettings()


def users(rng, count, post_rate=0.3, account_rate=0.1):
    """Totals of users who differ widely, both in how often they search and in how readily they engage."""
    searches = np.ceil(rng.lognormal(1, 1, count)).astype(int)
    keenness = rng.beta(1, 2, count) * 3
    posts, accounts = (
        rng.binomial(searches, np.minimum(rate * keenness, 1)) for rate in (post_rate, account_rate)
    )
    abandoned = searches - np.maximum(posts, accounts)
    both = posts + accounts
    return np.column_stack(
        [np.ones(count), searches, abandoned, both, both, posts, posts, accounts, accounts]
    )


def moments(**totals):
    return Moments(("post", "account"), {(name, name): each.T @ each for name, each in totals.items()})


def row_of(rows, metric, kind=None, bucket="test"):
    return next(row for row in rows if (row["metric"], row["kind"], row["bucket"]) == (metric, kind, bucket))


def test_searches_per_user_is_welchs_test():
    rng = np.random.default_rng(0)
    control, test = users(rng, 40), users(rng, 55)
    row = row_of(compare(moments(control=control, test=test), DEFAULTS), "searches_per_user")
    welch = stats.ttest_ind(test[:, 1], control[:, 1], equal_var=False)
    assert row["p_value"] == pytest.approx(welch.pvalue)
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(
        tuple(welch.confidence_interval())
    )


@pytest.mark.parametrize("same_users", [False, True])
def test_intervals_agree_with_a_bootstrap_of_users(same_users):
    rng = np.random.default_rng(1)
    control, test = users(rng, 1_000), users(rng, 1_000)
    summed = moments(control=control, test=test + control * same_users * (np.arange(9) > 0))
    if same_users:
        test = test + control * (np.arange(9) > 0)
        summed.products.update({("control", "test"): control.T @ test, ("test", "control"): test.T @ control})
    rows = compare(summed, DEFAULTS)

    draws = rng.integers(1_000, size=(2, 1_500, 1_000))
    base = control[draws[0], 4].sum(axis=1) / control[draws[0], 1].sum(axis=1)
    own = test[draws[1 - same_users], 4].sum(axis=1) / test[draws[1 - same_users], 1].sum(axis=1)
    row = row_of(rows, "engagements_per_search")
    for name, samples in (("value", own), ("difference", own - base), ("change", own / base - 1)):
        assert row[f"{name}_high"] - row[name] == pytest.approx(1.96 * samples.std(), rel=0.08)
    assert any("several buckets" in warning for warning in warnings_for(summed, rows)) == same_users


def test_about_one_comparison_in_twenty_is_significant_when_nothing_differs():
    rng = np.random.default_rng(2)
    verdicts = [
        row["significant"]
        for _ in range(500)
        for row in compare(moments(control=users(rng, 400), test=users(rng, 400)), DEFAULTS)
        if row["bucket"] == "test"
    ]
    assert 0.035 < np.mean(verdicts) < 0.065


@pytest.mark.parametrize(("account_rate", "warned"), [(0.07, True), (0.1, False), (0.13, False)])
def test_a_gain_for_posts_that_costs_accounts_is_warned_of(account_rate, warned):
    rng = np.random.default_rng(3)
    summed = moments(control=users(rng, 3_000), test=users(rng, 3_000, 0.36, account_rate))
    rows = compare(summed, DEFAULTS)
    assert row_of(rows, "engagements_per_search", "post")["change_low"] > 0
    assert ["costs accounts" in warning for warning in warnings_for(summed, rows)] == [True] * warned


def test_the_sample_ratio_is_checked_against_the_intended_shares():
    rng = np.random.default_rng(4)
    summed = moments(control=users(rng, 1_200), test=users(rng, 1_000))
    rows = compare(summed, DEFAULTS)
    assert rows[0]["sample_ratio_p_value"] == pytest.approx(stats.chisquare([1_200, 1_000]).pvalue)
    assert "sample ratio mismatch" in warnings_for(summed, rows)[0]
    rows = compare(summed, ExperimentSettings(shares={"control": 6, "test": 5}))
    assert rows[0]["sample_ratio_p_value"] == pytest.approx(1)
    with pytest.raises(UserError, match="leaves out the bucket 'test'"):
        compare(summed, ExperimentSettings(shares={"control": 1}))


def test_one_user_or_no_engagement_proves_nothing():
    rng = np.random.default_rng(5)
    rows = compare(moments(control=users(rng, 50), test=users(rng, 1)), DEFAULTS)
    assert not any(row.get("significant") for row in rows)
    assert row_of(rows, "abandonment")["value_low"] is None
    rows = compare(moments(control=users(rng, 50, 0, 0), test=users(rng, 50, 0, 0)), DEFAULTS)
    assert not row_of(rows, "engagements_per_search")["significant"]


def test_the_control_is_found_or_refused():
    totals = users(np.random.default_rng(6), 10)
    assert compare(moments(b=totals, a=totals), DEFAULTS)[0]["control"] == "a"
    assert compare(moments(a=totals, control=totals), DEFAULTS)[0]["control"] == "control"
    with pytest.raises(UserError, match=r"experiment\.control"):
        compare(moments(a=totals, b=totals), ExperimentSettings(control="c"))
    with pytest.raises(Skipped, match="only the bucket 'a'"):
        compare(moments(a=totals), DEFAULTS)
