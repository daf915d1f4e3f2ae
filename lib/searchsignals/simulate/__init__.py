"""Users and logs with known truth."""

from searchsignals.simulate.logs import Written, write_logs
from searchsignals.simulate.pages import Pages, sample_pages
from searchsignals.simulate.users import CONTINUATION, POSITION_DECAY, browse, examination
from searchsignals.simulate.world import FEATURES, KINDS, MEDIA

__all__ = [
    "CONTINUATION",
    "FEATURES",
    "KINDS",
    "MEDIA",
    "POSITION_DECAY",
    "Pages",
    "Written",
    "browse",
    "examination",
    "sample_pages",
    "write_logs",
]
