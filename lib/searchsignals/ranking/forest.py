"""Sums of trees in XGBoost's JSON form.

Every part of a ranker becomes trees: the boosted members, the linear part (a step function for each feature)
and the calibration (a factor on the leaves, and one constant tree). One booster then scores and exports them.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xgboost as xgb

Tree = dict[str, Any]

_LEAF = -1
_NO_PARENT = 2**31 - 1
_ABOVE_EVERY_VALUE = 3e38


def trees_of(booster: xgb.Booster) -> list[Tree]:
    return json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]


def scaled(tree: Tree, factor: float) -> Tree:
    """The tree with each leaf multiplied. XGBoost keeps a leaf's value where a split keeps its threshold."""
    nodes = zip(tree["split_conditions"], tree["left_children"], strict=True)
    return tree | {"split_conditions": [value * factor if left == _LEAF else value for value, left in nodes]}


def constant(value: float) -> Tree:
    return _tree(0, [float(value)], [_LEAF], [1.0])


def steps(feature: int, edges: np.ndarray, values: np.ndarray, shares: np.ndarray) -> Tree:
    """A balanced tree that gives `values[i]` from `edges[i - 1]` up to `edges[i]`, and the last if missing.

    `shares` says how much of the data takes each value; feature attributions are measured from their mean.
    """
    thresholds = [*edges.tolist(), _ABOVE_EVERY_VALUE]
    spans = [(0, len(values))]
    conditions, lefts = [], []
    for low, high in spans:
        if high - low == 1:
            conditions.append(float(values[low]))
            lefts.append(_LEAF)
            continue
        # Missing values always go right, so they end in the last leaf.
        middle = (low + high) // 2
        conditions.append(thresholds[middle - 1])
        lefts.append(len(spans))
        spans += [(low, middle), (middle, high)]
    below = np.append(0, np.cumsum(shares + 1e-6)).tolist()
    return _tree(feature, conditions, lefts, [below[high] - below[low] for low, high in spans])


def assemble(trees: Sequence[Tree], features: int) -> xgb.Booster:
    """A booster that predicts the logistic function of the trees' sum, with no base score of its own."""
    width = {"num_feature": str(features)}
    numbered = [tree | {"id": at, "tree_param": tree["tree_param"] | width} for at, tree in enumerate(trees)]
    learner = {
        "attributes": {},
        "gradient_booster": {
            "name": "gbtree",
            "model": {
                "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
                "iteration_indptr": list(range(len(trees) + 1)),
                "tree_info": [0] * len(trees),
                "trees": numbered,
            },
        },
        "learner_model_param": {"base_score": "[5E-1]", "num_class": "0", "num_target": "1", **width},
        "objective": {"name": "binary:logistic", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    document = json.dumps({"learner": learner, "version": [3, 2, 0]})
    return xgb.Booster({"nthread": 1}, model_file=bytearray(document, "ascii"))


def _tree(feature: int, conditions: list[float], lefts: list[int], covers: list[float]) -> Tree:
    size = len(lefts)
    parents = [_NO_PARENT] * size
    for node, left in enumerate(lefts):
        if left != _LEAF:
            parents[left] = parents[left + 1] = node
    return {
        "tree_param": {"num_deleted": "0", "num_nodes": str(size), "size_leaf_vector": "1"},
        "left_children": lefts,
        "right_children": [_LEAF if left == _LEAF else left + 1 for left in lefts],
        "parents": parents,
        "split_indices": [feature] * size,
        "split_conditions": conditions,
        "sum_hessian": covers,
        **{name: [0] * size for name in ("split_type", "default_left")},
        **{name: [0.0] * size for name in ("base_weights", "loss_changes")},
        **{
            name: [] for name in ("categories", "categories_nodes", "categories_segments", "categories_sizes")
        },
    }
