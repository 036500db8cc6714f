"""Writes a build as a table in a Python script, and gathers the modules with which that script builds it.

An export's `build.py` and a ticket's `repro.py` hold only such recipes. The modules are copies of the worker's own, so
the scripts give the builder what a measured build gave it.
"""

import ast
from collections.abc import Iterable
from typing import Any

from versus.base.paths import PACKAGE
from versus.models.model import Model
from versus.plan.case import Build
from versus.worker.trt_settings import default_settings

_WIDTH = 100
_INDENT = "    "
_PACKAGE_TEXT = '"""Copies of the modules with which versus measured. They need only Python 3.6 and the library."""\n'


def recipe_of(build: Build, model: Model, onnx: str, calibration: str | None) -> dict[str, Any]:
    """The recipe that `worker/trt_recipes.py` takes for a build, given the paths by which a script finds its files."""
    asked = build.settings.for_the_worker()
    settings = {}
    for name, default in default_settings().items():
        if asked[name] != default:
            settings[name] = asked[name]
    profiles = []
    for profile_name in model.profiles:
        profile = {}
        for name, sizes in model.sizes_at(build.settings.batch, profile_name).items():
            profile[name] = sizes.model_dump(mode="json", include={"shapes", "values"}, exclude_none=True)
        profiles.append(profile)
    recipe: dict[str, Any] = {"onnx": onnx}
    if calibration:
        recipe["calibration"] = calibration
    if build.makes_up_ranges(model):
        recipe["makes_up_ranges"] = True
    if build.file(model).has_selected_outputs:
        recipe["needs_profile"] = True
    return recipe | {"profiles": profiles, "settings": settings}


def python_text(value: Any, indent: str = "", column: int = 0) -> str:
    """A value as Python source that starts at `column`. A list or table too long for that line gets a line an item."""
    on_one_line = _on_one_line(value)
    if not (value and isinstance(value, (dict, list))) or column + len(on_one_line) < _WIDTH:
        return on_one_line
    inner = indent + _INDENT
    if isinstance(value, dict):
        opening, closing = "{}"
        items = [(f"{inner}{_on_one_line(key)}: ", item) for key, item in value.items()]
    else:
        opening, closing = "[]"
        items = [(inner, item) for item in value]
    lines = [f"{start}{python_text(item, inner, len(start))}," for start, item in items]
    return "\n".join([opening, *lines, indent + closing])


def _on_one_line(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_on_one_line(key)}: {_on_one_line(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_on_one_line, value)) + "]"
    if isinstance(value, str):
        return '"' + "".join(map(_in_quotes, value)) + '"'
    return repr(value)


def _in_quotes(character: str) -> str:
    """One character as it is written between double quotes, with an escape if it is special or cannot be seen."""
    if character == '"':
        return '\\"'
    return repr(character)[1:-1]


def worker_copies(folder: str, names: Iterable[str]) -> dict[str, str]:
    """The texts of these modules of the worker and of all that they import, by their paths in the package `folder`."""
    texts = {f"{folder}/__init__.py": _PACKAGE_TEXT}
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        path = f"{folder}/{name}.py"
        if path not in texts:
            texts[path] = (PACKAGE / "worker" / f"{name}.py").read_text()
            waiting += _siblings_imported_by(texts[path])
    return dict(sorted(texts.items()))


def _siblings_imported_by(source: str) -> list[str]:
    """The names of the modules of its own package that a module imports."""
    names = []
    for statement in ast.parse(source).body:
        if not (isinstance(statement, ast.ImportFrom) and statement.level):
            continue
        if statement.module:
            names.append(statement.module)
        else:
            names += [alias.name for alias in statement.names]
    return names
