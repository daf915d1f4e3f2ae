from html.parser import HTMLParser

import pytest

from searchsignals.page import PageModel
from searchsignals.page.view import screen_densities, side_by_side


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text.append(data)


def test_markup_shows_as_text():
    markup = '"><img src=x onerror=alert(1)>'
    fields = dict.fromkeys(("id", "author", "kind", "media"), markup)
    parsed = Parsed(
        side_by_side(PageModel(), [{"query": "<script>a</script>", "candidates": [{**fields, "score": 1}]}])
    )
    assert not parsed.tags & {"script", "img"}
    assert parsed.attributes == {"charset", "class", "style", "title"}
    assert "<script>a</script>" in parsed.text
    assert any(markup in text for text in parsed.text)


def test_the_posts_figure_has_densities_of_07_and_09():
    video = {"id": "video", "score": 0.7, "height": 3, "created_at": 100}
    posts = [{"id": name, "score": 0.3, "created_at": 50} for name in "abc"]
    request = {"timestamp": 200, "screen_height": 3, "candidates": [video, *posts]}
    text = Parsed(side_by_side(PageModel(), [request])).text
    assert [text[place + 1] for place, each in enumerate(text) if each == "density"] == [
        "0.70",
        "0.90",
        "0.90",
        "0.70",
    ]


def test_a_fold_shares_a_result_between_screens():
    page = [{"top": 0, "height": 1, "score": 0.1}, {"top": 1, "height": 4, "score": 0.8}]
    assert screen_densities(page, screen_height=2, screens=3) == pytest.approx([0.3, 0.4, 0.2])
