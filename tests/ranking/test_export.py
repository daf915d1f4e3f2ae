import json
import math

import numpy as np
import pytest
import xgboost as xgb
from scipy.special import logit

from searchsignals.errors import UserError
from searchsignals.ranking import export, forest
from searchsignals.ranking.features import Features
from searchsignals.ranking.model import Ranker
from tests.ranking.planted import shown_once

SPLIT_FIELDS = {"nodeid", "depth", "split", "split_condition", "yes", "no", "missing", "children"}


def plugin_score(definition, values):
    """The learning-to-rank plugin's rules: float32, `yes` below the threshold, and no base score."""
    assert definition.keys() == {"objective", "splits"} and definition["objective"] == "binary:logistic"
    total = np.float32(0)
    for node in definition["splits"]:
        while "leaf" not in node:
            assert node.keys() == SPLIT_FIELDS
            children = {child["nodeid"]: child for child in node["children"]}
            assert list(children) == [node["yes"], node["no"]]
            if node["split"] not in values:
                branch = "missing"
            else:
                branch = (
                    "yes" if np.float32(values[node["split"]]) < np.float32(node["split_condition"]) else "no"
                )
            node = children[node[branch]]
        total += np.float32(node["leaf"])
    return 1 / (1 + math.exp(-total))


def test_the_opensearch_export_scores_as_the_trainer_does(trained):
    ranker = trained.rankers["none"]
    definition = json.loads(export.to_opensearch(ranker))
    rows = [{"bait": bait, "quality": quality} for bait, quality, *_ in shown_once(2, seed=3).matrix.tolist()]
    rows += [{"bait": 0}, {"quality": 0}, {"bait": 1e30, "quality": -1e30}]
    roots = [tree for tree in definition["splits"] if "split" in tree]
    rows += [rows[0] | {root["split"]: root["split_condition"]} for root in roots[:8] + roots[-2:]]
    expected = ranker.score([{"features": row} for row in rows], 0)
    np.testing.assert_allclose([plugin_score(definition, row) for row in rows], expected, rtol=0, atol=1e-6)
    assert [each["name"] for each in export.required_features(ranker)] == ["bait", "quality"]


def test_a_missing_value_follows_the_branch_that_training_chose():
    matrix = np.array([[np.nan, np.nan, 1], [0, np.nan, 1], [1, np.nan, 1]] * 20)
    booster = xgb.train({"base_score": 0}, xgb.DMatrix(matrix, [1, 1, -1] * 20), 1)
    ranker = Ranker(Features(("x",)), forest.assemble(forest.trees_of(booster), 3))
    definition = json.loads(export.to_opensearch(ranker))
    absent, zero, one = (plugin_score(definition, row) for row in ({}, {"x": 0}, {"x": 1}))
    assert absent == zero > one
    assert [absent, zero, one] == pytest.approx(ranker.predict(matrix[:3]), abs=1e-6)


def test_a_constant_model_keeps_its_level():
    ranker = Ranker(Features(()), forest.assemble([forest.constant(logit(0.1))], 2))
    assert ranker.score([{}], 0) == pytest.approx([0.1], abs=1e-6)
    assert plugin_score(json.loads(export.to_opensearch(ranker)), {}) == pytest.approx(0.1, abs=1e-6)
    assert export.required_features(ranker) == []


@pytest.mark.parametrize("as_json", [True, False])
def test_xgboost_loads_its_export_whatever_the_names(trained, as_json):
    ranker = Ranker(Features(('tf[0] < "5%"', "質, =x")), trained.rankers["ips"].booster)
    booster = xgb.Booster(model_file=bytearray(export.to_xgboost(ranker, as_json)))
    assert booster.feature_names[:2] == ['tf%5B0%5D %3C "5%25"', "質, =x"]
    matrix = shown_once(20).matrix
    scores = booster.predict(xgb.DMatrix(matrix, feature_names=booster.feature_names))
    np.testing.assert_array_equal(scores, ranker.predict(matrix))
    assert 'tf[0] < "5%"' in {
        tree.get("split") for tree in json.loads(export.to_opensearch(ranker))["splits"]
    }


def test_candidates_that_share_no_feature_are_refused(trained):
    ranker = trained.rankers["ips"]
    with pytest.raises(UserError, match=r"none of the ranker's 2 features \(bait, quality\)"):
        ranker.score([{"features": {"other": 1}, "height": 2}], 0)
    assert len(ranker.score([{"features": {"bait": 1}}, {}], 0)) == 2
    assert len(ranker.score([], 0)) == 0


@pytest.mark.parametrize("name", ["trees.ubj", "ranker.json"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_file_cut_short_is_the_users_error(trained, tmp_path, name, kept):
    trained.rankers["ips"].save(tmp_path)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(UserError, match="holds no whole ranker"):
        Ranker.load(tmp_path)
