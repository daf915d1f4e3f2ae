"""Pages side by side as HTML, drawn to height. The result holds no script, and all text is escaped."""

import math
from collections.abc import Iterable, Mapping
from html import escape
from itertools import groupby
from typing import Any

from searchsignals.page.model import PageModel
from searchsignals.page.request import Request, read_request

_SCREENS = 3
_SCREEN_PIXELS = 276
_STYLE = """
.pages{font:13px/1.3 system-ui,sans-serif;color:#1c2430;background:#fff;padding:4px 12px}
.pages h2{font-size:16px;margin:22px 0 6px;overflow-wrap:anywhere}
.pages h3{font-size:13px;margin:0 0 6px}
.pages .pair{display:flex;gap:20px;max-width:1060px}
.pages .side{flex:1;min-width:0}
.pages .sheet{position:relative;overflow:hidden}
.pages .block{position:absolute;left:0;right:72px;display:flex;gap:3px;padding:2px 0;box-sizing:border-box}
.pages .card{flex:1;min-width:0;overflow:hidden;padding:3px 8px;border-radius:5px;background:#e7edf6}
.pages .card div{white-space:nowrap;overflow:hidden;text-overflow:ellipsis}
.pages .card div+div{color:#4a5568;font-size:12px}
.pages .media{background:#cddcf3}.pages .account{background:#fbe3bd}.pages .other{background:#d3eedb}
.pages .fold{position:absolute;left:0;right:0;box-sizing:border-box;border-bottom:2px dashed #b3362b;
pointer-events:none;text-align:right;color:#b3362b;padding-top:4px}
"""


def newest_first(model: PageModel) -> PageModel:
    """The page before relevance: the accounts gallery, and then everything else by age."""
    return model.with_settings(lead_posts=0, distinct_media_screens=0, use_intent=False)


def screen_densities(page: Iterable[Mapping[str, Any]], screen_height: float, screens: int) -> list[float]:
    """The sum of scores on each screen. A result that a fold cuts counts on each side for its part."""
    densities = [0.0] * screens
    for row in page:
        for screen in range(screens):
            shown = min(row["top"] + row["height"], (screen + 1) * screen_height) - max(
                row["top"], screen * screen_height
            )
            densities[screen] += row["score"] * max(shown, 0) / row["height"]
    return densities


def side_by_side(model: PageModel, requests: Iterable[Mapping[str, Any]]) -> str:
    """Each request's first screens, newest first and composed. A bad request raises UserError."""
    sections = []
    for request in requests:
        checked = read_request(request, model.timezone)
        screen_height = checked.screen_height or model.settings.screen_height
        sides = (
            _side(title, arm.compose(request)["page"], checked, screen_height)
            for title, arm in (("Newest first", newest_first(model)), ("Composed", model))
        )
        sections.append(f'<h2>{escape(checked.query)}</h2><div class="pair">{"".join(sides)}</div>')
    return (
        f'<!doctype html><meta charset="utf-8"><title>Pages side by side</title><style>{_STYLE}</style>'
        '<div class="pages"><p>Results are drawn to height, with their scores. Dashes end a screen, '
        f"whose density is the sum of the scores on it.</p>{''.join(sections)}</div>"
    )


def _side(title: str, page: list[dict[str, Any]], request: Request, screen_height: float) -> str:
    candidates = {candidate["id"]: candidate for candidate in request.candidates}
    unit = _SCREEN_PIXELS / screen_height
    bottom = page[-1]["top"] + page[-1]["height"] if page else 0
    screens = min(_SCREENS, math.ceil(bottom / screen_height))
    parts = []
    for (top, height), rows in groupby(page, key=lambda row: (row["top"], row["height"])):
        if top < screens * screen_height:
            cards = "".join(_card(row, candidates[row["id"]], request.timestamp) for row in rows)
            style = f"top:{top * unit:.1f}px;height:{height * unit:.1f}px"
            parts.append(f'<div class="block" style="{style}">{cards}</div>')
    parts += [
        f'<div class="fold" style="top:{screen * _SCREEN_PIXELS}px;height:{_SCREEN_PIXELS}px">'
        f"density<br><b>{density:.2f}</b></div>"
        for screen, density in enumerate(screen_densities(page, screen_height, screens))
    ]
    sheet = f'<div class="sheet" style="height:{screens * _SCREEN_PIXELS}px">{"".join(parts)}</div>'
    return f'<div class="side"><h3>{title}</h3>{sheet}</div>'


def _card(row: Mapping[str, Any], candidate: Mapping[str, Any], now: float) -> str:
    media, author, created_at = (candidate.get(name) for name in ("media", "author", "created_at"))
    look = {"post": "media" if media else "post", "account": "account"}.get(row["kind"], "other")
    facts = [media or row["kind"], row["id"]]
    facts += [f"by {author}"] if author and row["kind"] != "account" else []
    facts += [f"{(now - created_at) / 3600:.1f} h old"] if created_at is not None else []
    text, reason = escape(" · ".join(facts)), escape(row["reason"])
    return (
        f'<div class="card {look}" title="{text}&#10;{reason}">'
        f"<div><b>{row['score']:.2f}</b> {text}</div><div>{reason}</div></div>"
    )
