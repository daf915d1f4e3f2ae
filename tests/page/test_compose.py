import copy
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchsignals.errors import UserError
from searchsignals.page import Intents, PageModel, PageSettings

NOW = 1_772_360_000
INTENTS = Intents({"nasa": 5.0, "eclipse": 0.3})


def post(name, score, minutes=10, **fields):
    return {"id": name, "score": score, "created_at": NOW - 60 * minutes, **fields}


def account(name, score):
    return {"id": name, "score": score, "kind": "account"}


def answer(candidates, query="q", screen_height=None, **settings):
    request = {"query": query, "timestamp": NOW, "screen_height": screen_height, "candidates": candidates}
    return PageModel(intents=INTENTS, settings=PageSettings(**settings)).compose(request)


def order(*arguments, **keywords):
    return [row["id"] for row in answer(*arguments, **keywords)["page"]]


def ladder(count=12, best=0.5):
    """The better a post, the older."""
    return [post(f"p{rank}", best * 0.8**rank, minutes=100 - rank) for rank in range(count)]


def test_a_set_number_lead_by_relevance_and_the_rest_follow_newest_first():
    page = answer([*ladder(6), {"id": "undated", "score": 0.01}], lead_posts=2)["page"]
    assert [row["id"] for row in page] == ["p0", "p1", "p5", "p4", "p3", "p2", "undated"]
    assert [row["reason"] for row in page] == ["relevance"] * 2 + ["newest first"] * 4 + ["undated, by score"]


def test_copies_from_several_sources_become_one():
    copies = [post(7, 0.2, source="recent", height=2), post("7", 0.4, source="top"), post("b", 0.1)]
    result = answer(copies)
    assert [(row["id"], row["height"]) for row in result["page"]] == [("7", 2), ("b", 1)]
    assert result["scores"] == {"7": 0.4, "b": 0.1}
    assert order([*copies[:2], post("b", 0.9, source="x")], lead_sources=["recent"]) == ["7", "b"]


def test_a_score_that_one_copy_brings_is_kept():
    assert answer([{"id": "a"}, post("a", 0.2)])["scores"] == {"a": 0.2}


def test_posts_outside_the_time_range_are_left_out_with_a_reason():
    old_account = account("a", 0.1) | {"created_at": "2009-01-01"}
    result = answer(
        [post("old", 0.9, 3 * 1440), post("future", 0.9, -3 * 1440), post("skewed", 0.1, -1), old_account],
        max_age_days=2,
    )
    assert {row["id"] for row in result["page"]} == {"skewed", "a"}
    assert set(result["left_out"]) == {"old", "future"}
    assert len(result["scores"]) == 4


def test_three_plain_posts_beat_one_tall_video():
    candidates = [post("video", 0.7, height=3), post("a", 0.3), post("b", 0.3), post("c", 0.3)]
    assert order(candidates, screen_height=3) == order(candidates) == ["a", "b", "c", "video"]
    assert order(candidates, screen_height=3, density=False)[0] == "video"
    assert order([candidates[0] | {"score": 0.95}, *candidates[1:]], screen_height=3)[0] == "video"


def test_a_result_taller_than_the_screen_can_still_lead():
    assert order([post("tall", 0.9, height=50), *ladder(best=0.1)])[0] == "tall"


@pytest.mark.parametrize("density", [True, False])
def test_a_repeated_author_is_discounted(density):
    candidates = [post("a1", 0.5, author="ann"), post("a2", 0.49, author="ann"), post("b", 0.4, author="bo")]
    page = answer(candidates, density=density)["page"]
    assert [row["id"] for row in page] == ["a1", "b", "a2"]
    assert page[2]["reason"] == "relevance, discounted for a repeated author"
    assert order(candidates, density=density, spread=[]) == ["a1", "a2", "b"]


def test_the_discount_carries_from_screen_to_screen():
    candidates = [post("a1", 0.5, author="ann"), post("a2", 0.49, author="ann"), post("b", 0.4)]
    assert order(candidates, screen_height=1) == ["a1", "b", "a2"]


def test_a_named_field_is_spread_like_the_author():
    candidates = [post("x", 0.5, topic="cats"), post("y", 0.49, topic="cats"), post("z", 0.4, topic="dogs")]
    assert order(candidates) == ["x", "y", "z"]
    assert order(candidates, spread=["author", "topic"]) == ["x", "z", "y"]


@pytest.mark.parametrize("lead_posts", [0, 3, 10])
def test_the_same_media_shows_once_near_the_top(lead_posts):
    clips = [post(f"v{number}", 0.9, minutes=number, media_id="clip") for number in range(3)]
    page = answer([*clips, *ladder(20)], lead_posts=lead_posts)["page"]
    assert [row["top"] for row in page if row["id"].startswith("v")] == [0, 12, 13]
    assert order([*clips, *ladder(20)], lead_posts=lead_posts, distinct_media_screens=0)[:3] == [
        "v0",
        "v1",
        "v2",
    ]


def test_better_posts_do_not_push_accounts_or_news_down():
    others = [account("a", 0.01), {"id": "n", "kind": "news", "score": 0.01}]
    orders = [order([*ladder(best=best), *others]) for best in (0.1, 0.9, 40)]
    assert orders[0] == orders[1] == orders[2]
    assert (orders[0].index("a"), orders[0].index("n")) == (1, 7)
    assert order([*ladder(), *others], account_floor=0, kind_floor=0).index("a") == 10


