import json
from collections import Counter
from datetime import datetime, timedelta

import pandas as pd
import pytest

from searchsignals.cli import main
from searchsignals.errors import UserError
from searchsignals.settings.simulate import SimulateSettings
from searchsignals.simulate import logs, write_logs

SMALL = SimulateSettings(
    days=1.2, searches_per_minute=2, results_share=0.5, accident_rate=0.02, bot_share=0.05
)
TINY = SimulateSettings(days=0.05, searches_per_minute=2)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Several pieces, so that late events cross from one into the next.
        patch.setattr(logs, "_RESULTS_AT_ONCE", 5_000)
        return write_logs(tmp_path_factory.mktemp("simulated"), SMALL)


@pytest.fixture(scope="module")
def delivered(written):
    lines = [
        line
        for file in sorted(written.logs.glob("search/search-*"))
        for line in file.read_text().splitlines()
    ]
    return [json.loads(line) for line in lines if not line.startswith("scribe_meta")]


@pytest.fixture(scope="module")
def events(delivered):
    return list({event["event_id"]: event for event in delivered}.values())


def test_the_counts_are_those_of_the_files(written, delivered, events):
    counts, actions = written.counts, Counter(event["action"] for event in events)
    assert (len(events), len(delivered) - len(events)) == (counts["events"], counts["duplicates"])
    assert (actions["search"], actions["click"]) == (counts["searches"], counts["clicks"])
    assert sum("results" in event for event in events) == counts["pages"]
    assert (
        actions["like"] + actions["retweet"] + actions["reply"]
        == counts["engagements"] + counts["accidental_likes"]
    )
    assert 0 < actions["unlike"] < counts["accidental_likes"]
    assert min(counts.values()) > 0


def test_only_late_events_and_retries_are_out_of_order(written, delivered):
    times = pd.to_datetime(pd.Series([event["timestamp"] for event in delivered]))
    delay = times.cummax() - times
    assert 0 < (delay > timedelta(minutes=1)).sum() <= written.counts["late_events"] + 2
    assert delay.max() < timedelta(hours=6, minutes=1)


def test_interactions_follow_their_search_and_name_a_shown_result(events):
    searches = {event["search_id"]: event for event in events if event["action"] == "search"}
    for event in events:
        if event["action"] != "search":
            search = searches[event["search_id"]]
            delay = datetime.fromisoformat(event["timestamp"]) - datetime.fromisoformat(search["timestamp"])
            assert timedelta() < delay < timedelta(minutes=5)
            assert event["result_id"] in [result["id"] for result in search["results"]]


def test_the_truth_covers_every_impression_and_predicts_clicks(written, events):
    truth = pd.read_parquet(written.truth / "results.parquet").set_index(["query", "result_id"])
    bots = json.loads((written.truth / "summary.json").read_text())["bots"]
    pages = [event for event in events if "results" in event]
    assert truth["impressions"].to_dict() == Counter(
        (p["query"], r["id"]) for p in pages for r in p["results"]
    )

    clicks = {(event["search_id"], event["result_id"]) for event in events if event["action"] == "click"}
    tops = [(page, page["results"][0]["id"]) for page in pages if page["user_id"] not in bots]
    appeal = truth["appeal"][[(page["query"], top) for page, top in tops]].to_numpy()
    clicked = pd.Series([(page["search_id"], top) in clicks for page, top in tops])
    for half in (appeal > 0.25, appeal <= 0.25):
        assert clicked[half].mean() == pytest.approx(appeal[half].mean(), abs=0.05)


def test_a_user_stays_in_one_bucket(events):
    pairs = {(event["user_id"], event["bucket"]) for event in events if "bucket" in event}
    assert len(pairs) == len(dict(pairs))
    assert set(dict(pairs).values()) == {"control", "treatment"}


def test_the_folder_is_laid_out_as_scribe_does(written):
    folder = written.logs / "search"
    *closed, newest = sorted(folder.glob("search-*"))
    assert [file.name for file in (*closed, newest)] == [
        "search-2026-03-01_00000",
        "search-2026-03-01_00001",
        "search-2026-03-02_00000",
    ]
    assert (folder / "search_current").resolve() == newest
    assert closed[-1].read_text().endswith(f"scribe_meta<new_logfile>: search/{newest.name}\n")
    assert json.loads(newest.read_text().partition("\n")[0])["timestamp"].startswith("2026-03-02T01:1")


def test_a_seed_fixes_the_files_and_a_rerun_replaces_them(tmp_path):
    write_logs(tmp_path / "a", TINY)
    write_logs(tmp_path / "b", TINY.model_copy(update={"seed": 1, "days": 0.1}))
    assert contents(tmp_path / "a" / "logs") != contents(tmp_path / "b" / "logs")
    write_logs(tmp_path / "b", TINY)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("simulated_before", [False, True])
def test_files_that_it_did_not_write_are_never_replaced(tmp_path, simulated_before):
    if simulated_before:
        write_logs(tmp_path, TINY)
    (tmp_path / "logs").mkdir(exist_ok=True)
    (tmp_path / "logs" / "real.json").write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=r"real\.json"):
        write_logs(tmp_path, TINY)
    assert contents(tmp_path) == before


def test_too_many_searches_are_refused(tmp_path):
    with pytest.raises(UserError, match="limit"):
        write_logs(tmp_path, SimulateSettings(searches_per_minute=1e9))


def test_the_command_takes_settings_and_quotes_bucket_names(tmp_path, capsys):
    settings = ["simulate.days=0.02", "simulate.results_share=1", """simulate.buckets={'a"b' = 0.5}"""]
    main_arguments = ["simulate", "--out", str(tmp_path), *(f"--set={each}" for each in settings)]
    with pytest.raises(SystemExit, match="0"):
        main(main_arguments)
    assert "searchsignals run --logs" in capsys.readouterr().out
    first = (tmp_path / "logs/search/search-2026-03-01_00000").read_text().partition("\n")[0]
    assert json.loads(first)["bucket"] == 'a"b'
