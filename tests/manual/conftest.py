import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from devtools.processes import environment
from devtools.reference import ROOT

SOURCES = ["setup.py", "pyproject.toml", "README.md", "lib", "jobs", "conf"]


@pytest.fixture(scope="package")
def newcomer(tmp_path_factory):
    """A folder outside the checkout, where a wheel built through the sdist has run the demo."""
    source, site, folder = (tmp_path_factory.mktemp(name) for name in ("source", "site", "newcomer"))
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("*.egg-info"))
        else:
            shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    (wheel,) = source.glob("dist/*.whl")
    install = ["pip", "install", "--quiet", "--no-deps", "--no-index", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", *install], check=True)
    shutil.copytree(ROOT / "conf", folder / "conf")
    env = environment(PYTHONPATH=str(site))

    def run(*command):
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
        return done.stdout

    return SimpleNamespace(folder=folder, site=site, run=run, demo=run("searchsignals", "demo"))
