"""Turns one call of trtexec into a draft of a `[[model]]` table, or records why the call gives no model."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from versus.base.errors import InputError
from versus.config.read.paths import DRIVE
from versus.init.draft import Draft, Findings
from versus.init.file_lookup import Finder, as_written, how_to_give
from versus.init.reading import UNKNOWN, Call, shown
from versus.init.triton import triton_model
from versus.init.trtexec_flags import Translation, changes_the_engine, read_arguments
from versus.init.workspace import default_workspace
from versus.targets.names import read_target
from versus.targets.target import Version, dotted, numbers
from versus.worker.machine import TF32_VARIABLE, may_change_a_build

_NO_PLUGIN = re.compile(
    r"(.*/)?lib(tcmalloc\w*|jemalloc|mimalloc|gomp|iomp5|stdc\+\+|asan|cuda|cudart|nvinfer|nvinfer_plugin)\.so[0-9.]*"
)
"""Libraries that are preloaded for other reasons, or that every release brings itself."""
_CURLY_QUOTE = re.compile(r"(^|=)[“\u2018]")
_TIMINGS_OF_TRTEXEC = 8
"""How many timings of each tactic trtexec averages by default. TensorRT's API takes one."""
_PLACES_A_RELEASE = re.compile(r"(PATH|HOME|ROOT|DIR|VERSION|EXEC|FLAGS|ARGS)$")


def add_call(call: Call, file: str, roots: Sequence[Path], findings: Findings) -> None:
    """Adds a call's draft to the findings, or the reason why it has none. `roots` are the folders of --models."""
    origin, release = _origin(call, file), _release(call)
    arguments = list(call.arguments)
    if turns_tf32_off(call.environment):
        arguments.append("--noTF32")
    translation = read_arguments(arguments, release)
    finder = Finder(call, roots)
    if release:
        findings.targets.add(target_name(release))

    reason, may_be_a_build = _why_no_model(call, translation)
    doubt = call.doubt()
    if doubt and may_be_a_build:
        fix = how_to_give(" ".join(word for word in (call.folder, *call.arguments) if UNKNOWN in word))
        findings.unread.append(f"{origin}: not understood, since line {doubt.line} {doubt.cause}; {fix}")
        findings.unread_texts.append((origin, " ".join(call.arguments)))
        return

    stranded, lost_flags = [], []
    for number, flags in call.stranded.items():
        text = shown(" ".join(flags))
        stranded.append(f"{file}, line {number}: {text} is part of no call, since no backslash leads to it")
        lost_flags += [shown(flag) for flag in flags if changes_the_engine(flag)]
    path = None
    if translation.onnx:
        path = finder.find(translation.onnx)
    if not path:
        if may_be_a_build:
            findings.unread.append(f"{origin}: {reason}")
            findings.unread_texts.append((origin, " ".join(call.arguments)))
        else:
            findings.no_builds.append(f"{origin}: {reason}")
        findings.unread += stranded
        return

    not_carried = translation.not_carried + lost_flags
    draft = Draft(
        path, _name(call, translation, path), translation.keys, [origin], not_carried, translation.remarks, release
    )
    _find_files(draft, finder)
    if cache := translation.timing_cache:
        draft.timing_cache = str(finder.find(cache) or as_written(call, cache))
    if translation.engine:
        _place_engine(draft, as_written(call, translation.engine))
    name_variables(draft, call.environment)
    draft.remarks += finder.remarks
    draft.remarks += [f"CHECK: {message}" for message in stranded]
    if not call.values_of("--avgTiming="):
        draft.keys["avg_timing"] = _TIMINGS_OF_TRTEXEC
    for argument in call.arguments:
        if _CURLY_QUOTE.search(argument):
            draft.remarks.append(f"CHECK: {shown(argument)} has curly quotes, which a shell keeps; write straight ones")
    if call.has_failed:
        draft.remarks.append("CHECK: this run of trtexec failed")
    if "workspace" not in draft.keys:
        draft.keys |= default_workspace(release, call.arguments)
    findings.drafts.append(draft)


def _origin(call: Call, file: str) -> str:
    """Describes where a call stands in its file, for the comments of the review file."""
    if not call.lines:
        # A call that was recorded stands on no line.
        return file
    origin = f"{file}, line {call.lines[0]}"
    if call.called_on:
        origin += f", called on line {call.called_on[0]}"
    if call.make_target:
        origin += f", for the target {shown(call.make_target)}"
    return origin


def _release(call: Call) -> Version | None:
    """Returns the major and minor version of the trtexec that ran the call, if a log's banner gives one."""
    if not call.version:
        return None
    try:
        return numbers(read_target(call.version, as_wheels=True).id)[:2]
    except InputError:
        return None


def target_name(release: Version) -> str:
    """The name by which a review file calls a release of TensorRT or TensorRT-RTX, such as `8.6` or `rtx-1.7`."""
    # Only TensorRT-RTX has version numbers this low.
    if release < (5,):
        return f"rtx-{dotted(release)}"
    return dotted(release)


