from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from searchsignals import clicks
from searchsignals.clicks import browsing
from searchsignals.clicks.blocks import encode
from searchsignals.clicks.expectation import PairPriors
from searchsignals.clicks.pages import Pages
from searchsignals.clicks.posterior import Evidence, Posterior
from searchsignals.clicks.prediction import estimate
from searchsignals.clicks.priors import Assumptions
from searchsignals.clicks.solver import Solver
from tests.clicks.planted import cascade_stories

page = st.tuples(
    st.sampled_from("pq"), st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), min_size=1, max_size=4)
)
logs = st.lists(page, min_size=1, max_size=8)


def block_of(log):
    rows = [(query, [id_ for id_, _ in shown], [click for _, click in shown]) for query, shown in log]
    return encode(Pages.of(pd.DataFrame(rows, columns=["query", "result_ids", "clicked"])))


def pages_of(block):
    return zip(
        np.split(block.pairs, block.offsets[1:-1]), np.split(block.clicked, block.offsets[1:-1]), strict=True
    )


@given(logs)
def test_encoding_keeps_every_page_and_merges_exactly_the_equal_lists(log):
    block = block_of(log)
    pages = block.decode()
    shown = list(zip(pages.result_ids.to_pylist(), pages.clicked.tolist(), strict=True))
    decoded = [
        (query, shown[pages.offsets[i] : pages.offsets[i + 1]])
        for i, query in enumerate(pages.queries.to_pylist())
    ]
    assert sorted(decoded) == sorted(log)
    lists = [(query, tuple(id_ for id_, _ in shown)) for query, shown in decoded]
    assert len(set(lists)) == len(set(block.lists)) == len(set(zip(lists, block.lists, strict=True)))


@given(logs, st.integers(0, 99))
def test_the_cascade_s_counts_are_those_of_enumerating_the_hidden_states(log, seed):
    block, rng = block_of(log), np.random.default_rng(seed)
    appeal, relevance = rng.uniform(0.05, 0.95, (2, len(block.result_ids)))
    parameters = Assumptions("cascade", tuple(rng.uniform(0.05, 0.95, 3))).initial()
    examined, went_on, could_go_on, log_likelihood, by_impression = np.zeros(len(appeal)), 0, 0, 0, []
    for pairs, clicked in pages_of(block):
        stories = list(cascade_stories(clicked, appeal[pairs], relevance[pairs], parameters.behaviour))
        total = sum(chance for chance, _, _ in stories)
        log_likelihood += np.log(total)
        seen = (
            np.array([sum(chance for chance, read, _ in stories if read > k) for k in range(len(pairs))])
            / total
        )
        np.add.at(examined, pairs, seen)
        by_impression += seen.tolist()
        could_go_on += seen[:-1][~clicked[:-1]].sum()
        went_on += seen[1:][~clicked[:-1]].sum()

    found = Solver(block, parameters).layout.expect(
        parameters.behaviour, PairPriors(appeal, appeal, 1.0, 1.0), appeal, relevance, 0
    )
    assert found.appeal_evidence.successes + found.appeal_evidence.all_failures == pytest.approx(examined)
    assert (found.successes[0], found.trials[0]) == pytest.approx((went_on, could_go_on))
    assert found.log_likelihood == pytest.approx(log_likelihood)
    followed = estimate(parameters, block.offsets, block.clicked, appeal[block.pairs], relevance[block.pairs])
    assert followed.examined == pytest.approx(by_impression)
    assert followed.log_likelihood * len(block.pairs) == pytest.approx(log_likelihood)


