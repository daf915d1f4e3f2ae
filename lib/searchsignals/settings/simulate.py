"""Settings of the simulator."""

from searchsignals.settings.section import Section


class SimulateSettings(Section):
    """Settings of the simulator."""
