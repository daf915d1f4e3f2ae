"""Settings of the log jobs."""

from searchsignals.settings.section import Section


class IngestSettings(Section):
    """Settings of the log jobs."""


class SessionSettings(Section):
    """Settings of the log jobs."""


class LogFormat(Section):
    """Settings of the log jobs."""
