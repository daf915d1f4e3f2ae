"""What a run of ingest or of the session build found, as sentences and as metrics.

All of it goes to MLflow, so of the logs it quotes only the names of actions.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from searchsignals.tables.logs import EVENTS
from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.layout import span_of
from searchsignals.window import HOUR, Window, merge, subtract

_LISTED = 12
POSITIONS = 10
BUSIEST_USERS = 10
JOINED, NO_SEARCH, OUT_OF_TIME, NOT_SHOWN = OUTCOMES = (
    "joined",
    "unknown search",
    "too long before or after the search",
    "result not shown",
)


def find_gaps(warehouse: Warehouse, spans: list[Window]) -> list[Window]:
    """The runs of whole hours with no event that lie between two events and touch the spans."""
    held = merge(map(span_of, warehouse.header(EVENTS)["changed"]))
    if not held or not spans:
        return []
    near = Window(min(span.low for span in spans) - HOUR, max(span.high for span in spans))
    return [gap for gap in subtract([Window(held[0].start, held[-1].end)], held) if gap.overlaps(near)]


@dataclass
class IngestAudit:
    """Every line read is kept, a duplicate, ignored or rejected."""

    files: int
    passed_over: int
    replayed: int
    waiting: int
    kept: int
    ignored: Counter[str]
    rejected: Counter[str]
    duplicates: int = 0
    gaps: list[Window] = field(default_factory=list)

    @property
    def lines(self) -> int:
        return self.kept + self.duplicates + self.ignored.total() + self.rejected.total()

    def sentences(self) -> list[str]:
        """The first is the headline."""
        notes = {
            "half-written last lines, left for the next run": self.waiting,
            "rewritten, moved or copied files, read again without doubling": self.replayed,
            "files passed over as no logs": self.passed_over,
        }
        return [
            f"{self.lines:,} lines read from {self.files:,} file{'s' * (self.files != 1)} = "
            f"{self.kept:,} kept + {self.duplicates:,} duplicates + {self.ignored.total():,} ignored + "
            f"{self.rejected.total():,} rejected",
            *(f"  rejected, {reason}: {count:,}" for reason, count in self.rejected.most_common()),
            *(f"  ignored, {reason}: {count:,}" for reason, count in self.ignored.most_common(_LISTED)),
            *(f"  {note}: {count:,}" for note, count in notes.items() if count),
            _gap_sentence(self.gaps),
        ]

    def metrics(self) -> dict[str, float]:
        return {
            "lines.read": self.lines,
            "lines.kept": self.kept,
            "lines.duplicates": self.duplicates,
            "lines.ignored": self.ignored.total(),
            "lines.rejected": self.rejected.total(),
            "lines.waiting": self.waiting,
            "files.read": self.files,
            "files.replayed": self.replayed,
            "files.passed_over": self.passed_over,
            **_named("ignored", dict(self.ignored.most_common(_LISTED))),
            **_named("rejected", self.rejected),
            **_gap_metrics(self.gaps),
        }


@dataclass
class SessionAudit:
    """Sums over the days built. `busiest` holds the searches of the users with the most."""

    counts: Counter[str] = field(default_factory=Counter)
    interactions: Counter[str] = field(default_factory=Counter)
    shown: np.ndarray = field(default_factory=lambda: np.zeros(POSITIONS, np.int64))
    clicks: np.ndarray = field(default_factory=lambda: np.zeros(POSITIONS, np.int64))
    busiest: list[int] = field(default_factory=list)
    gaps: list[Window] = field(default_factory=list)

    def add(self, other: "SessionAudit") -> None:
        self.counts += other.counts
        self.interactions += other.interactions
        self.shown += other.shown
        self.clicks += other.clicks
        self.busiest = sorted([*self.busiest, *other.busiest], reverse=True)[:BUSIEST_USERS]

    @property
    def click_rates(self) -> np.ndarray:
        return self.clicks[self.shown > 0] / self.shown[self.shown > 0]

    def shares(self) -> dict[str, float]:
        """Only those that the logs define."""
        shares = {}
        if total := self.interactions.total():
            shares["interactions.joined_share"] = self.interactions[JOINED] / total
        if self.busiest:
            shares["users.busiest_share"] = self.busiest[0] / self.counts["user_searches"]
            shares["users.ten_busiest_share"] = sum(self.busiest) / self.counts["user_searches"]
        return shares

    def sentences(self) -> list[str]:
        """The first is the headline."""
        counts, shares = self.counts, self.shares()
        said = [
            f"{counts['pages']:,} searches with results, {counts['clicks']:,} clicks, "
            f"{counts['engagements']:,} engagements"
        ]
        if self.interactions:
            share, total = shares["interactions.joined_share"], self.interactions.total()
            said.append(f"  {share:.1%} of {total:,} interactions found their search and result")
            said += [
                f"  not joined, {why}: {self.interactions[why]:,}"
                for why in OUTCOMES[1:]
                if self.interactions[why]
            ]
        if counts["lone_pages"]:
            said.append(f"  further pages with no first page, left out: {counts['lone_pages']:,}")
        if counts["pages"]:
            said.append(f"  click rate by position: {' '.join(f'{rate:.3f}' for rate in self.click_rates)}")
        if self.busiest:
            said.append(
                f"  of {counts['users']:,} users, the busiest made {shares['users.busiest_share']:.1%} "
                f"of the searches, and the ten busiest {shares['users.ten_busiest_share']:.1%}"
            )
            said.append(
                f"  bots, marked for models to leave out: {counts['bots']:,} users, "
                f"{counts['bot_pages']:,} searches with results"
            )
        return [*said, _gap_sentence(self.gaps)]

    def metrics(self) -> dict[str, float]:
        names = ("pages", "clicks", "engagements", "lone_pages", "users", "bots", "bot_pages")
        return {
            **{f"sessions.{name}": self.counts[name] for name in names},
            **_named("interactions", {outcome: self.interactions[outcome] for outcome in OUTCOMES}),
            **self.shares(),
            **_gap_metrics(self.gaps),
        }


def _named(prefix: str, counts: dict[str, int]) -> dict[str, float]:
    return {f"{prefix}.{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')}": n for name, n in counts.items()}


def _hours(gaps: list[Window]) -> list[int]:
    return [(gap.high - gap.low) // HOUR for gap in gaps]


def _gap_sentence(gaps: list[Window]) -> str:
    if not gaps:
        return "  gaps in time: none of a whole hour"
    hours = _hours(gaps)
    longest = gaps[hours.index(max(hours))]
    return f"  gaps in time: {len(gaps):,}, of {sum(hours):,} h in all; the longest is {longest}"


def _gap_metrics(gaps: list[Window]) -> dict[str, float]:
    return {
        "gaps.count": len(gaps),
        "gaps.hours": sum(_hours(gaps)),
        "gaps.longest_hours": max(_hours(gaps), default=0),
    }