def _why_no_model(call: Call, translation: Translation) -> tuple[str, bool]:
    """Returns the reason to give if a call yields no model, and whether the call may build an engine all the same."""
    flags = {argument.partition("=")[0] for argument in call.arguments}
    if translation.onnx:
        path = as_written(call, translation.onnx)
        if UNKNOWN in translation.onnx:
            return f"--onnx={shown(translation.onnx)} cannot be worked out; {how_to_give(path)}", True
        return f"the folder of {translation.onnx} cannot be worked out; {how_to_give(path)}", True
    if "--onnx=" in call.arguments:
        return "the value of --onnx is empty; if it comes from a variable, add --set NAME=VALUE", True
    if "--onnx" in flags:
        return "--onnx has no value; trtexec takes it only as --onnx=FILE", True
    if "--loadEngine" in flags:
        return "it runs an engine that is already built", False
    for argument in call.arguments:
        if argument.startswith(UNKNOWN):
            return f"{shown(argument)} cannot be worked out; {how_to_give(argument)}", True
    only_informs = bool(flags & {"--help", "-h", "--version"})
    return "it builds no ONNX model", not only_informs


def _name(call: Call, translation: Translation, model: Path) -> str | None:
    engine = None
    if translation.engine:
        engine = Path(as_written(call, translation.engine))
    return name_after_engine(engine, model)


def name_after_engine(engine: Path | None, model: Path) -> str | None:
    """Names a model after its Triton model, or else after its engine file. Returns None if neither helps."""
    folder = triton_model(engine or model)
    if folder:
        name = folder.name
    elif engine and engine.stem not in ("model", "engine"):
        name = engine.stem
    else:
        return None
    if not name or UNKNOWN in name:
        return None
    return name


def _place_engine(draft: Draft, path: str) -> None:
    """Records where a call saves its engine, or else a remark that this cannot be worked out."""
    if UNKNOWN in path:
        draft.remarks.append(f"the place of its engine, {shown(path)}, cannot be worked out; add save_engine = PATH")
    elif DRIVE.match(path):
        draft.remarks.append(f"the place of its engine, {path}, is on a drive of Windows; add save_engine = PATH")
    elif Path(path).parent != Path(os.devnull).parent:
        draft.engine_places.append(Path(path))


def turns_tf32_off(environment: Mapping[str, str]) -> bool:
    """Whether the variables of a build forbid TF32, whatever its flags say."""
    return environment.get(TF32_VARIABLE, "").strip() == "0"


def name_variables(draft: Draft, environment: Mapping[str, str]) -> None:
    """Lists the environment variables that may change a build as not carried over to the review file.

    Variables that hold a path or a version are left out, since they only choose the TensorRT installation.
    """
    for name, value in sorted(environment.items()):
        is_carried = name == "LD_PRELOAD" or (name, value.strip()) == (TF32_VARIABLE, "0")
        if may_change_a_build(name) and not is_carried and not _PLACES_A_RELEASE.search(name) and "/" not in value:
            draft.not_carried.append(f"{name}={shown(value)}")


def _plugins_in(preload: str) -> list[str]:
    """Lists the plugin libraries in a value of LD_PRELOAD, without whatever the variable held before the script."""
    libraries = re.split(r"[:\s]+", preload)
    if len(libraries) > 1:
        libraries = [library for library in libraries if not re.match(r"\$\{?LD_PRELOAD", shown(library))]
    return [library for library in libraries if library and not _NO_PLUGIN.fullmatch(library)]


def _find_files(draft: Draft, finder: Finder) -> None:
    """Resolves the draft's calibration cache, plugins and inputs to paths. Unknown paths are listed as not carried."""

    def find(text: str, written: str) -> Path | None:
        path = finder.find(text)
        if not path:
            draft.not_carried.append(shown(written))
            fix = how_to_give(as_written(finder.call, text))
            draft.remarks.append(f"CHECK: {shown(text)} cannot be worked out; {fix}")
        return path

    keys = draft.keys
    calibration = keys.pop("calibration", None)
    if calibration and (path := find(calibration, f"--calib={calibration}")):
        keys["calibration"] = path

    # The same library may be both preloaded and named by a flag.
    plugins = {}
    for library in _plugins_in(finder.call.environment.get("LD_PRELOAD", "")):
        if path := find(library, f"LD_PRELOAD={library}"):
            plugins[os.path.normpath(path)] = path
    for library in keys.pop("plugins", []):
        if path := find(library, f"--plugins={library}"):
            plugins[os.path.normpath(path)] = path
    if plugins:
        keys["plugins"] = list(plugins.values())

    inputs = {}
    for name, text in keys.pop("inputs", {}).items():
        if path := find(text, f"--loadInputs={name}:{text}"):
            inputs[name] = path
    if inputs:
        keys["inputs"] = inputs
