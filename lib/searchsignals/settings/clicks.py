"""Settings of the click models."""

from searchsignals.settings.section import Section


class ClickSettings(Section):
    """Settings of the click models."""
