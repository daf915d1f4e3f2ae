"""A messy random log, against the rules in plain SQL, and against itself however it is delivered."""

import random

import duckdb
import pandas as pd
import pytest

from searchsignals.logs import blocks, ingest, merging
from tests.logs.helpers import DAY, HOUR, Site, act, search

TABLES = ("events", "query_counts", "click_sessions")
LIMITS = {"sessions.max_searches_per_day": 40}


def messy_log(seed):
    rng, events = random.Random(seed), []
    for number in range(900):
        # Most searches crowd around the midnights, where the days' builds meet.
        minutes = rng.randrange(1, 4) * DAY + rng.gauss(0, rng.choice([40, 40, 5 * HOUR]))
        user = rng.choice([None, "heavy", "heavy", *(f"u{n}" for n in range(12))])
        shown = rng.choices("abcdef", k=rng.randrange(5))
        events.append(search(f"s{number}", minutes, rng.choice("xyz"), shown, user_id=user))
        while rng.random() < 0.25:
            later = minutes + rng.choice([0.1, 70, 23 * HOUR, 25 * HOUR]) * rng.uniform(0.98, 1)
            events.append(
                search(f"s{number}", later, rng.choice("xyz"), "abcdef"[: rng.randrange(7)], user_id=user)
            )
        if rng.random() < 0.2:
            events.append(search(f"s{number}", minutes + rng.uniform(0, 70), "x", "gh", offset=10))
        while rng.random() < 0.6:
            action = rng.choice(["click", "like", "unlike"])
            events.append(act(action, f"s{number}", minutes + rng.uniform(-8, 70), rng.choice("abcg")))
    for number, event in enumerate(events):
        event["event_id"] = f"e{number}" if rng.random() < 0.8 else None
    events += [search(f"always{n}", 25 * n, "x", "a", user_id="always") for n in range(4 * DAY // 25)]
    events += rng.sample(events, 100)
    rng.shuffle(events)
    return events


@pytest.fixture(scope="module")
def backfill(spark, tmp_path_factory):
    site = Site(spark, tmp_path_factory.mktemp("backfill"), **LIMITS)
    site.write("log", messy_log(0))
    site.run()
    return site


@pytest.fixture(scope="module")
def sql():
    log = pd.DataFrame(messy_log(0))
    log["ids"] = [
        [r["id"] for r in results] if isinstance(results, list) else [] for results in log.pop("results")
    ]
    database = duckdb.connect()
    database.register("log", log)
    database.sql("""
        create table lines as select * exclude (timestamp, "offset"), timestamp::timestamp t,
            coalesce("offset", 0) skip, row_number() over (order by timestamp::timestamp) n from log;
        create table kept as select * from lines e where not exists (
            from lines o where o.n < e.n and o.t > e.t - interval 24 hours and (o.event_id = e.event_id
                or (o.action, o.search_id, o.skip) = (e.action, e.search_id, e.skip)
                    and e.action = 'search'));
        create table pages as select k.* replace ((
            select ids from lines o where o.action = 'search'
                and (o.search_id, o.skip, o.query) = (k.search_id, k.skip, k.query)
                and o.t >= k.t and o.t < k.t + interval 24 hours order by len(ids) desc, n limit 1) as ids)
            from kept k where action = 'search';
        create macro near(a, b) as b between a - interval 5 minutes and a + interval 60 minutes;
        create table shown as select s.n, s.search_id, s.t, flatten(list(p.ids order by p.skip)) ids
            from pages s join pages p on p.search_id = s.search_id and near(s.t, p.t)
            where s.skip = 0 group by all;
        create table hits as select s.n, list_position(s.ids, result_id) place
            from shown s join kept i on i.search_id = s.search_id and near(s.t, i.t) and action != 'search'
            group by all
            having bool_or(action = 'click') or arg_max(action, i.t) filter (action != 'click') = 'like';
    """)
    return database


def test_counts_equal_plain_sql(backfill, sql):
    expected = sql.sql("""
        select epoch(date_trunc('minute', t)), query, count(*),
            count(distinct user_id) + count_if(user_id is null)
        from pages where skip = 0 group by all""").fetchall()
    found = [(minute.timestamp(), *rest) for minute, *rest in map(dict.values, backfill.rows("query_counts"))]
    assert sorted(found) == sorted(expected)
    assert len(backfill.rows("events")) == len(sql.sql("from kept"))


def test_pages_and_clicks_equal_plain_sql(backfill, sql):
    expected = sql.sql("""
        select search_id, ids, coalesce((select list(place order by place) from hits h
            where h.n = s.n and place is not null), []) from shown s where len(ids) > 0""").fetchall()
    found = [
        (search_id, ids, [place + 1 for place, hit in enumerate(clicked) if hit])
        for search_id, ids, clicked in backfill.rows("click_sessions", "search_id", "result_ids", "clicked")
    ]
    assert sorted(found) == sorted(expected)
    assert sum(len(places) for *_, places in found) > 100


def test_sessions_and_bots_equal_plain_sql(backfill, sql):
    found = backfill.rows("click_sessions", "search_id", "timestamp", "session_id", "is_bot", "user_id")
    expected = sql.sql("""
        select search_id, epoch_us(t), coalesce(user_id, n::text),
            sum(is_new::int) over (partition by user_id order by t),
            user_id is not null and count(*) over (partition by user_id, t::date) > 40
        from (select *,
                  coalesce(t - lag(t) over (partition by user_id order by t) > interval 30 minutes, true)
                  is_new
              from pages where skip = 0)""").fetchall()
    truth = {(search_id, time): rest for search_id, time, *rest in expected}
    pairs = set()
    for search_id, time, session, is_bot, user in found:
        *true_session, true_bot = truth[search_id, round(time.timestamp() * 1e6)]
        assert is_bot == true_bot
        pairs.add((session, tuple(true_session), user))
    ordinary = [pair for pair in pairs if pair[2] != "always"]
    assert len(ordinary) == len({pair[0] for pair in ordinary}) == len({pair[1] for pair in ordinary})
    assert {row[3] for row in found} == {False, True}
    # Four days without a pause are cut at the second midnight and at the third.
    assert len(pairs) - len(ordinary) == 3


@pytest.mark.parametrize("in_time_order", [False, True])
def test_many_small_runs_give_the_tables_of_one_backfill(backfill, site, in_time_order):
    site.values |= LIMITS
    events = messy_log(0)
    if in_time_order:
        events.sort(key=lambda event: event["timestamp"])
        events.append(events.pop(len(events) // 6))
    for start in range(0, len(events) - 1, step := len(events) // 3 + 1):
        site.write("log", events[start : min(start + step, len(events) - 1)])
        site.run()
    site.write("late", events[-1:])
    site.run()
    for table in TABLES:
        assert site.rows(table) == backfill.rows(table)
    assert len(site.files("events")) == len(backfill.files("events"))


def test_many_tasks_and_slices_give_the_tables_of_one(backfill, site, monkeypatch):
    monkeypatch.setattr(ingest, "_SMALLEST_TASK_BYTES", 1)
    monkeypatch.setattr(ingest, "TASK_BYTES", 30_000)
    monkeypatch.setattr(merging, "_FEW_ROWS", 1)
    monkeypatch.setattr(blocks, "_SMALLEST_SLICE_BYTES", 1)
    monkeypatch.setattr(blocks, "SLICE_BYTES", 200_000)
    site.values |= LIMITS
    site.write("log", messy_log(0))
    site.run()
    for table in TABLES:
        assert site.rows(table) == backfill.rows(table)
    assert len(site.files("click_sessions")) > len(backfill.files("click_sessions"))
