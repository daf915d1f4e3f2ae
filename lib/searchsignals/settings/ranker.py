"""Settings of the ranker."""

from searchsignals.settings.section import Section


class RankerSettings(Section):
    """Settings of the ranker."""
