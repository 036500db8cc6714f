"""Writes the review file, a TOML file with a `[[model]]` table for each build that `versus init` found."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from versus.base import toml_text
from versus.base.errors import InputError
from versus.base.printable import on_one_line
from versus.config.setting_rows import reduced_precisions
from versus.init import sizes
from versus.init.destination import already_exists, new_review_path
from versus.init.draft import Draft, Findings
from versus.init.sources import Hints, gather
from versus.init.timing_caches import carry_timing_caches
from versus.targets.target import numbers

_FIRST_RELEASE, _STRONGLY_TYPED_SINCE = (7, 0), (11, 0)
"""These are versions of TensorRT. TensorRT-RTX has lower version numbers, and is always strongly typed."""
_HEAD = """\
# An upgrade review. Check it with `versus compare {name} --dry-run`, then run it without --dry-run.
# Every flag of `versus compare` can be a key here, with underscores. A key in a model's table overrides one up here.

# The releases to compare: first the one that you run today, and then the new one.
# Set them here, or type them before the name of this file.
# targets = {targets}

# Set this to true on a machine with a GPU. Otherwise no engine is run, and a GO says nothing of latency or outputs.
infer = false

# How much worse the new release may be.
# margin = {{ build = "25%", latency = "10%" }}

# The workspace limit of models that set none. "native" means each release's own default.
# workspace = "4GiB"

# The table of a trtexec line repeats trtexec's defaults. It times each tactic 8 times (avg_timing), where the API does
# so once. Its workspace is "native" from TensorRT 8.4 on, and was 16MiB before.
"""
_TAIL = """\
# To accept a known regression or failure, so that it stays in the report but does not cause a NO-GO:
# [[accept]]
# model = {name}
# metric = "build"
# up_to = "2.5x"
# reason = "we cache this engine"
# until = 2030-01-31
"""


@dataclass(frozen=True, kw_only=True)
class Written:
    """A summary of the review file that was written, for the command line to print."""

    path: Path
    models: int
    remarks: list[str]
    """Messages on what was not carried over and what the user must still add. The file has them as comments too."""


def write_review(sources: Sequence[str], out: str, hints: Hints) -> Written:
    path = new_review_path(out)
    findings = gather(sources, hints)
    if not findings.drafts:
        lines = ["no build of an ONNX model could be read", *findings.unread, *findings.no_builds]
        lines += dict.fromkeys(findings.advice or ["name the ONNX files, or give a log of the build"])
        raise InputError("\n  ".join(map(on_one_line, lines)))
    return write_findings(findings, path)


def write_findings(findings: Findings, path: Path) -> Written:
    """Writes a new review file, with a table for each model that was found and a comment for each remark."""
    carry_timing_caches(findings.drafts)
    names = _names(findings.drafts)
    remarks = [f"NOT CARRIED OVER: {message}" for message in findings.unread]
    remarks += [f"No build: {message}" for message in findings.no_builds]
    advice = list(dict.fromkeys(findings.advice))
    parts = [
        _HEAD.format(name=on_one_line(path.name), targets=_targets(findings.targets)),
        toml_text.comments(remarks + advice),
    ]
    if len(findings.targets) > 1:
        targets = _targets(findings.targets)
        remarks.append(f"The logs are of several versions, which the file offers: targets = {targets}")
    for name, draft in zip(names, findings.drafts, strict=True):
        notes = _checked(draft, findings)
        parts.append(_table(name, draft, notes, path.parent))
        if draft.not_carried:
            remarks.append(f"{name}: NOT CARRIED OVER: {' '.join(draft.not_carried)}")
        remarks += [f"{name}: {note}" for note in notes]
    parts.append(_TAIL.format(name=toml_text.value(names[0])))
    _create(path, "\n".join(part for part in parts if part))
    if advice:
        advice.append(f"Remove {path.name} before you record, or give --out another name before the --")
    return Written(path=path, models=len(names), remarks=remarks + advice)


def _targets(logged: set[str]) -> str:
    """Suggests a value for `targets`: the versions in the logs, oldest first, plus a newer one if there is only one."""

    def version(name: str) -> tuple[int, ...]:
        return numbers(name.removeprefix("rtx-"))

    targets = sorted(logged, key=version)
    if not targets:
        targets = ["8.6"]
    if len(targets) == 1:
        if version(targets[0]) < (10, 8):
            targets.append("10.8")
        else:
            targets.append("11")
    return toml_text.value(targets)


def _create(path: Path, text: str) -> None:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise InputError("the name of a model or its folder is not UTF-8 text\n  rename it") from None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise already_exists(str(path)) from None


def _names(drafts: list[Draft]) -> list[str]:
    """Gives each model a distinct name, by numbering those that would otherwise have the same one."""
    seen: Counter[str] = Counter()
    names: dict[str, None] = {}
    for draft in drafts:
        name = on_one_line(_preferred_name(draft))
        distinct = name
        while distinct in names:
            seen[name] += 1
            distinct = f"{name}-{seen[name] + 1}"
        names[distinct] = None
    return list(names)


def _preferred_name(draft: Draft) -> str:
    if draft.name:
        return draft.name
    # A file called model.onnx is named after its folder.
    if draft.path.stem == "model" and draft.path.parent.name:
        return draft.path.parent.name
    return draft.path.stem


def _checked(draft: Draft, findings: Findings) -> list[str]:
    """Checks a draft against its files, and returns notes on what the user must do. Also shortens its shapes."""
    notes = list(draft.remarks)
    for place in list(dict.fromkeys(map(os.path.normpath, draft.engine_places)))[1:]:
        notes.append(f"the same engine is also saved as {place}, and an export saves it only at save_engine")
    other_files = [
        draft.keys.get("calibration"),
        *draft.keys.get("plugins", ()),
        *draft.keys.get("inputs", {}).values(),
    ]
    for path in other_files:
        if path and not os.path.exists(path):
            notes.append(f"CHECK: there is no file {path}")
    if draft.origins and not os.path.exists(draft.path):
        return [*notes, f"CHECK: there is no file {draft.path}; if it is elsewhere, add --models FOLDER"]
    try:
        file = findings.inspected(draft.path)
    except InputError as error:
        return [*notes, f"CHECK: {error.problems[0].splitlines()[0]}"]
    precisions, release = reduced_precisions(draft.keys.get("precision")), draft.release or _FIRST_RELEASE
    if "int8" in precisions and "int8" not in file.precisions and "calibration" not in draft.keys:
        notes.append(
            'CHECK: with no Q/DQ nodes, INT8 is only timed. To test its outputs, add calibration = "model.cache"'
        )
    if draft.origins and not draft.keys.get("strongly_typed") and _FIRST_RELEASE <= release < _STRONGLY_TYPED_SINCE:
        notes += _unflagged_types(file.precisions, precisions)
    if "inputs" in draft.keys:
        draft.keys["inputs"] = sizes.typed_inputs(draft.keys, file, draft.release)
    if "profiles" not in draft.keys:
        draft.keys = sizes.shortened(draft.keys, file)
        return notes + sizes.needs(draft.keys, file)
    profiles = draft.keys["profiles"]
    for name in profiles:
        profiles[name] = sizes.shortened(profiles[name], file)
        notes += [f"{need} ({name})" for need in sizes.needs(profiles[name], file)]
    return notes


def _unflagged_types(in_file: Sequence[str], flagged: list[str]) -> list[str]:
    """Warns of each 16-bit type in a model whose trtexec call lacks that type's flag, since versus would set it."""
    notes = []
    for name in ("fp16", "bf16"):
        if name not in in_file or name in flagged:
            continue
        note = f"CHECK: the file is {name.upper()}. versus builds it so, and trtexec before 11 only with --{name}"
        if not flagged:
            note += '. To build it in FP32, add precision = "fp32"'
        notes.append(note)
    return notes


