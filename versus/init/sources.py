"""Reads the models, folders, scripts and logs given to `versus init` into drafts of `[[model]]` tables."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from versus.base.errors import InputError, raise_all
from versus.base.limits import LARGEST_LOG_BYTES, MOST_CASES
from versus.base.paths import absolute
from versus.base.units import count
from versus.config.read.collect import expand_item
from versus.config.read.lists import is_protobuf, read_text
from versus.init import triton
from versus.init.calls import add_call
from versus.init.deepstream import pipelines
from versus.init.deepstream.files import is_configuration
from versus.init.draft import Draft, Findings
from versus.init.other_scripts import INCLUDES_A_FILE, files_that_may_build
from versus.init.reading import UNKNOWN, Reading, SkipReason, may_build
from versus.init.record_command import how_to_record
from versus.init.scripts import language_of
from versus.init.working_folder import doubt_of_the_folder, gap_count, read_where_it_runs


@dataclass(frozen=True)
class Hints:
    """The facts that the user adds to a script: variables' values from --set, and folders from --models."""

    variables: Mapping[str, str]
    roots: Sequence[Path]
    """Folders in which to look for the files that are not where a script says."""

    @classmethod
    def read(cls, assignments: Sequence[str], folders: Sequence[str]) -> "Hints":
        """Parses the values of --set and --models, and raises all their problems together."""
        variables, problems = {}, []
        for assignment in assignments:
            name, equals_sign, value = assignment.partition("=")
            if not name or not equals_sign:
                problems.append(f"--set {assignment!r} is not NAME=VALUE\n  for example: --set MODEL_ROOT=/data/models")
            variables[name] = value
        for folder in folders:
            if not os.path.isdir(absolute(folder)):
                fix = "name the folder that holds the script's models on this machine"
                problems.append(f"--models {folder!r} is not a folder\n  {fix}")
        raise_all(problems)
        return cls(variables, [absolute(folder) for folder in folders])


def gather(sources: Sequence[str], hints: Hints) -> Findings:
    """Reads every source, and returns the distinct models that they build. Unreadable sources are raised together."""
    findings = Findings()
    problems: list[str] = []
    for source in sources:
        try:
            _add_source(source, hints, findings)
        except InputError as error:
            problems += error.problems
        except (OSError, ValueError) as error:
            problems.append(f"cannot read {source!r}: {error}\n  check its name and permissions")
    raise_all(problems)
    return tidied(findings)


def tidied(findings: Findings) -> Findings:
    """Merges the drafts of one engine and drops repeated messages. Raises if there are too many models."""
    findings.drafts = _distinct(findings.drafts)
    _mark_models_of_unread_builds(findings)
    findings.unread, findings.no_builds = list(dict.fromkeys(findings.unread)), list(dict.fromkeys(findings.no_builds))
    if len(findings.drafts) > MOST_CASES:
        raise InputError(f"over {MOST_CASES:,} models were found\n  name fewer, or split them over several reviews")
    return findings


def _distinct(drafts: list[Draft]) -> list[Draft]:
    """Merges the drafts that describe the same engine, keeping the locations of all the calls that build it."""
    # A model that a line builds needs no second table, with no settings, for having been named as a file too.
    built = {os.path.normpath(draft.path) for draft in drafts if draft.origins}
    distinct: dict[str, Draft] = {}
    for draft in drafts:
        if not draft.origins and os.path.normpath(draft.path) in built:
            continue
        engine = repr((os.path.normpath(draft.path), sorted(draft.keys.items()), draft.not_carried))
        first = distinct.setdefault(engine, draft)
        if first is not draft:
            first.origins += draft.origins
            first.remarks += draft.remarks
            first.engine_places += draft.engine_places
    for draft in distinct.values():
        draft.origins, draft.remarks = list(dict.fromkeys(draft.origins)), list(dict.fromkeys(draft.remarks))
    return list(distinct.values())


def _mark_models_of_unread_builds(findings: Findings) -> None:
    """Flags each model that was found only as a file, if a build that was not understood may be of that model.

    Such a model gets default settings, which need not be those of that build.
    """
    for draft in findings.drafts:
        if draft.origins:
            continue
        name_or_unknown = re.compile(rf"(?<![\w-]){re.escape(draft.path.stem)}(?![\w-])|{UNKNOWN}")
        for place, text in findings.unread_texts:
            if name_or_unknown.search(text):
                draft.not_carried.append(f"the settings of the build in {place}")
                break


