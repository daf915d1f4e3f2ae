import pytest
from threadpoolctl import threadpool_limits

from searchsignals.simulate.traffic import Mix
from searchsignals.trends.training import fit, lesson
from tests.trends.logs import RULES, at, counts_of, simulated

CROWDED = Mix(vocabulary=300, bursts_per_day=60, burst_share=0.8, size_spread=1.1, new_query_share=0.9)


@pytest.fixture(scope="session")
def crowded():
    """Three days of a site where bursts compete for the list."""
    return counts_of(simulated(3, 100, seed=77, mix=CROWDED)[0])


@pytest.fixture(scope="session")
def forecasters(crowded):
    with threadpool_limits(1):
        return fit([lesson(crowded, at(day), RULES) for day in (1, 2)])


@pytest.fixture(params=["baseline", "ar", "hourly_ar", "boosted"])
def scorer(request):
    return request.param
