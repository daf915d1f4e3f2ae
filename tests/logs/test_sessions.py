"""The rules of a page, each on a search of its own in one log."""

import pytest

from searchsignals.window import Window
from tests.logs.helpers import DAY, HOUR, Site, act, at, search

LOG = [
    search("window", HOUR, results="abcd"),
    act("click", "window", HOUR - 5.01, "a"),
    act("click", "window", HOUR - 5, "b"),
    act("click", "window", 2 * HOUR, "c"),
    act("click", "window", 2 * HOUR + 0.01, "d"),
    act("click", "nobody", 0, "a"),
    act("click", "window", HOUR, "z"),
    search("twice", 0, results="aba"),
    *[act("click", "twice", minutes, "a") for minutes in (1, 2)],
    search("likes", 0, results="abcd"),
    *[act(action, "likes", n + 1, "a") for n, action in enumerate(["like", "unlike"])],
    *[act(action, "likes", n + 1, "b") for n, action in enumerate(["like", "unlike", "like"])],
    *[
        act(action, "likes", n + 1, "c")
        for n, action in enumerate(["click", "retweet", "unretweet", "unlike"])
    ],
    act("reply", "likes", 0.5, "d"),
    search("paged", 2, results="e", offset=4),
    search("paged", 3, results="cd", offset=2),
    search("paged", 1, results="ab"),
    act("click", "paged", 4, "e"),
    search("lone", 0, results="a", offset=10),
    search("listed", 0, results="ab"),
    *[act("impression", "listed", 0, id, position=n) for n, id in enumerate("ba")],
    search("unlisted", 0),
    *[act("impression", "unlisted", 9 - n, id, position=n) for n, id in enumerate("cbac")],
    act("click", "unlisted", 1, "a"),
    search("empty", 0, results=""),
    search("midnight", DAY - 1, results="a"),
    search("midnight", DAY + 1, results="b", offset=1),
    act("click", "midnight", DAY + 50, "b"),
    search("reused", 5 * HOUR, results="a"),
    search("reused", DAY + 6 * HOUR, results="ba"),
    act("click", "reused", DAY + 6 * HOUR, "a"),
    *[search(f"idle{n}", DAY - 40 + t, results="a", user_id="u") for n, t in enumerate([0, 30, 60, 90.5])],
    *[search(f"bot{n}", n / 10, results="a", user_id="bot") for n in range(201)],
    search("bot tomorrow", DAY, results="a", user_id="bot"),
    *[search(f"keen{n}", n / 10, results="a", user_id="keen") for n in range(200)],
    *[search(f"steady{n}", n, results="a", user_id="steady") for n in range(1001)],
]


@pytest.fixture(scope="module")
def built(spark, tmp_path_factory):
    site = Site(spark, tmp_path_factory.mktemp("sessions"))
    site.write("log", reversed(LOG))
    *_, audit = site.run()
    rows = sorted(site.rows("click_sessions"), key=lambda row: row["timestamp"])
    return site, {row["search_id"]: row for row in rows}, audit


def page(row):
    """Clicked results in capitals."""
    return "".join(
        id.upper() if hit else id for id, hit in zip(row["result_ids"], row["clicked"], strict=True)
    )


@pytest.mark.parametrize(
    ("search_id", "expected"),
    [
        *(("window", "aBCd"), ("twice", "Aba"), ("likes", "aBCD"), ("paged", "abcdE"), ("listed", "ab")),
        *(("unlisted", "cbA"), ("midnight", "aB"), ("reused", "bA"), ("lone", None), ("empty", None)),
    ],
)
def test_a_search_has_its_page_and_clicks(built, search_id, expected):
    row = built[1].get(search_id)
    assert (row and page(row)) == expected


def test_an_engagement_that_was_undone_is_none(built):
    row = built[1]["likes"]
    assert row["engaged"] == [False, True, False, True]
    assert [tuple(one.values()) for one in row["engagements"]] == [
        *((1, "like", 60, True), (2, "like", 60, False), (3, "retweet", 120, True), (4, "reply", 30, False))
    ]


def test_interactions_that_do_not_join_are_counted_by_reason(built):
    assert built[2].interactions == {
        "joined": 18,
        "unknown search": 1,
        "result not shown": 1,
        "too long before or after the search": 2,
    }
    assert built[2].counts["lone_pages"] == 1


def test_a_session_crosses_midnight_and_ends_after_thirty_idle_minutes(built):
    first, second, third, fourth = (built[1][f"idle{n}"]["session_id"] for n in range(4))
    assert first == second == third != fourth
    assert built[1]["twice"]["session_id"] != built[1]["likes"]["session_id"]


def test_bots_are_marked_for_the_day_and_still_counted(built):
    site, rows, audit = built
    marked = {(row["user_id"], row["timestamp"].day) for row in rows.values() if row["is_bot"]}
    assert marked == {("bot", 1), ("steady", 1)}
    assert (audit.counts["bots"], audit.counts["bot_pages"], audit.busiest) == (2, 1202, [1001, 202, 200, 4])
    first_pages = [event for event in LOG if event["action"] == "search" and "offset" not in event]
    assert sum(searches for (searches,) in site.rows("query_counts", "searches")) == len(first_pages)


def test_a_window_builds_only_its_own_rows_and_a_new_setting_rebuilds_them(site):
    site.write("log", [search(f"s{n}", n, results="a", user_id="u") for n in range(3)])
    site.ingest()
    for job in (site.count, site.build):
        job(Window(at(1), at(2)))
    assert site.rows("query_counts", "minute") == site.rows("click_sessions", "timestamp") == [(at(1),)]
    site.values["sessions.max_searches_per_day"] = 2
    site.build(Window(at(2), at(3)))
    assert site.rows("click_sessions", "timestamp", "is_bot") == [(at(1), True), (at(2), True)]
