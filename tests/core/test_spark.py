from searchsignals.spark import SHORT_RUN_BYTES, is_short_run


def test_only_small_local_inputs_make_a_short_run(tmp_path):
    (tmp_path / "day").mkdir()
    with (tmp_path / "day/log.gz").open("wb") as log:
        log.truncate(SHORT_RUN_BYTES // 2)
    assert is_short_run([str(tmp_path), str(tmp_path / "absent")])
    assert not is_short_run([str(tmp_path), str(tmp_path / "day/log.gz")])
    assert not is_short_run([str(tmp_path), "hdfs://cluster/warehouse"])
    assert not is_short_run([])


def test_plain_text_weighs_less_than_packed_files(tmp_path):
    for name in ("log", "log.gz"):
        with (tmp_path / name).open("wb") as log:
            log.truncate(2 * SHORT_RUN_BYTES)
    assert is_short_run([str(tmp_path / "log")]) and not is_short_run([str(tmp_path / "log.gz")])
