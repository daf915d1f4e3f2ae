import pytest

from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings
from tests.ranking.planted import FEATURES, shown_once


@pytest.fixture(scope="session")
def trained():
    """Rankers from position-based users, on logs in which no result is shown twice."""
    return train(shown_once(), FEATURES, RankerSettings())
