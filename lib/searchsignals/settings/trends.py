"""Settings of trend detection."""

from searchsignals.settings.section import Section


class TrendSettings(Section):
    """Settings of trend detection."""