def _with_relative_paths(value: object, folder: Path) -> object:
    """Returns a TOML value with each path in it as text, relative to the review file's folder if it lies nearby."""
    if isinstance(value, dict):
        return {key: _with_relative_paths(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_relative_paths(item, folder) for item in value]
    if not isinstance(value, Path):
        return value
    if not value.is_absolute():
        return str(value)
    relative = os.path.relpath(value.parent.resolve() / value.name, folder.resolve())
    is_near = relative.count("../") <= 2 and os.path.commonpath([value, folder]) != os.sep
    if is_near or not relative.startswith("../"):
        return relative
    return str(value)


def _table(name: str, draft: Draft, notes: list[str], folder: Path) -> str:
    """Returns the text of one `[[model]]` table, with its origins as comments above it and its notes below."""
    keys: dict[str, Any] = {"name": name, "path": draft.path}
    if draft.engine_places:
        keys["save_engine"] = draft.engine_places[0]
    keys |= draft.keys
    if draft.not_carried:
        keys["not_carried"] = draft.not_carried
    for profile, profile_keys in keys.pop("profiles", {}).items():
        if not profile_keys:
            keys[f"profiles.{profile}"] = {}
        for key, value in profile_keys.items():
            keys[f"profiles.{profile}.{key}"] = value
    text = toml_text.comments([f"From {origin}" for origin in draft.origins]) + "[[model]]\n"
    for key, value in keys.items():
        text += f"{key} = {toml_text.value(_with_relative_paths(value, folder))}\n"
    return text + toml_text.comments(notes)
