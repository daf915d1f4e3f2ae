"""The installed product, the manual's examples and the notebooks."""

import json
import re
import sys

import duckdb
import pytest

from devtools.reference import ROOT
from searchsignals.graph import PIPELINE
from searchsignals.tracking.runs import Tracking

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These install, or serve until they are stopped.
NOT_RUN = re.compile(
    r"(make|pip|git|cd|source|python -m benchmarks|searchsignals (ui|watch|demo)|mlflow|curl|airflow)\b"
)


def examples(page):
    blocks = re.findall(r"(?ms)^( *)```(sh|python|sql)\n(.*?)^ *```", page.read_text())
    return [(language, re.sub(rf"(?m)^{indent}", "", code)) for indent, language, code in blocks]


def test_the_wheel_holds_one_package_and_is_the_one_that_ran(newcomer):
    assert {path.name.partition("-")[0] for path in newcomer.site.iterdir()} == {"searchsignals", "bin"}
    script = "import searchsignals.jobs as jobs; print(jobs.__file__)"
    assert newcomer.run(sys.executable, "-c", script).startswith(str(newcomer.site))


def test_the_demo_sums_up_and_says_where_to_look(newcomer):
    summary = newcomer.demo.partition("\nSummary\n")[2]
    for phrase in ("trended", "earlier than", "log-likelihood", "unweighted", "searchsignals ui"):
        assert phrase in summary


def test_the_demo_counts_what_was_simulated(newcomer):
    truth = json.loads((newcomer.folder / "demo/truth/summary.json").read_text())
    counts = f"select sum(searches) from '{newcomer.folder}/demo/warehouse/query_counts/**/*.parquet'"
    assert duckdb.sql(counts).fetchall() == [(truth["counts"]["searches"],)]


def test_each_job_is_a_run_under_one_parent(newcomer):
    tracking = Tracking(newcomer.folder / "demo/warehouse")
    *children, parent = tracking.client.search_runs([tracking.experiment_id])[-len(PIPELINE) - 1 :]
    assert [run.info.run_name for run in reversed(children)] == [job.name for job in PIPELINE]
    for run in children:
        assert (run.info.status, run.data.tags["mlflow.parentRunId"]) == ("FINISHED", parent.info.run_id)
        assert {"window.start", "trends.scorer"} <= set(run.data.params)
        assert {"rows_in", "seconds"} <= {name.partition(".")[0] for name in run.data.metrics}


def test_no_rare_query_reaches_mlflow(newcomer):
    warehouse = newcomer.folder / "demo/warehouse"
    people = f"select query, count(distinct user_id) n from '{warehouse}/events/**/*.parquet' group by 1"
    queries = dict(duckdb.sql(f"{people} having query is not null").fetchall())
    files = [warehouse / "mlflow.db", *(p for p in warehouse.glob("_mlartifacts/**/*") if p.is_file())]
    sent = b"\n".join(path.read_bytes() for path in files if path.suffix != ".png").decode(errors="replace")
    whole_values = set(re.findall(r'(?<=[">])[^"<>\n]+(?=["<])', sent)) & set(queries)
    assert len(whole_values) > 10
    assert {query for query in whole_values if queries[query] < 5} == set()


def test_an_installed_script_runs_under_spark_submit(newcomer):
    script = newcomer.site / "searchsignals/jobs/analyze_experiment.py"
    assert "treatment" in newcomer.run("spark-submit", script, "--warehouse", "demo/warehouse")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(newcomer, page):
    python = []
    for language, code in examples(page):
        if language == "sh":
            lines = code.replace("\\\n", "").splitlines()
            script = "\n".join(line for line in lines if not NOT_RUN.match(line))
            newcomer.run("bash", "-euo", "pipefail", "-c", script)
        elif language == "python":
            python.append(code)
        elif ".parquet" in code:
            python.append(f"import duckdb\nassert duckdb.sql({code!r}).fetchall()")
    newcomer.run(sys.executable, "-c", "\n".join(python))


@pytest.mark.parametrize("notebook", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_the_notebook_runs(newcomer, notebook):
    (newcomer.folder / "notebooks").mkdir(exist_ok=True)
    copy = newcomer.folder / "notebooks" / notebook.name
    copy.write_bytes(notebook.read_bytes())
    newcomer.run("jupyter", "execute", "--inplace", copy)
    # A widget shows an error in its own output, which does not fail the run.
    assert '"output_type": "error"' not in copy.read_text()
    assert "iVBORw0KGgo" in copy.read_text(), "no PNG was drawn"
