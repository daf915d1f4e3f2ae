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
    spans = intersect(subtract([window], covered), [held])
    if built.get("recipe") != recipe:
        touched = list(reach)
    if built and built["seen"] < source_header.get("created", 0):
        # The source was deleted and made anew, so rows may rest on data that is no longer anywhere.
        touched.append(Window.parse(*built["held"]))
    done = {
        "covered": [[iso(span.low), iso(span.high)] for span in merge([*covered, window])],
        "held": [iso(held.low), iso(held.high)],
        "seen": source_header["version"],
        "recipe": recipe,
    }
    return Backlog(merge([*spans, *intersect(touched, covered)]), done)
