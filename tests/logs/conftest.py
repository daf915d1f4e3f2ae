import pytest

from tests.logs.helpers import Site


@pytest.fixture
def site(spark, tmp_path):
    return Site(spark, tmp_path)
