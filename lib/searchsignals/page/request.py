"""A request for a page, checked once so that the steps can trust it."""

import json
import time
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired, Required

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from searchsignals.errors import UserError
from searchsignals.ranking.features import epoch_seconds
from searchsignals.text import normalise_query

MAX_CANDIDATES = 5_000

Candidate = dict[str, Any]
_Height = Annotated[float, Field(ge=1e-3, le=1e6)]


@with_config(ConfigDict(extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False))
class _Candidate(TypedDict, total=False):
    id: Required[Annotated[str, Field(min_length=1)]]
    kind: str | None
    author: str | None
    media: str | None
    media_id: str | None
    source: str | None
    height: _Height | None
    score: float | None


@with_config(ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False))
class _Request(TypedDict):
    query: NotRequired[str | None]
    timestamp: NotRequired[Any]
    screen_height: NotRequired[_Height | None]
    candidates: Annotated[list[_Candidate], Field(max_length=MAX_CANDIDATES, fail_fast=True)]


_CHECKER = TypeAdapter(_Request)


@dataclass(frozen=True)
class Request:
    """`query` is normalised. `timestamp` and each candidate's `created_at` are epoch seconds."""

    query: str
    timestamp: float
    screen_height: float | None
    candidates: list[Candidate]


def read_request(request: object, timezone: str = "UTC") -> Request:
    """Check a request, given as a mapping or as JSON text. The caller's objects are left as they are."""
    if isinstance(request, str | bytes):
        try:
            request = json.loads(request)
        except (ValueError, RecursionError) as error:
            raise UserError(f"the request is not JSON ({error}); send one JSON object a line") from None
    try:
        checked: Any = _CHECKER.validate_python(request)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        raise UserError(f"request{place}: {first['msg']}") from None

    for candidate in checked["candidates"]:
        if candidate.get("created_at") is not None:
            candidate["created_at"] = epoch_seconds(candidate["created_at"], timezone)
    timestamp = checked.get("timestamp")
    return Request(
        query=normalise_query(checked.get("query") or ""),
        timestamp=time.time() if timestamp is None else epoch_seconds(timestamp, timezone),
        screen_height=checked.get("screen_height"),
        candidates=checked["candidates"],
    )
