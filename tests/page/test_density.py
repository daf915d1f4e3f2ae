from itertools import combinations

import numpy as np
import pytest

from searchsignals.page import PageModel
from searchsignals.page.density import Option, densest


def worth_by_hand(options, discount):
    by_author = {}
    for number, option in enumerate(options):
        by_author.setdefault(option.repeats or number, []).append(option.worth)
    return sum(
        worth * discount**place
        for worths in by_author.values()
        for place, worth in enumerate(sorted(worths, reverse=True))
    )


def fits(options, room):
    media = [option.media_id for option in options if option.media_id]
    return sum(option.height for option in options) <= room + 1e-9 and len(media) == len(set(media))


def best_by_enumeration(options, room, discount):
    subsets = (subset for size in range(len(options) + 1) for subset in combinations(options, size))
    return max(worth_by_hand(subset, discount) for subset in subsets if fits(subset, room))


def random_options(rng, whole_heights, authors, media):
    heights = rng.integers(1, 4, 10) if whole_heights else rng.uniform(0.4, 3.5, 10)
    return [
        Option(
            rng.uniform(0.1, 0.4) * height**0.8,
            float(height),
            (f"a{rng.integers(authors)}",) if authors else (),
            f"m{rng.integers(media)}" if media and height > 1.5 else None,
        )
        for height in heights
    ]


@pytest.mark.parametrize("whole_heights", [True, False])
@pytest.mark.parametrize(("authors", "media"), [(0, 0), (1, 0), (3, 0), (3, 2), (0, 2)])
def test_the_choice_is_the_exact_optimum(whole_heights, authors, media):
    rng = np.random.default_rng([whole_heights, authors, media])
    for _ in range(25):
        options, room = random_options(rng, whole_heights, authors, media), rng.uniform(2, 10)
        chosen = [options[number] for number in densest(options, room, 0.6)]
        assert fits(chosen, room)
        assert worth_by_hand(chosen, 0.6) == pytest.approx(best_by_enumeration(options, room, 0.6))


@pytest.mark.parametrize("whole_heights", [True, False])
def test_the_first_screen_of_a_page_is_the_exact_optimum(whole_heights):
    rng = np.random.default_rng(5)
    for _ in range(25):
        options = random_options(rng, whole_heights, authors=4, media=3)
        candidates = [
            {
                "id": number,
                "score": each.worth,
                "height": each.height,
                "author": each.repeats[0],
                "media_id": each.media_id,
            }
            for number, each in enumerate(options)
        ]
        page = PageModel().compose({"candidates": candidates})["page"]
        shown = [
            options[int(row["id"])]
            for row in page
            if row["top"] + row["height"] <= 6 + 1e-9 and "moved" not in row["reason"]
        ]
        assert worth_by_hand(shown, 0.6) == pytest.approx(best_by_enumeration(options, 6, 0.6))


def test_it_beats_filling_in_order_of_density():
    assert densest([Option(0.62, 2), Option(0.9, 3), Option(0.9, 3)], room=6, discount=1) == [1, 2]


def test_heights_that_do_not_add_up_exactly_still_fit():
    assert densest([Option(1, 0.1)] * 3, room=0.3, discount=1) == [0, 1, 2]


def test_a_search_that_is_cut_short_still_fills_the_screen():
    heights = np.random.default_rng(0).uniform(0.5, 1.5, 1_000)
    chosen = densest([Option(height + 0.01, height) for height in heights], room=30, discount=1)
    assert 29.4 < heights[chosen].sum() <= 30 + 1e-9
