"""Settings of trend detection."""

from typing import Literal

from pydantic import Field

from searchsignals.settings.section import Section


class TrendSettings(Section):
    """Settings of trend detection."""

    scorer: Literal["baseline", "ar", "hourly_ar", "boosted"] = Field(
        "boosted",
        description="What ranks the list. Until it has a model, the best scorer that has one serves",
    )
    min_share: float = Field(
        2e-4,
        ge=1e-6,
        le=1,
        description="The share of an average hour's searches that a query needs in an hour to be considered. "
        "It bounds the work for a day, whatever the traffic",
    )
    training_days: int = Field(
        7, ge=1, le=90, description="Days before a midnight that its forecasters learn from"
    )
    event_searches: int | None = Field(
        None,
        ge=1,
        description="Searches in its peak hour that make a burst an event for the backtest. Unset, it is 100 "
        "up to 130 searches a minute and then grows with the traffic, as the smoothing does",
    )
    known_events: str | None = Field(
        None,
        description="A CSV file of `query`, `start` and `end` to backtest on, in place of hindsight events",
    )
    plotted_events: int = Field(
        12, ge=0, le=150, description="How many events the backtest draws, the largest first"
    )
