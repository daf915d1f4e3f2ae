"""Which times of a derived table need building."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from searchsignals.warehouse.layout import span_of
from searchsignals.window import Window, intersect, iso, merge, subtract


@dataclass(frozen=True)
class Backlog:
    """The spans to build. Give it to `Commit.replace`, which also records that they are done."""

    spans: list[Window]
    built: dict[str, Any]

    @property
    def covered(self) -> list[Window]:
        """All the times that the table answers for, once these spans are built."""
        return [Window.parse(*span) for span in self.built.get("covered", [])]

    def __bool__(self) -> bool:
        return bool(self.spans)


def find_backlog(
    built: dict[str, Any],
    source_header: dict[str, Any],
    window: Window,
    before: timedelta,
    after: timedelta,
    recipe: str,
    unit: timedelta,
) -> Backlog:
    """The part of the window never built, and whatever was built from data that has changed since."""
    reach: dict[Window, int] = {}
    for name, version in source_header["changed"].items():
        span = span_of(name).widen(before, after).align(unit)
        reach[span] = max(version, reach.get(span, 0))
    if not reach:
        return Backlog([], built)
    held = Window(min(span.low for span in reach), max(span.high for span in reach))
    window = Window(window.low, window.end or held.end)
    covered = Backlog([], built).covered
    touched = [span for span, version in reach.items() if version > built.get("seen", 0)]
    if built.get("recipe") != recipe:
        touched = list(reach)
    spans = [*intersect(subtract([window], covered), [held]), *intersect(touched, covered)]
    now_covered = [[iso(span.low), iso(span.high)] for span in merge([*covered, window])]
    return Backlog(merge(spans), {"covered": now_covered, "seen": source_header["version"], "recipe": recipe})
