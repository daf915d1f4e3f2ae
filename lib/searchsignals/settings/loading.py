"""Settings from a TOML file and the command line, with errors that say what to change."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from searchsignals.errors import UserError
from searchsignals.settings import Settings

PATH_SETTINGS = ("logs", "warehouse", "trends.known_events", "ranker.judgments", "airflow.spark_properties")


def load_settings(
    conf: str | Path | None = None, assignments: Iterable[str] = (), values: Mapping[str, Any] = {}
) -> Settings:
    """Read the file `conf`, then `KEY=VALUE` assignments, then `values` by dotted key. The last one wins."""
    tree = _read_file(Path(conf)) if conf else {}
    given = [(key, value) for key, value in values.items() if value is not None]
    for key, value in [*map(_parse_assignment, assignments), *given]:
        _assign(tree, key, value)
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise UserError(_explain(error.errors()[0])) from None


def fields(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting with its dotted key. NAME stands for a key that the user chooses."""
    for name, field in model.model_fields.items():
        if _is_section(field.annotation):
            yield from fields(field.annotation, f"{prefix}{name}.")  # type: ignore[arg-type]
        elif (inner := get_args(field.annotation)) and _is_section(inner[-1]):
            yield from fields(inner[-1], f"{prefix}{name}.NAME.")
        else:
            yield prefix + name, field


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read the settings file {path}: {error.strerror}; check --conf") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}; correct it and save it as UTF-8") from None
    # A scheduler's working folder is arbitrary, so the file's paths start at the file.
    for key in PATH_SETTINGS:
        section, _, name = key.rpartition(".")
        holder = tree.get(section) if section else tree
        value = holder.get(name) if isinstance(holder, dict) else None
        if isinstance(value, str) and value and ":/" not in value:
            _assign(tree, key, str(path.absolute().parent / Path(value).expanduser()))
    return tree


def _parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise UserError(f"--set {text!r} is not KEY=VALUE; write it like --set trends.scorer=ar")
    if not value.startswith(("[", "{", '"')):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        raise UserError(f'--set {key} is not a TOML value; write it like ["a", "b"] or {{a = 1}}') from None


def _assign(tree: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".", 2 if key.startswith("spark.conf.") else -1)
    for section in sections:
        tree = tree.setdefault(section, {})
        if not isinstance(tree, dict):
            raise UserError(f"the setting {key} does not exist, as {section} is a single value; remove it")
    tree[name] = value


def _explain(error: Any) -> str:
    key, given = ".".join(map(str, error["loc"])), error["input"]
    if error["type"] == "extra_forbidden":
        while isinstance(given, dict) and given:
            name, given = next(iter(given.items()))
            key += f".{name}"
        known = [known for known, _ in fields()]
        same_name = [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]
        nearest = difflib.get_close_matches(key, same_name or known, n=1, cutoff=0)[0]
        return f"unknown setting {key}; did you mean {nearest}?"
    message = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    shown = "" if isinstance(given, dict) else f" = {given!r}"
    return f"the setting {key}{shown} is not valid: {message}"
