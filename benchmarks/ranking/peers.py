"""The other rankers: LightGBM and XGBoost with their own corrections for position, and plain regressions."""

from collections.abc import Callable
from dataclasses import dataclass

import lightgbm as lgb
import numpy as np
import xgboost as xgb

from benchmarks.ranking.worlds import World
from searchsignals.ranking.pages import Pages

ROUNDS = (25, 50, 100, 150)
# Scores for a matrix, from the first so many rounds.
Scorer = Callable[[np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Choice:
    """The hyperparameters that both libraries have. `penalty` regularises their position terms."""

    rate: float = 0.1
    depth: int = 6
    columns: float = 1.0
    leaf_rows: int = 20
    penalty: float = 0.0
    rounds: int = 100


def _with_a_positive(pages: Pages) -> Pages:
    """Other pages give a pairwise loss no gradient, so leaving them out only saves the peers time."""
    return pages.where(np.bincount(pages.page, pages.label) > 0)


def lightgbm(pages: Pages, choice: Choice) -> Scorer:
    pages = _with_a_positive(pages)
    parameters = {
        "objective": "lambdarank",
        "learning_rate": choice.rate,
        "num_leaves": 2 ** (choice.depth - 1) - 1,
        "feature_fraction": choice.columns,
        "min_data_in_leaf": choice.leaf_rows,
        "lambdarank_position_bias_regularization": choice.penalty,
        "verbose": -1,
    }
    data = lgb.Dataset(pages.matrix, pages.label, group=np.diff(pages.offsets), position=pages.position - 1)
    booster = lgb.train(parameters, data, choice.rounds)
    return lambda matrix, rounds: booster.predict(matrix, num_iteration=rounds)


def xgboost(pages: Pages, choice: Choice) -> Scorer:
    pages = _with_a_positive(pages)
    parameters = {
        "objective": "rank:ndcg",
        "lambdarank_unbiased": True,
        "lambdarank_pair_method": "topk",
        "lambdarank_num_pair_per_sample": 10,
        "lambdarank_bias_norm": choice.penalty,
        "eta": choice.rate,
        "max_depth": choice.depth,
        "colsample_bytree": choice.columns,
        "min_child_weight": choice.leaf_rows / 20,
    }
    booster = xgb.train(
        parameters, xgb.QuantileDMatrix(pages.matrix, pages.label, qid=pages.page), choice.rounds
    )
    return lambda matrix, rounds: booster.inplace_predict(matrix, iteration_range=(0, rounds))


PEERS = {"LightGBM": lightgbm, "XGBoost": xgboost}


def tune(peer: Callable[[Pages, Choice], Scorer], world: World, trials: int) -> Choice:
    """The best of random settings, each at several lengths, judged on the validation world's true grades."""
    rng = np.random.default_rng(0)
    grid = ([0.03, 0.1, 0.2], [3, 4, 6, 8], [0.2, 0.5, 1.0], [20, 200, 1000], [0.0, 0.1, 0.5, 1.0])
    drawn = [[values[rng.integers(len(values))] for values in grid] for _ in range(trials - 1)]
    scored = {}
    for values in [[0.1, 6, 1.0, 20, 0.0], *drawn]:
        score = peer(world.pages, Choice(*values, max(ROUNDS)))
        scored |= {
            Choice(*values, rounds): world.test.ndcg(score(world.test.matrix, rounds)) for rounds in ROUNDS
        }
    return max(scored, key=scored.__getitem__)


def regression(matrix: np.ndarray, target: np.ndarray, weight: np.ndarray | None = None) -> xgb.Booster:
    """Plain boosted trees: on true gains the skyline, and on raw clicks the uncorrected model."""
    return xgb.train({"eta": 0.1, "max_depth": 5}, xgb.QuantileDMatrix(matrix, target, weight=weight), 100)


def raw_clicks(pages: Pages) -> xgb.Booster:
    """Identical rows are merged, which leaves the loss as it is."""
    rows = pages.matrix.view(f"V{pages.matrix.shape[1] * 4}").ravel()
    _, first, row, shown = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
    return regression(pages.matrix[first], np.bincount(row, pages.label) / shown, shown)
