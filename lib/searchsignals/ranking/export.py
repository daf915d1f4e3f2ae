"""A ranker in the forms that search engines load."""

import json
import re
from typing import Any

from searchsignals.ranking import forest
from searchsignals.ranking.model import Ranker


def required_features(ranker: Ranker) -> list[dict[str, Any]]:
    """What the engine must supply: each feature that some tree splits on, with its column and meaning."""
    used = {
        column
        for tree in forest.trees_of(ranker.booster)
        for column, left in zip(tree["split_indices"], tree["left_children"], strict=True)
        if left >= 0
    }
    features = ranker.features
    return [
        {"name": name, "column": column, "meaning": features.derived.get(name, "As logged under `features`")}
        for column, name in enumerate(features.names)
        if column in used
    ]


def to_opensearch(ranker: Ranker) -> bytes:
    """A `model/xgboost+json` definition for the learning-to-rank plugin. Its scores are the probabilities."""
    splits = [_node(tree, 0, 0, ranker.features.names) for tree in forest.trees_of(ranker.booster)]
    return json.dumps({"objective": "binary:logistic", "splits": splits}, separators=(",", ":")).encode()


def _node(tree: forest.Tree, node: int, depth: int, names: tuple[str, ...]) -> dict[str, Any]:
    yes, no, value = (tree[part][node] for part in ("left_children", "right_children", "split_conditions"))
    if yes < 0:
        return {"nodeid": node, "leaf": value}
    return {
        "nodeid": node,
        "depth": depth,
        "split": names[tree["split_indices"][node]],
        "split_condition": value,
        "yes": yes,
        "no": no,
        "missing": yes if tree["default_left"][node] else no,
        "children": [_node(tree, child, depth + 1, names) for child in (yes, no)],
    }


def to_xgboost(ranker: Ranker, as_json: bool) -> bytes:
    """XGBoost's own model file, with the feature names. The characters that it forbids in them become %XX."""
    booster = ranker.booster.copy()
    booster.feature_names = [
        re.sub(r"[\[\]<%\x00-\x1f]", lambda found: f"%{ord(found[0]):02X}", name)
        for name in ranker.features.names
    ]
    return bytes(booster.save_raw("json" if as_json else "ubj"))