def _add_source(source: str, hints: Hints, findings: Findings) -> None:
    if Path(source).name == "config.pbtxt":
        source = str(absolute(source).parent)
    served: dict[Path, list[Path]] = defaultdict(list)
    has_scripts = absolute(source).is_dir() and _add_folder(absolute(source), hints, findings)
    has_only_scripts = has_scripts and not any(absolute(source).rglob("*.[oO][nN][nN][xX]"))
    paths = []
    if not has_only_scripts:
        paths = list(expand_item(source, Path.cwd(), lists=False))
    for path in paths:
        if path.suffix.lower() != ".onnx" and not is_protobuf(path):
            _add_script(path, hints, findings)
        elif folder := triton.triton_model(path):
            served[folder].append(path)
        else:
            findings.drafts.append(Draft(path))
    for folder, files in served.items():
        findings.drafts += triton.drafts_of(folder, files, was_named=absolute(source).is_file())
    if absolute(source).is_dir():
        with_engines = set()
        for plan in absolute(source).rglob("*.plan"):
            if model_folder := triton.triton_model(plan):
                with_engines.add(model_folder)
        built = set()
        for draft in findings.drafts:
            built |= {triton.triton_model(Path(os.path.normpath(place))) for place in draft.engine_places}
        for folder in sorted(with_engines - served.keys()):
            if Path(os.path.normpath(folder)) in built:
                continue
            findings.unread.append(f"{folder.name}: Triton has only its engine; add its ONNX file")


def _add_folder(folder: Path, hints: Hints, findings: Findings) -> bool:
    """Reads a folder's build scripts, and lists its other files that may build. Returns whether it has either."""
    readings, named, configurations = [], [], []
    for path, text in files_that_may_build(folder):
        name = str(path.relative_to(folder))
        if is_configuration(path, text):
            configurations.append(path)
            continue
        if language_of(path, text) in (None, "markdown"):
            named.append(f"{name}: it mentions a build; name this file to have it read")
            continue
        try:
            text = _text(path)
            readings.append((name, text, *read_where_it_runs(text, path, hints.variables)))
        except InputError as error:
            named.append(f"{name}: {error.problems[0].splitlines()[0]}")
    # A script that another includes has been read as a part of that one.
    included = set()
    for _, _, reading, _ in readings:
        included |= reading.included - {reading.path.resolve()}
    for name, text, reading, other in readings:
        if reading.path.resolve() not in included:
            _add_reading(reading, other, name, text, hints, findings)
    pipelines.add_folder(configurations, folder, hints.roots, findings)
    findings.unread += named
    return bool(readings or named or configurations)


def _text(path: Path) -> str:
    return read_text(path, LARGEST_LOG_BYTES).replace(UNKNOWN, "")


def _add_script(path: Path, hints: Hints, findings: Findings) -> None:
    text = _text(path)
    if is_configuration(path, text):
        pipelines.add_file(path, path.name, hints.roots, findings)
        return
    if may_build(text) or INCLUDES_A_FILE.search(text):
        reading, other = read_where_it_runs(text, path, hints.variables)
        if reading.calls or reading.reasons or reading.stops:
            _add_reading(reading, other, path.name, text, hints, findings)
            return
    lines = count(max(text.count("\n"), 1), "line")
    fix = (
        "give models, folders, scripts that call trtexec, its logs, or DeepStream's configuration files;\n"
        "  or record your build with `versus init --record -- YOUR_COMMAND`"
    )
    if language_of(path, text) in ("shell", "make", "python"):
        fix = how_to_record(path, text, Path.cwd())
    raise InputError(f"{path} is no ONNX model, and none of its {lines} calls trtexec\n  {fix}")


def _add_reading(reading: Reading, other: Reading, name: str, text: str, hints: Hints, findings: Findings) -> None:
    """Adds a script's builds to the findings. `other` is the same script, read as if run in the other folder."""
    draft_count, unread_count = len(findings.drafts), len(findings.unread)
    for call in reading.calls:
        add_call(call, name, hints.roots, findings)
    if warning := doubt_of_the_folder(reading, other):
        for draft in findings.drafts[draft_count:]:
            draft.remarks.append(warning)
    for stop in reading.stops:
        findings.unread.append(f"{name}, line {stop.line}: not understood, since it {stop.cause}")
        findings.unread_texts.append((f"{name}, line {stop.line}", text))
    lines: dict[SkipReason, list[int]] = defaultdict(list)
    for number, reason in sorted(reading.reasons.items()):
        lines[reason].append(number)
    for reason, numbers in lines.items():
        noun = "lines" if len(numbers) > 1 else "line"
        place = f"{name}, {noun} {', '.join(map(str, numbers))}"
        if reason.may_hide_a_build:
            findings.unread.append(f"{place}: {reason.value}")
            findings.unread_texts.append((place, text))
        else:
            findings.no_builds.append(f"{place}: {reason.value}")
    has_unknown_words = any(UNKNOWN in "".join(call.arguments) for call in reading.calls)
    has_gaps = len(findings.unread) > unread_count or has_unknown_words or warning
    hidden_builds = {reason for reason in lines if reason.may_hide_a_build}
    recording_helps = reading.calls or reading.stops or hidden_builds != {SkipReason.CANNOT_BE_RECORDED}
    if has_gaps and recording_helps:
        folder = reading.start if gap_count(reading) < gap_count(other) else Path.cwd()
        findings.advice.append(how_to_record(reading.path, text, folder))
