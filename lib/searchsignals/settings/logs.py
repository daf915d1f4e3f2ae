"""Settings of the log jobs, and the form of a log format."""

import codecs
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from searchsignals.settings.section import Section

EventField = Literal[
    "event_id",
    "timestamp",
    "action",
    "search_id",
    "user_id",
    "query",
    "offset",
    "count",
    "bucket",
    "results",
    "result_id",
    "position",
]


class IngestSettings(Section):
    """How log lines become events."""

    clicks: tuple[str, ...] = Field(("click",), description="Actions that are clicks")
    engagements: tuple[str, ...] = Field(
        ("like", "retweet", "reply", "add_to_cart", "purchase"),
        description="Actions that are engagements. An engagement counts as a click too",
    )
    undo: dict[str, str] = Field(
        {"unlike": "like", "unretweet": "retweet"},
        description="Actions that take an engagement back, each with the engagement that it undoes",
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read a date such as 01/02/2026 in delimited text. Unset, it is an error"
    )
    encoding: str = Field("utf-8", description="The encoding of text logs, such as `cp1252` or `utf-16`")
    max_reject_share: float = Field(
        0.2,
        ge=0,
        le=1,
        description="A run fails and commits nothing if it rejects more than this share of 100 or more "
        "lines, not counting ignored ones",
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError("use the name of a text encoding, such as utf-8, cp1252 or utf-16") from None
        return codecs.lookup(name).name

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        actions = ["search", "impression", *self.clicks, *self.engagements, *self.undo]
        if twice := [action for action in actions if actions.count(action) > 1]:
            raise ValueError(f"the action {twice[0]!r} has two meanings; name it once")
        return self


class SessionSettings(Section):
    """Who counts as a bot. All its searches of that UTC day are marked `is_bot`, and left out of models."""

    max_searches_per_half_hour: int = Field(
        200, ge=1, description="The most searches that a person makes in a half hour of the clock"
    )
    max_searches_per_day: int = Field(
        1000, ge=1, description="The most searches that a person makes in a UTC day"
    )


class LogFormat(Section):
    """A mapping from the records of a log onto events, chosen with `--format NAME`."""

    source: Literal["json", "delimited", "parquet"] = Field(
        "json", description="What the files hold: JSON lines, delimited text with a header, or Parquet"
    )
    columns: str = Field(
        description="The fields of a record that the expressions use, with their types, as in `id string, "
        "items array<struct<id:string>>`. Delimited columns are strings, named in lower case with underscores"
    )
    where: str = Field("true", description="A Spark SQL condition. Records that do not meet it are ignored")
    fields: dict[EventField, str] = Field(description="A Spark SQL expression for each field of the event")

    @field_validator("fields")
    @classmethod
    def _has_time_and_action(cls, fields: dict[EventField, str]) -> dict[EventField, str]:
        if missing := {"timestamp", "action"} - fields.keys():
            raise ValueError(f"add an expression for {' and '.join(sorted(missing))}")
        return fields
