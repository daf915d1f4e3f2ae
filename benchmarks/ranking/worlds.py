"""Logs whose truth is known: the simulator's, and labelled sets with simulated clicks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import rankdata
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import Ridge

from searchsignals import simulate
from searchsignals.ranking.features import Features
from searchsignals.ranking.metrics import ndcg
from searchsignals.ranking.pages import Pages, groups
from searchsignals.settings.ranker import RankerSettings
from searchsignals.simulate.users import CASCADE_SHARE
from searchsignals.simulate.world import Results

USERS = ("position", "cascade", "mixed")
HOLDOUT_SHARE = RankerSettings().holdout_share
DEPTH = 10


@dataclass(frozen=True)
class Graded:
    """Results with true grades, sorted by `query`. A result's gain is 2 ** grade - 1."""

    matrix: np.ndarray
    grade: np.ndarray
    query: np.ndarray

    def ndcg(self, scores: np.ndarray) -> float:
        return float(np.nanmean(ndcg(scores, self.grade, self.query)))

    def where(self, is_kept: np.ndarray) -> "Graded":
        return Graded(self.matrix[is_kept], self.grade[is_kept], self.query[is_kept])


@dataclass(frozen=True)
class World:
    """`pages` is all that may be learned from, and `training` the part that `train-ranker` trains on.

    A skyline trains on `truth`, and every ranker is judged on `test`.
    """

    features: Features
    pages: Pages
    training: Pages
    truth: Graded
    test: Graded


def read_graded(path: Path, width: int | None = None) -> Graded:
    """SVMlight, with `qid:` or with group sizes in PATH.query. An absent feature is 0."""
    matrix, grade, query = load_svmlight_file(path, query_id=True, zero_based=False, n_features=width)
    if not len(query):
        sizes = np.loadtxt(f"{path}.query", dtype=int)
        query = np.repeat(np.arange(len(sizes)), sizes)
    order = np.argsort(query, kind="stable")
    return Graded(matrix.toarray().astype(np.float32)[order], grade[order], query[order])


def clicked_world(train: Graded, test: Graded, users: str, seed: int, pages: int = 15_000) -> World:
    """Clicks on the top ten of a weak, noisy ranker that was fitted to three queries."""
    rng = np.random.default_rng(seed)
    queries, starts, sizes = np.unique(train.query, return_index=True, return_counts=True)
    ranks = rankdata(train.matrix, axis=0) / len(train.matrix)
    is_known = np.isin(train.query, rng.choice(queries, 3, replace=False))
    weak = Ridge().fit(ranks[is_known], train.grade[is_known]).predict(ranks)

    query = rng.integers(len(queries), size=pages)
    slots = np.arange(max(sizes.max(), DEPTH))
    is_real = slots < sizes[query, None]
    candidates = np.where(is_real, starts[query, None] + slots, 0)
    noisy = (weak / (weak.std() + 1e-9))[candidates] + 0.5 * rng.standard_normal(candidates.shape)
    top = np.argsort(np.where(is_real, -noisy, np.inf), axis=1)[:, :DEPTH]
    shown, is_real = np.take_along_axis(candidates, top, axis=1), is_real[:, :DEPTH]

    gain = (2 ** train.grade[shown] - 1) / (2 ** train.grade.max() - 1)
    is_cascade = rng.random(pages) < CASCADE_SHARE[users]
    clicked = simulate.browse(rng, 0.05 + 0.9 * gain, 0.2 + 0.7 * gain, is_cascade).clicked[is_real]
    each = np.arange(pages)
    logged = Pages(
        np.append(0, np.cumsum(is_real.sum(axis=1))), query, groups(query), each, each.astype(float),
        shown[is_real], clicked, clicked.astype(np.float32), train.matrix[shown[is_real]],
    )  # fmt: skip
    return World(
        Features(tuple(f"f{at}" for at in range(train.matrix.shape[1] - 2))),
        logged,
        training_period(logged),
        train,
        test,
    )


SIMULATED = Features(simulate.FEATURES, ("account", "news"), ("image", "video"))


def simulated_pages(searches: int, users: str, seed: int, **settings) -> tuple[Pages, Results]:
    """The simulator's pages with engagement as the label, and the truth about their results."""
    drawn = simulate.sample_pages(searches, users=users, seed=seed, **settings)
    results = drawn.results
    age = np.where(results.kind == 1, np.nan, (drawn.timestamp_ms[:, None] - results.created_at_ms) / 60_000)
    derived = [
        age,
        results.height,
        results.kind == 1,
        results.kind == 2,
        results.media == 1,
        results.media == 2,
    ]
    matrix = np.dstack([results.features, *(values.astype(np.float32) for values in derived)])
    pages = Pages(
        np.arange(searches + 1) * matrix.shape[1], drawn.query, groups(drawn.query), drawn.user,
        drawn.timestamp_ms / 1000, results.id.ravel(), drawn.behaviour.clicked.ravel(),
        drawn.behaviour.engaged.ravel().astype(np.float32), matrix.reshape(-1, matrix.shape[2]),
    )  # fmt: skip
    return pages, results


def simulated_world(users: str, seed: int, pages: int = 15_000, **settings) -> World:
    """The test results are on later pages, and a result's gain is its true chance of engagement."""
    logged, results = simulated_pages(pages, users, seed, **settings)
    graded = Graded(logged.matrix, np.log2(1 + results.engagement.ravel()), logged.page)
    early = training_period(logged)
    is_early = graded.query < len(early)
    return World(SIMULATED, early, early, graded.where(is_early), graded.where(~is_early))


def training_period(pages: Pages) -> Pages:
    """What `train-ranker` trains on by default."""
    return pages.where(np.arange(len(pages)) < (1 - HOLDOUT_SHARE) * len(pages))
