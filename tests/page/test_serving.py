import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import xgboost as xgb

from devtools.serving import served
from searchsignals.errors import UserError
from searchsignals.page import Intents, PageModel, PageSettings
from searchsignals.page.champion import load_champion
from searchsignals.page.serving import save_mlflow_model
from searchsignals.ranking.features import Features
from searchsignals.ranking.model import Ranker
from searchsignals.tracking import registry
from searchsignals.tracking.location import tracking_uri
from searchsignals.tracking.runs import Tracking

pytestmark = pytest.mark.slow

POSTS = [
    {"id": 2**60 + n, "features": {"quality": n / 8}, "created_at": f"2026-03-01T09:0{8 - n}:00Z"}
    for n in range(8)
]
OTHERS = [{"id": "a", "kind": "account", "score": 0.01}, {"id": "own", "score": 0.123}]
REQUEST = {
    "query": "NASA",
    "timestamp": "2026-03-01T10:15:02Z",
    "screen_height": 4,
    "candidates": POSTS + OTHERS,
}
SCORED = {"query": "nasa", "candidates": OTHERS}
BAD = {"query": "nasa", "candidates": [{"id": "x", "features": {"unknown": 1}}]}


@pytest.fixture(scope="module")
def model():
    features = Features(("quality",))
    matrix = np.random.default_rng(0).random((500, len(features.names)))
    booster = xgb.train({"objective": "reg:logistic", "nthread": 1}, xgb.DMatrix(matrix, matrix[:, 0]), 10)
    return PageModel(Ranker(features, booster), Intents({"nasa": 6.0}), PageSettings(lead_posts=3))


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory, model):
    """Version 1 is the champion, and a later version is not."""
    folder = tmp_path_factory.mktemp("a warehouse 100%")
    tracking = Tracking(folder)
    for each in (model, model.with_settings(lead_posts=0)):
        saved = tmp_path_factory.mktemp("model")
        save_mlflow_model(each, saved)
        with tracking.create("train", {}) as tracker:
            version = registry.register(tracking.client, tracker.run_id, saved, {})
        if each is model:
            registry.promote(tracking.client, version)
        shutil.rmtree(saved)
    return folder


def rank(requests, *options):
    """The answers of the command, its status, and the packages that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "searchsignals", "rank", *map(str, options)]
    lines = "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in requests)
    done = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=120)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    return [json.loads(line) for line in done.stdout.splitlines()], done.returncode, imported


def test_the_model_scores_what_has_no_score_and_uses_its_intents(model):
    answer = model.compose(REQUEST)
    assert [row["id"] for row in answer["page"][:4]] == ["a", *(str(2**60 + n) for n in (7, 6, 5))]
    assert answer["scores"]["own"] == 0.123
    assert answer["scores"][str(2**60 + 4)] == pytest.approx(0.5, abs=0.05)


def test_the_command_gives_the_champions_page_and_goes_on_after_a_bad_request(model, warehouse):
    answers, status, imported = rank([REQUEST, "{", "", BAD, REQUEST], "--warehouse", warehouse)
    assert answers[0] == answers[3] == model.compose(REQUEST)
    assert [list(answer) for answer in answers[1:3]] == [["error"], ["error"]]
    assert status == 2
    assert not imported & {"mlflow", "pyspark"}


def test_own_scores_get_the_champions_intents_without_loading_the_ranker(model, warehouse):
    answers, status, imported = rank([SCORED], "--warehouse", warehouse)
    assert (answers, status) == ([model.compose(SCORED)], 0)
    assert "numpy" in imported
    assert not imported & {"mlflow", "xgboost"}
    answers, _, _ = rank([SCORED], "--warehouse", warehouse, "--set", "page.use_intent=false")
    assert answers == [model.with_settings(use_intent=False).compose(SCORED)] != [model.compose(SCORED)]


def test_own_scores_need_no_warehouse(tmp_path):
    answers, status, _ = rank([SCORED], "--warehouse", tmp_path / "absent")
    assert (answers, status) == ([PageModel().compose(SCORED)], 0)
    assert not (tmp_path / "absent").exists()


def test_the_champion_moves_with_its_warehouse(model, warehouse, tmp_path):
    moved = warehouse.rename(tmp_path / "moved")
    try:
        assert load_champion(moved).compose(REQUEST) == model.compose(REQUEST)
    finally:
        moved.rename(warehouse)


def test_a_champion_whose_files_stayed_in_the_old_place_is_found(model, warehouse, tmp_path):
    shutil.copy(warehouse / "mlflow.db", tmp_path)
    assert load_champion(tmp_path).compose(REQUEST) == model.compose(REQUEST)


def test_the_champion_is_found_through_the_tracking_uri(model, warehouse, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(warehouse))
    assert load_champion("elsewhere").compose(REQUEST) == model.compose(REQUEST)


@pytest.mark.parametrize("text", [None, "", "[]", '{"format_version": 1}', '{"format_version": 99}'])
def test_a_folder_without_a_whole_model_is_refused(tmp_path, text):
    if text is not None:
        (tmp_path / "page.json").write_text(text)
    with pytest.raises(
        UserError, match="later release" if "99" in (text or "") else "no readable page model"
    ):
        PageModel.load(tmp_path)


def test_the_server_gives_the_same_page_in_every_form_of_body(model, warehouse, tmp_path):
    expected = model.compose(REQUEST)
    uri = f"models:/{registry.MODEL_NAME}@{registry.CHAMPION}"
    with served(uri, tmp_path / "log", MLFLOW_TRACKING_URI=tracking_uri(warehouse)) as post:
        assert post("{")[0] == 400
        assert post(json.dumps({"input": REQUEST})) == (200, expected)
        assert post(json.dumps({"inputs": REQUEST})) == (200, {"predictions": expected})
        for key in ("inputs", "dataframe_records"):
            status, body = post(json.dumps({key: [BAD, SCORED, REQUEST]}))
            assert (status, body) == (
                200,
                {"predictions": [model.answer(BAD), model.answer(SCORED), expected]},
            )
