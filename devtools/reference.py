"""The reference pages and the default settings file, written from the declarations: `make reference`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from typer.main import get_command

from searchsignals.cli import app
from searchsignals.graph import JOBS, Job
from searchsignals.settings.loading import fields
from searchsignals.tables import TABLES

ROOT = Path(__file__).parents[1]
MARK = "<!-- Everything below is written by `make reference`. -->"
_SHARED_OPTIONS = ("--warehouse", "--conf", "--set", "--start", "--end", "--outcome")


def generated() -> dict[Path, str]:
    """Each file's right contents. A page keeps what stands above its mark."""
    pages = {"commands": _commands(), "settings": _settings(), "tables": _tables()}
    files = {ROOT / "conf/default.toml": "\n".join(_default_toml()) + "\n"}
    for name, lines in pages.items():
        path = ROOT / f"docs/{name}.md"
        files[path] = "\n".join([path.read_text().partition(MARK)[0] + MARK, *lines]) + "\n"
    return files


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield ""
    for cells in [header, ["---"] * len(header), *rows]:
        yield "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _commands() -> Iterator[str]:
    yield "\n## Jobs"
    header = ["Command", "Script", "Does", "Reads", "Writes", "DAGs", "Look-back in a DAG"]
    yield from _table(header, map(_job_row, JOBS.values()))
    yield "\n## Other commands"
    for name, command in _leaves(get_command(app)):
        if name not in JOBS:
            yield f"\n### `{name}`\n\n{' '.join(command.help.split())}"
            own = [one for one in command.params if one.opts[0] not in _SHARED_OPTIONS]
            rows = [[f"`{_usage(one)}`", one.help or ""] for one in own]
            yield from _table(["Option", "Meaning"], rows) if rows else ()


def _job_row(job: Job) -> list[str]:
    names = [f"`{job.name}`", f"`jobs/{job.identifier}.py`"]
    schedule = [", ".join(job.cadences), f"{job.lookback.days} days" if job.lookback else ""]
    return [*names, job.summary, _code(job.reads), _code(job.writes), *schedule]


def _usage(option: Any) -> str:
    name = option.opts[0]
    return f"{name} {option.metavar or ''}".strip() if name.startswith("-") else option.metavar or name


def _leaves(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _leaves(command, f"{name} ")
        else:
            yield prefix + name, command


def _sections() -> Iterator[tuple[str, list[tuple[str, FieldInfo]]]]:
    order = list(dict.fromkeys(key.rpartition(".")[0] for key, _ in fields()))
    ordered = sorted(fields(), key=lambda item: order.index(item[0].rpartition(".")[0]))
    for section, members in groupby(ordered, lambda item: item[0].rpartition(".")[0]):
        yield section, [(key.rpartition(".")[2], field) for key, field in members]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def _default(field: FieldInfo) -> str | None:
    value = None if field.is_required() else field.get_default(call_default_factory=True)
    return None if value is None else _toml(to_jsonable_python(value))


def _meaning(field: FieldInfo) -> str:
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    unnamed = any(str(choice) not in str(field.description) for choice in choices)
    return f"{field.description}" + (f" ({_code(choices)})" if unnamed else "")


def _settings() -> Iterator[str]:
    for section, members in _sections():
        yield f"\n## `[{section}]`" if section else "\n## Top level"
        rows = ([f"`{name}`", _code(filter(None, [_default(one)])), _meaning(one)] for name, one in members)
        yield from _table(["Setting", "Default", "Meaning"], rows)


def _default_toml() -> Iterator[str]:
    yield "# Every setting at its default. Copy it, uncomment what you change, and give it to --conf."
    for section, members in _sections():
        if "NAME" not in section:
            yield from [f"\n[{section}]"] if section else ()
            for name, field in members:
                yield f"\n## {_meaning(field)}\n# {name} = {_default(field) or '...'}"


def _tables() -> Iterator[str]:
    folders = {"hour": "`date` and `hour`", "date": "`date`", "fit": "`fit`"}
    for table in TABLES.values():
        key = f" Key: {_code(table.key)}." if table.key else ""
        yield f"\n## `{table.name}`\n\nOne row for each {table.row}.{key}"
        yield f"Partitioned by {folders[table.partitioning]}. Format version {table.format_version}."
        yield from _table(
            ["Column", "Type", "Meaning"], ([f"`{c.name}`", f"`{c.type}`", c.meaning] for c in table.columns)
        )


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
