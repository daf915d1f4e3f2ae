"""Settings of the page."""

from searchsignals.settings.section import Section


class PageSettings(Section):
    """Settings of the page."""


class ExperimentSettings(Section):
    """Settings of the page."""
