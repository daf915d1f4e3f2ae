"""Users' text: one spelling for a query, and text that stays text wherever it is shown."""

import re
import unicodedata


def printable(text: str) -> str:
    """Control characters spelled out, so that they cannot steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def spreadsheet_safe(text: str) -> str:
    """With an apostrophe before a start that a spreadsheet would run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def normalise_query(text: str) -> str:
    """Unicode NFKC, lower case and single spaces. Punctuation stays."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())
