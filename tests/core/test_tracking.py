import shutil

import pytest

from searchsignals.errors import UserError
from searchsignals.tracking.runs import Tracking

pytestmark = pytest.mark.slow


def test_a_path_that_would_put_the_database_elsewhere_is_refused(tmp_path):
    with pytest.raises(UserError, match="rename it"):
        Tracking(tmp_path / "which?")


def test_a_copied_warehouse_keeps_its_artifacts_to_itself(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "50% [of] it#"
    with Tracking(original).create("first", {}) as first:
        first.text("one", "first.txt")
    shutil.copytree(original, copy)
    shutil.rmtree(original)
    with Tracking(copy).create("second", {}) as second:
        second.text("two", "second.txt")
    assert list(tmp_path.iterdir()) == [copy]
    assert [file.path for file in second.client.list_artifacts(first.run_id)] == ["first.txt"]
    assert sorted(path.name for path in copy.rglob("*.txt")) == ["first.txt", "second.txt"]
