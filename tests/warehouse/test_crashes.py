import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from searchsignals.warehouse import Warehouse
from tests.warehouse.killer import first_commit, second_commit
from tests.warehouse.readings import DERIVED, SOURCE, held, rows

OLD = [(1, 1), (2, 2)], [(1, 1), (25, 2)], {}
NEW = [(1.5, 5)], [(2, 3), (49, 4)], {"read": 2}


def contents(warehouse):
    return held(warehouse, SOURCE), held(warehouse, DERIVED), warehouse.state(SOURCE)


@pytest.mark.slow
def test_sigkill_at_every_step_of_a_commit_leaves_all_of_it_or_none(tmp_path, pytestconfig):
    first_commit(Warehouse(tmp_path / "old"))
    subprocess.run(
        [sys.executable, "-m", "tests.warehouse.killer", tmp_path], cwd=pytestconfig.rootpath, check=True
    )
    found = []
    for step in range(len(list(tmp_path.glob("killed-*")))):
        warehouse = Warehouse(folder := tmp_path / f"killed-{step}")
        found.append(contents(warehouse))
        second_commit(warehouse)
        assert contents(warehouse) == NEW
        assert len(list(folder.rglob("*.parquet"))) == 3
    assert found == [OLD] * found.count(OLD) + [NEW] * found.count(NEW)
    assert min(found.count(OLD), found.count(NEW)) >= 5


def test_writers_take_turns_and_a_reader_never_sees_half_a_commit(tmp_path):
    def add_one(_):
        warehouse = Warehouse(tmp_path)
        with warehouse.writer("job"), warehouse.commit() as commit:
            total = max((value for _, value in held(warehouse, SOURCE)), default=0) + 1
            commit.replace(SOURCE, rows({1: total, 30: total, 60: total}))

    seen = set()
    with ThreadPoolExecutor(3) as pool:
        writes = [pool.submit(add_one, n) for n in range(12)]
        while not all(write.done() for write in writes):
            seen.add(tuple(value for _, value in held(Warehouse(tmp_path), SOURCE)))
    assert seen <= {(), *((n, n, n) for n in range(1, 13))}
    assert held(Warehouse(tmp_path), SOURCE) == [(1, 12), (30, 12), (60, 12)]
