import re

import pytest

from devtools.reference import ROOT, generated
from searchsignals.errors import UserError
from searchsignals.settings import Settings
from searchsignals.settings.loading import fields, load_settings
from searchsignals.tracking.location import without_secrets
from searchsignals.tracking.provenance import parameters
from searchsignals.window import ALL


def test_options_beat_assignments_which_beat_the_file(tmp_path):
    conf = tmp_path / "settings.toml"
    conf.write_text('\ufeffmin_users = 7\r\nformat = "ubi"\r\nlogs = "raw"\r\ntimezone = "Asia/Tokyo"\r\n')
    settings = load_settings(conf, ["min_users=9", "format=querylog"], {"format": "metarank", "logs": None})
    assert (settings.timezone, settings.min_users, settings.format) == ("Asia/Tokyo", 9, "metarank")
    assert settings.logs == str(tmp_path / "raw")


def test_spark_properties_keep_their_dots(tmp_path):
    conf = tmp_path / "settings.toml"
    conf.write_text("[spark.conf]\nspark.executor.cores = 2\n")
    settings = load_settings(conf, ["spark.conf.spark.sql.ansi.enabled=false"])
    assert settings.spark.conf == {"spark.executor.cores": "2", "spark.sql.ansi.enabled": "false"}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("trends.scorrer=ar", "unknown setting trends.scorrer; did you mean trends.scorer?"),
        ("trend.scorer=ar", "unknown setting trend.scorer; did you mean trends.scorer?"),
        ("weighting=none", "did you mean ranker.weighting?"),
        ("ranker.model=forest", "'trees' or 'linear'"),
        ("timezone=Mars/Olympus", "IANA"),
        ("min_users", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_says_what_to_write(assignment, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_settings(assignments=[assignment])


def test_the_shipped_file_states_the_defaults(tmp_path):
    uncommented = re.sub(r"(?m)^# (\w+ = (?!\.\.\.))", r"\1", (ROOT / "conf/default.toml").read_text())
    (tmp_path / "all.toml").write_text(uncommented)
    assert "\nmin_users = 5" in uncommented
    assert load_settings(tmp_path / "all.toml", values={"warehouse": "warehouse"}) == Settings()


def test_every_setting_is_described_and_the_reference_is_current():
    assert [key for key, field in fields() if not field.description] == []
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], (
        "make reference"
    )


def test_no_secret_becomes_a_parameter():
    settings = load_settings(assignments=["spark.conf.spark.hadoop.fs.s3a.access.key=hunter2"])
    assert "hunter2" not in str(parameters(settings, ALL))
    assert without_secrets("s3a://me:hun/ter@2@bucket/logs?token=hunter2") == "s3a://bucket/logs"
    assert without_secrets("at https://hunter2@tracking/ now") == "at https://tracking/ now"