def test_a_kind_that_outscores_the_posts_is_not_held_back():
    assert order([*ladder(best=0.1), {"id": "n", "kind": "news", "score": 0.8}])[0] == "n"


def test_intent_moves_the_gallery():
    candidates = [*ladder(), account("a", 0.1)]
    places = [
        order(candidates, query).index("a") for query in (" \uff2eASA ", "@someone", "unseen", "eclipse")
    ]
    assert places == [0, 0, 1, 6]
    assert order(candidates, "nasa", use_intent=False).index("a") == 1


def test_accounts_stand_side_by_side_and_the_overflow_goes_last():
    page = answer([*ladder(), *(account(f"a{rank}", 0.5 - rank / 100) for rank in range(4))], gallery_size=3)[
        "page"
    ]
    assert [(row["id"], row["top"]) for row in page[:4]] == [("a0", 0), ("a1", 0), ("a2", 0), ("p0", 1)]
    assert (page[-1]["id"], page[-1]["reason"]) == ("a3", "more accounts")


def test_accounts_cannot_come_into_a_gallery_of_posts():
    page = answer([*ladder(), account("a", 0.1)], post_layout="gallery", lead_posts=4)["page"]
    assert [row.get("gallery") for row in page[:6]] == ["posts"] * 4 + ["accounts", None]


def test_negative_scores_keep_their_order():
    assert order([post("a", -3), post("b", -1), post("c", -2), post("d", 0.5)]) == ["d", "b", "c", "a"]


def test_ties_go_to_the_newer_and_then_to_the_lesser_id():
    assert order([post("b", 0), post("a", 0), post("c", 0, minutes=1)]) == ["c", "a", "b"]


candidate_lists = st.lists(
    st.fixed_dictionaries(
        {"score": st.sampled_from([0, 0.2, 0.5]) | st.floats(allow_nan=False, allow_infinity=False)},
        optional={
            "kind": st.sampled_from(["post", "account", "news", None]),
            "height": st.sampled_from([0.001, 0.1, 1, 3, 1e6]),
            "author": st.sampled_from(["ann", "bo"]),
            "media_id": st.sampled_from(["m", "n"]),
            "created_at": st.sampled_from([NOW, NOW - 60]),
        },
    ),
    max_size=15,
)


@given(candidate_lists, st.sampled_from([0, 2, 10]), st.booleans(), st.sampled_from([0.3, 6, 1e6]))
def test_every_candidate_is_placed_once_whatever_the_order_of_the_request(
    fields, lead_posts, density, screen
):
    candidates = [{"id": str(number), **each} for number, each in enumerate(fields)]
    untouched = copy.deepcopy(candidates)
    result = answer(candidates, screen_height=screen, lead_posts=lead_posts, density=density)
    assert candidates == untouched
    assert sorted(int(row["id"]) for row in result["page"]) == list(range(len(candidates)))
    assert all(row["reason"] and row["score"] == fields[int(row["id"])]["score"] for row in result["page"])
    random.Random(0).shuffle(candidates)
    shuffled = answer(candidates, screen_height=screen, lead_posts=lead_posts, density=density)
    assert json.dumps(shuffled, allow_nan=False) == json.dumps(result)


@pytest.mark.parametrize(
    ("request_text", "message"),
    [
        ('{"candidates": [', "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "valid dictionary"),
        ('{"query": "q"}', "request.candidates: Field required"),
        ('{"candidates": [{"score": 1}]}', r"candidates\[0\].id"),
        ('{"candidates": [{"id": "a", "score": NaN}]}', r"candidates\[0\].score"),
        ('{"candidates": [{"id": "a", "score": 1, "height": 0}]}', r"candidates\[0\].height"),
        ('{"candidates": [{"id": "a", "score": 1, "created_at": "now"}]}', "not a time"),
        ('{"candidates": [{"id": "a"}]}', "no trained ranker"),
        ('{"candidates": [], "screen_height": -1}', "screen_height"),
        (json.dumps({"candidates": [{"id": "a", "score": 1}] * 5001}), "at most 5000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_request_names_its_fault(request_text, message):
    with pytest.raises(UserError, match=message):
        PageModel().compose(request_text)


def test_a_large_integer_id_is_kept_exactly():
    assert order([post(2**70 + 1, 0.1)]) == [str(2**70 + 1)]


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner, max_size=2),
    max_leaves=3,
) | st.sampled_from([10**400, "\ud800", "0001-01-01T00:00:00+23:00", "\u00b2", -1e308])


@given(anything)
def test_any_value_in_any_field_gets_a_page_or_an_error(value):
    good = {"id": "a", "score": 0.5}
    fields = [
        "id",
        "score",
        "kind",
        "author",
        "media_id",
        "source",
        "sources",
        "height",
        "created_at",
        "topic",
    ]
    requests = [{"candidates": [good | {name: value}, good]} for name in fields]
    requests += [
        {"candidates": [good], name: value} for name in ("query", "timestamp", "screen_height", "candidates")
    ]
    model = PageModel().with_settings(spread=["topic"], lead_sources=["top"])
    for request in requests:
        assert json.loads(json.dumps(model.answer(json.dumps(request)), allow_nan=False)).keys() & {
            "page",
            "error",
        }