@given(logs, st.sampled_from(["pbm", "ubm"]))
def test_the_browsing_counts_are_those_of_enumerating_the_hidden_states(log, model):
    block, rng = block_of(log), np.random.default_rng(0)
    parameters = Assumptions(model).initial()
    appeal, table = (
        rng.uniform(0.05, 0.95, len(block.result_ids)),
        rng.uniform(0.05, 1, len(parameters.behaviour)),
    )
    context_of = {key: i for i, key in enumerate(zip(*browsing.describe(model), strict=True))}
    examined, successes, trials, log_likelihood = np.zeros(len(appeal)), 0 * table, 0 * table, 0
    for pairs, clicked in pages_of(block):
        for rank, pair in enumerate(pairs):
            above = np.flatnonzero(clicked[:rank]) if model == "ubm" else []
            context = context_of[rank, len(above), rank - above[-1] if len(above) else 0]
            joint = np.outer([1 - table[context], table[context]], [1 - appeal[pair], appeal[pair]])
            joint *= np.array([[False, False], [False, True]]) == clicked[rank]
            log_likelihood += np.log(joint.sum())
            examined[pair] += joint[1].sum() / joint.sum()
            successes[context] += joint[1, 1] / joint.sum()
            trials[context] += joint[:, 1].sum() / joint.sum()

    found = Solver(block, parameters).layout.expect(
        table, PairPriors(appeal, appeal, 1.0, 1.0), appeal, appeal, 0
    )
    assert found.appeal_evidence.successes + found.appeal_evidence.all_failures == pytest.approx(examined)
    assert np.allclose(found.successes, successes) and np.allclose(found.trials, trials)
    assert found.log_likelihood == pytest.approx(log_likelihood)


@pytest.mark.parametrize("model", clicks.MODELS)
def test_settled_pairs_are_at_a_peak_of_the_posterior(model):
    rng = np.random.default_rng(1)
    block = block_of(
        [("q", list(zip(rng.permutation(list("abc")), rng.random(3) < 0.4, strict=True))) for _ in range(60)]
    )
    parameters = Assumptions(model).initial()
    solver = Solver(block, parameters)
    priors, solved = solver.priors(parameters), solver.solve(parameters)

    def log_posterior(appeal, relevance):
        pages = estimate(
            parameters, block.offsets, block.clicked, appeal[block.pairs], relevance[block.pairs]
        )
        prior = priors.clicks * np.log(appeal) + priors.skips * np.log(1 - appeal)
        prior += priors.relevant * np.log(relevance) + priors.irrelevant * np.log(1 - relevance)
        return pages.log_likelihood * len(block.pairs) + prior.sum()

    peak = np.array([solved.appeal, solved.relevance])
    for step in np.vstack([np.eye(6), -np.eye(6)]) * 0.01:
        assert log_posterior(*peak + step.reshape(2, 3)) < log_posterior(*peak)


@pytest.mark.parametrize("model", clicks.MODELS)
def test_unconditional_examination_averages_the_propensities_of_every_click_pattern(model):
    rng, depth = np.random.default_rng(2), 12
    parameters = clicks.Parameters.from_json(Assumptions(model).initial().to_json())
    parameters.behaviour[1:] = rng.uniform(0.1, 0.9, len(parameters.behaviour) - 1)
    appeal, relevance = rng.uniform(0.1, 0.9, (2, depth))
    patterns = np.array(list(product((False, True), repeat=depth)))
    tiled = (np.tile(values, len(patterns)) for values in (appeal, relevance))
    given_above = clicks.propensities(
        parameters, np.arange(len(patterns) + 1) * depth, patterns.ravel(), *tiled
    )
    given_above = given_above.reshape(patterns.shape)
    chances = np.where(patterns, given_above * appeal, 1 - given_above * appeal).prod(axis=1)
    found = clicks.examination(
        parameters, [0, 2, 2, 2 + depth], np.r_[0.5, 0.5, appeal], np.r_[0.5, 0.5, relevance]
    )
    assert found[2:] == pytest.approx(chances @ given_above)


@pytest.mark.parametrize("a, b", [(1, 1), (0.05, 5), (3, 0.3), (40, 60)])
@pytest.mark.parametrize("successes, failures", [(0, 1), (1, 0), (0, 5000), (7, 30), (300_000, 700_000)])
def test_quadrature_matches_the_conjugate_beta(a, b, successes, failures):
    exact = stats.beta(a + successes, b + failures)
    evidence = Evidence(*np.array([[exact.mean(), successes, 0, failures, failures]], float).T)
    mean, sd = Posterior(evidence, np.array([a], float), np.array([b], float)).moments()
    assert mean[0] == pytest.approx(exact.mean(), abs=0.01 * exact.std())
    assert sd[0] == pytest.approx(exact.std(), rel=0.02)


def test_a_pair_that_was_hardly_examined_does_not_pull_on_the_prior():
    a, b, none = np.array([0.05, 0.5, 1, 8]), np.array([5, 8, 1, 8.0]), np.zeros(4)
    in_a, in_b, _, _ = Posterior(Evidence(a / (a + b), none, none, none + 1e-9, none + 1e-18), a, b).scores()
    assert np.abs(a * in_a + b * in_b).max() < 3e-5
