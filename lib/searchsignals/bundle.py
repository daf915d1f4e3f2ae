"""The package as a zip, for executors that do not have it installed."""

import hashlib
import zipfile
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

ZIP_NAME = "searchsignals.zip"


def write_zip(folder: Path) -> Path:
    """Write the zip for `--py-files`. Equal code gives equal bytes."""
    with zipfile.ZipFile(folder / ZIP_NAME, "w") as archive:
        for name, data in _contents():
            archive.writestr(zipfile.ZipInfo(name), data)
    return folder / ZIP_NAME


def write_bundle(folder: Path) -> None:
    """Write all that spark-submit needs: the zip, the job scripts and the settings files."""
    folder.mkdir(parents=True, exist_ok=True)
    write_zip(folder)
    for part in ("jobs", "conf"):
        (folder / part).mkdir(exist_ok=True)
        for name, data in _walk(files(f"searchsignals.{part}"), part):
            edited_by_user = part == "conf" and (folder / name).exists()
            if not name.endswith("__init__.py") and not edited_by_user:
                (folder / name).write_bytes(data)


@cache
def code_digest() -> str:
    """Tells one state of the code from another, however it was installed."""
    return hashlib.sha256(b"".join(data for _, data in _contents())).hexdigest()[:10]


def _contents() -> list[tuple[str, bytes]]:
    # In a checkout, jobs/ and conf/ lie outside the package's own folder.
    packages = ("searchsignals", "searchsignals.jobs", "searchsignals.conf")
    return sorted(
        dict(item for name in packages for item in _walk(files(name), name.replace(".", "/"))).items()
    )


def _walk(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    for child in folder.iterdir():
        if child.is_file():
            yield f"{prefix}/{child.name}", child.read_bytes()
        elif child.name != "__pycache__":
            yield from _walk(child, f"{prefix}/{child.name}")
