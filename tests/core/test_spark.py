from searchsignals.spark import SHORT_RUN_BYTES, is_short_run


def test_only_small_local_inputs_make_a_short_run(tmp_path):
    (tmp_path / "day").mkdir()
    with (tmp_path / "day/log").open("wb") as log:
        log.truncate(SHORT_RUN_BYTES // 2)
    assert is_short_run([str(tmp_path), str(tmp_path / "absent")])
    assert not is_short_run([str(tmp_path), str(tmp_path / "day/log")])
    assert not is_short_run([str(tmp_path), "hdfs://cluster/warehouse"])
    assert not is_short_run([])
