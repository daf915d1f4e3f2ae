"""The order of blocks down the page: a lead by relevance, and the rest newest first."""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from searchsignals.page.blocks import Block
from searchsignals.page.density import TOLERANCE, Option, densest
from searchsignals.settings.page import PageSettings


@dataclass
class Layout:
    """The page so far: its blocks, each with its reason, and what they already show."""

    settings: PageSettings
    screen_height: float
    placed: list[tuple[Block, str]] = field(default_factory=list)
    height: float = 0.0
    repeats: Counter[Hashable] = field(default_factory=Counter)
    media: set[str] = field(default_factory=set)

    def add(self, block: Block, reason: str) -> None:
        self.placed.append((block, reason))
        self.height += block.height
        if block.media_id:
            self.media.add(block.media_id)

    def worth(self, block: Block) -> float:
        """What the block would add here, after the discount for repeats."""
        worth = block.worth
        for repeat in block.repeats:
            if repeat in self.repeats:
                worth *= self.settings.repeat_discount ** self.repeats[repeat]
        return worth

    def priority(self, block: Block) -> float:
        """Worth for its height, so that a reader who stops anywhere has seen as much as possible."""
        return self.worth(block) / (min(block.height, self.screen_height) if self.settings.density else 1)

    def without(self, blocks: list[Block]) -> list[Block]:
        """Those of `blocks` that are not yet placed."""
        placed = {block for block, _ in self.placed}
        return [block for block in blocks if block not in placed]


def place_lead(layout: Layout, blocks: list[Block], notes: dict[str, str]) -> None:
    """Place `lead_posts` posts by relevance, with as many of other kinds as earn a place among them.

    `notes` gives the reason for a kind of block, where it is not plain relevance.
    """
    settings = layout.settings
    pool = [block for block in blocks if _may_lead(block, settings.lead_sources)]
    option_of = _options(pool, layout.screen_height)
    posts = others = 0
    while posts < settings.lead_posts:
        pool = [
            block
            for block in layout.without(pool)
            if block.media_id not in layout.media and (block.kind == "post" or others < settings.lead_posts)
        ]
        if not pool:
            break
        screen = (
            _next_screen(layout, pool, option_of) if settings.density else [max(pool, key=layout.priority)]
        )
        while screen and posts < settings.lead_posts:
            block = max(screen, key=layout.priority)
            screen.remove(block)
            repeated = "".join(
                f", discounted for a repeated {name}"
                for name, value in block.repeats
                if layout.repeats[name, value]
            )
            layout.add(
                block, notes.get(block.kind, "relevance") + (repeated if settings.repeat_discount < 1 else "")
            )
            layout.repeats.update(block.repeats)
            posts += block.kind == "post"
            others += block.kind != "post"


def _may_lead(block: Block, sources: tuple[str, ...]) -> bool:
    return (
        block.kind != "post"
        or not sources
        or any(source in sources for source in block.members[0]["sources"])
    )


def _options(blocks: list[Block], screen_height: float) -> dict[Block, Option]:
    """Blocks as the knapsack takes them. One that is taller than a screen counts as a screen.

    An author or medium that occurs only once is dropped. More options are then alike, which is quicker.
    """
    counts = Counter([key for block in blocks for key in (block.media_id, *block.repeats)])
    return {
        block: Option(
            block.worth,
            min(block.height, screen_height),
            tuple([repeat for repeat in block.repeats if counts[repeat] > 1]),
            block.media_id if counts[block.media_id] > 1 else None,
        )
        for block in blocks
    }


def _next_screen(layout: Layout, pool: list[Block], option_of: dict[Block, Option]) -> list[Block]:
    """The best blocks for the room down to the next fold at which any fits."""
    options = [option_of[block] for block in pool]
    for block, option in zip(pool, options, strict=True):
        if option.repeats:
            option.worth = layout.worth(block)
    room = layout.screen_height - layout.height % layout.screen_height
    if all(option.height > room + TOLERANCE for option in options):
        room += layout.screen_height
    return [pool[number] for number in densest(options, room, layout.settings.repeat_discount)]


def gather_posts(layout: Layout) -> None:
    """Close the lead's posts up into one gallery. Whatever stood between them drops below it."""
    kinds = [block.kind for block, _ in layout.placed]
    first = kinds.index("post") if "post" in kinds else 0
    layout.placed[first:] = sorted(layout.placed[first:], key=lambda pair: pair[0].kind != "post")


def place_newest_first(layout: Layout, blocks: list[Block]) -> None:
    """Place blocks by age, undated ones last. A copy of media that shows above waits until past the top."""
    top_height = layout.settings.distinct_media_screens * layout.screen_height
    waiting: list[Block] = []

    def release() -> None:
        for copy in waiting:
            layout.add(copy, "moved down: its media shows above")
        waiting.clear()

    for block in sorted(blocks, key=_age):
        if layout.height >= top_height:
            release()
        elif block.media_id in layout.media:
            waiting.append(block)
            continue
        layout.add(block, "newest first" if _age(block) < math.inf else "undated, by score")
    release()


def _age(block: Block) -> float:
    created_at = block.members[0].get("created_at")
    return math.inf if created_at is None else -created_at
