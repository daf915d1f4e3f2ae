import numpy as np
import pandas as pd
import pytest

from searchsignals.errors import UserError
from searchsignals.trends.backtest import METRICS, YARDSTICK, add_up, compared, metrics, tally, tally_scorers
from searchsignals.trends.clock import DAY
from searchsignals.trends.events import hindsight_events
from searchsignals.trends.known import read_known_events
from searchsignals.trends.report import summary
from searchsignals.trends.study import window_study
from tests.trends.logs import RULES, at, burst, counts_of, steady


def random_lists(seed, start, end):
    rng = np.random.default_rng(seed)
    return {minute: rng.permutation(30)[: rng.integers(21)].tolist() for minute in range(start - 2, end)}


def by_definition(lists, yardstick, events, start, end, k):
    def first(of, query, onset, over):
        return next((m for m in range(max(onset, start), min(over, end)) if query in of[m][:k]), None)

    entries = [(minute, query) for minute in range(start, end) for query in lists[minute][:k]]
    hits = [any(q == query and onset <= m < over + 60 for q, onset, over in events) for m, query in entries]
    firsts = [(first(lists, *event), first(yardstick, *event)) for event in events]
    new = sum(len(set(lists[m][:k]) - set(lists[m - 2][:k])) for m in range(start, end) if m % 2 == 0)
    recall = np.mean([own is not None for own, _ in firsts])
    both = [(b - a, a - onset) for (a, b), (_, onset, _) in zip(firsts, events, strict=True) if a and b]
    return [np.mean(hits), recall, *np.mean(both, axis=0), new / ((end - start) / 60)]


def test_metrics_tallied_in_pieces_match_their_definitions():
    start, cut, end = at(0, 3), at(0, 6, 31), at(0, 9)
    events = [(query % 9, start + 20 * query, start + 25 * query + 5) for query in range(14)]
    frame = pd.DataFrame(events, columns=["query", "onset", "end"])
    lists = {("ar", False): random_lists(1, start, end), YARDSTICK: random_lists(2, start, end)}

    def tallied(of, low, high):
        rows = [(m, query, rank) for m in range(low - 2, high) for rank, query in enumerate(of[m], 1)]
        return tally(pd.DataFrame(rows, columns=["minute", "query", "rank"]), frame, low, high)

    pieces = [{key: tallied(of, *span) for key, of in lists.items()} for span in ((start, cut), (cut, end))]
    results = metrics(add_up(pieces), frame).set_index(["scorer", "k"])
    for k in (1, 3, 10, 20):
        row = results.loc["ar", k]
        assert row[list(METRICS)].tolist() == pytest.approx(
            by_definition(*lists.values(), events, start, end, k)
        )
        assert all(row[f"{name}_low"] - 1e-9 <= row[name] <= row[f"{name}_high"] + 1e-9 for name in METRICS)
    assert results.loc["ar", 3]["gain_minutes_high"] > results.loc["ar", 3]["gain_minutes_low"] + 1


def test_an_event_lasts_while_its_hourly_rate_is_above_a_tenth_of_the_peak():
    planted = [
        burst("event", at(8, 12), 120, 10),
        burst("too small", at(8, 12), 99, 1),
        *(burst("daily", at(day, 9), 60, 10) for day in (7, 8)),
        *(burst("weekly", at(day, 9), 60, 10) for day in (1, 8)),
    ]
    events = hindsight_events(counts_of(steady(at(10), queries=3), *planted), at(8), at(9), 100, "UTC")
    assert events.to_numpy().tolist() == [["event", at(8, 12, 7), at(8, 14, 54)]]


def test_on_the_first_day_the_day_after_says_what_is_usual():
    counts = counts_of(steady(at(3), queries=3), burst("event", at(0, 12), 120, 10))
    assert hindsight_events(counts, at(0), at(1), 100, "UTC")["query"].tolist() == ["event"]


def test_forecasts_list_events_earlier_than_the_baseline_on_a_later_day(crowded, forecasters):
    events = hindsight_events(crowded, at(1), at(3), 100, "UTC")
    tallies = tally_scorers(crowded, at(2), at(3), events, compared(forecasters), forecasters, RULES)
    results = metrics(tallies, events[events["onset"] >= at(2)])
    ten = summary(results)
    assert ten.loc["boosted", "gain_minutes"] > ten.loc["hourly_ar", "gain_minutes"] > 10
    assert ten.loc["boosted", "churn_per_hour"] < min(20, ten.loc["hourly_ar", "churn_per_hour"])
    assert ten.loc["boosted", "precision"] > max(0.8, ten.loc["hourly_ar", "precision"])
    assert ten.loc["boosted", "recall"] > 0.95
    assert (results.query("always_full and k == 10")["mean_length"] == 10).all()


def test_the_window_study_finds_that_one_noisy_minute_is_too_short():
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"query": list("abcdef"), "onset": at(0, 2) + 100 * np.arange(6)})
    counts = counts_of(
        *(burst(query, at(0), DAY, rng.poisson(3 + n, DAY)) for n, query in enumerate("abcdef"))
    )
    study = window_study(counts, events.assign(end=events["onset"] + 400), at(1), "UTC").set_index(
        "window_minutes"
    )
    assert study.loc[1, "single"] < 0.6 and study.loc[30, "single"] > 0.95
    assert window_study(counts, events[:2].assign(end=at(1)), at(1), "UTC").empty


def known(tmp_path, text, timezone="UTC"):
    (tmp_path / "events.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_known_events(str(tmp_path / "events.csv"), timezone)


def test_known_events_are_read_as_spreadsheets_save_them(tmp_path):
    text = '\ufeffNote,Query,Start,End\r\n\r\nx,"A, b",2026-03-02 01:00,2026-03-02T03:00Z\r\n'
    text += ",NA,2026-03-03,2026-03-04\r\n,,,\r\n"
    assert known(tmp_path, text, "Europe/Berlin").to_numpy().tolist() == [
        ["a, b", at(0), at(0, 3)],
        ["na", at(0, 23), at(1, 23)],
    ]
    assert known(tmp_path, "query;start;end\na, b;2026-03-02;2026-03-03")["query"].tolist() == ["a, b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "header"),
        ("Events\nquery,start,end\n", "line 1: this is not the header"),
        ("query,start,end\na,01/02/2026,2026-03-01\n", "line 2"),
        ("query,start,end\na,2026-03-02,2026-03-01\n", "not before"),
        ("query,start,end\na,b,2026-03-01,2026-03-02\n", "4 cells"),
        ("query,start,end\ncafé,2026-03-01,2026-03-02\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_faulty_file_of_events_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        known(tmp_path, text)
