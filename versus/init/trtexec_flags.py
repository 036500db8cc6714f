"""Turns the flags of trtexec, from 7 to 11, into the keys of a review file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from versus.base.errors import InputError
from versus.base.units import listing
from versus.config.option_row import Option
from versus.config.options import OPTIONS
from versus.config.read.options import as_list, read_value
from versus.config.setting_rows import Setting, reduced_precisions
from versus.config.values.models import InputShapes
from versus.init.file_lookup import how_to_give
from versus.init.line_shapes import LineShapes
from versus.init.reading import UNKNOWN, shown
from versus.init.workspace import read_workspace
from versus.targets import capabilities
from versus.targets.target import Version
from versus.worker.trt_settings import PRECISION_FLAGS


def _options_by_trtexec_argument() -> dict[str, tuple[Option, Any]]:
    """Maps each trtexec argument to the option of versus that means the same, and to the value that it stands for."""
    options: dict[str, tuple[Option, Any]] = {}
    for option in OPTIONS.values():
        for argument, value in option.trtexec.items():
            options[argument] = option, value
    for argument in ("--infStreams", "--streams"):
        options[argument] = OPTIONS["streams"], None
    return options


_OURS = _options_by_trtexec_argument()
_LAST_WITH_WORKSPACE_FLAG = (9, 3)
_JOINED_BY = {"precision": "+", "builder_flag": ",", "parser_flag": ","}
_OTHER_SPELLINGS = {
    "--vc": ["--versionCompatible"],
    "--weightless": ["--stripWeights"],
    "--stripAllWeights": ["--stripWeights", "--refit"],
    "--ni": ["--nativeInstanceNorm"],
    "--decomposableAttentions='*'": ["--decomposableAttentions=*"],
    "--pi": ["--pluginInstanceNorm"],
    "--profilingVerbosity=verbose": ["--profilingVerbosity=detailed"],
    "--profilingVerbosity=default": ["--profilingVerbosity=layer_names_only"],
    "--nvtxMode=verbose": ["--profilingVerbosity=detailed"],
    "--nvtxMode=default": ["--profilingVerbosity=layer_names_only"],
    "--nvtxMode=none": ["--profilingVerbosity=none"],
}
_NO_PART_OF_THE_ENGINE = re.compile(
    r"--(dump\w+|export\w+|verbose|buildOnly|skipInference|explicitBatch|separateProfileRun|device|useProfile"
    r"|iterations|duration|warmUp|avgRuns|percentile|sleepTime|idleTime|useSpinWait|noSpinWait|noCudaGraph"
    r"|noDataTransfers|includeDataTransfers|exposeDMA|timeDeserialize|timeRefit|tempdir|tempfileControls"
    r"|threads|useManagedMemory|asyncFileReader|saveDebugTensors|(min|opt|max)ShapesCalib)(=.*)?"
    r"|-v|--avgTiming=1|--minTiming=[12]|--sparsity=disable|--precisionConstraints=none|--(infS|s)treams=1"
    r"|--rtxCudaGraphStrategy=disable|--maxAuxStreams=-1|--hardwareCompatibilityLevel=none|--useDLACore=-1"
    r"|--maxTactics=-1",
    re.DOTALL,
)
_NOTHING_LIKE_IT = re.compile(r"--((save|load)Engine|useDLACore|minTiming|maxBatch|sparsity)")
_TAKES_AN_UNKNOWN_PATH = re.compile(r"--(onnx|saveEngine|calib|timingCacheFile|(static|dynamic)?[pP]lugins)=")
_PINS = ("layer_precision", "layer_output_type")
_LAST_WITH_A_LONE_WILDCARD = (8, 6)


@dataclass
class Translation:
    """The arguments of one trtexec call, translated into the keys of a `[[model]]` table."""

    onnx: str | None = None
    engine: str | None = None
    timing_cache: str | None = None
    keys: dict[str, Any] = field(default_factory=dict)
    """The table's keys and values. Paths among them are still text as the script wrote it, and may be unknown."""
    not_carried: list[str] = field(default_factory=list)
    """The arguments that may change the engine, but that a review file cannot express."""
    remarks: list[str] = field(default_factory=list)


@cache
def _switches() -> dict[str, tuple[Option, str]]:
    """Maps each trtexec argument that sets a builder or parser flag to our option and its value, such as "+REFIT"."""
    switches = {}
    for row in capabilities.table():
        if not row.trtexec or row.name in PRECISION_FLAGS:
            continue
        if row.kind == "flags":
            switches[row.trtexec] = OPTIONS["builder_flag"], f"+{row.name}"
        elif row.kind == "parser_flags":
            # The argument reverses the flag's default.
            sign = "-" if row.default == "on" else "+"
            switches[row.trtexec] = OPTIONS["parser_flag"], sign + row.name
    return switches


def changes_the_engine(argument: str) -> bool:
    return not _NO_PART_OF_THE_ENGINE.fullmatch(argument) and not argument.startswith("--saveEngine=")


def read_arguments(arguments: list[str], release: Version | None = None) -> Translation:
    """Translates the arguments of a trtexec call. `release` is the version of that trtexec, if it is known."""
    usual_spellings = []
    for written in arguments:
        if written:
            usual_spellings += _OTHER_SPELLINGS.get(written, [written])
    reader, unknown_by_fix = _FlagReader(release), defaultdict(list)
    for argument in usual_spellings:
        is_known = UNKNOWN not in argument or not changes_the_engine(argument) or _TAKES_AN_UNKNOWN_PATH.match(argument)
        try:
            is_taken = is_known and reader.take(argument)
        except InputError:
            is_taken = False
        if not is_taken:
            reader.translation.not_carried.append(shown(argument))
        if not is_known:
            unknown_by_fix[how_to_give(argument)].append(shown(argument))
    for fix, unknown in unknown_by_fix.items():
        reader.translation.remarks.append(f"CHECK: {' '.join(unknown)} cannot be worked out; {fix}")
    reader.finish()
    return reader.translation


def _option_for(argument: str) -> tuple[Option | None, Any]:
    """Returns the option of versus for a trtexec argument, and its value if the argument stands for a fixed one."""
    flag = argument.partition("=")[0]
    if argument in _OURS:
        return _OURS[argument]
    if flag in _OURS:
        return _OURS[flag]
    return _switches().get(argument, (None, None))


def _pairs(text: str) -> dict[str, str]:
    """Parses `NAME:VALUE,…` into a dict. A name may be in single quotes, and a value may start with a drive letter."""
    values = {}
    for item in re.findall(r"(?:'[^']*'|[^,])+", text):
        match = re.fullmatch(r"'([^']*)':(.*)|(.+?):([A-Za-z]:/.*|[^:]*)", item, re.DOTALL)
        if not match:
            raise InputError(f"{text!r} is not NAME:VALUE")
        # The first two groups are those of a quoted name, and the last two those of a bare one.
        values[match[1] or match[3]] = match[2] or match[4] or ""
    return values


class _FlagReader:
    """Builds up the translation of one trtexec call, one argument at a time."""

    def __init__(self, release: Version | None) -> None:
        self.translation, self._release = Translation(), release
        self._shapes = LineShapes()
        self._values: dict[str, str] = {}
        """The first value of each flag, kept to notice a flag that is given twice."""

    def take(self, argument: str) -> bool:
        """Translates one argument, and returns whether all of its meaning could be carried over."""
        flag, _, text = argument.partition("=")
        (option, fixed), keys = _option_for(argument), self.translation.keys
        if flag == "--saveEngine":
            self.translation.engine = text
        elif flag in ("--profile", "--useProfile"):
            return self._shapes.take(flag, text)
        elif option and isinstance(option.value_type, InputShapes):
            return self._shapes.take(option.key, text)
        elif not changes_the_engine(argument):
            pass
        elif not option or (fixed is None and not text):
            return False
        elif option.key == "plugin":
            keys.setdefault("plugins", []).append(text)
        elif self._values.setdefault(flag, text) != text:
            self.translation.remarks.append(f"CHECK: {flag} is given twice, which trtexec refuses")
            return False
        elif option.key == "model":
            self.translation.onnx = text
        elif option.key == "inputs":
            keys["inputs"] = _pairs(text)
        elif option.key == "streams":
            keys["streams"] = read_value(option.key, text)[option.name]
        elif option.key in _PINS:
            read_value(option.key, _pairs(text))
            keys[option.key] = _pairs(text)
        elif flag == "--timingCacheFile":
            self.translation.timing_cache = text
            return self._set(option, fixed)
        elif flag == "--memPoolSize":
            return self._memory_pools(text)
        elif flag == "--workspace":
            return self._workspace(text, _LAST_WITH_WORKSPACE_FLAG)
        elif option.key in _JOINED_BY:
            # Each such argument adds to the earlier ones.
            values = [value for value in (keys.get(option.key), fixed) if value]
            return self._set(option, _JOINED_BY[option.key].join(values))
        elif fixed is None:
            return self._set(option, text)
        else:
            return self._set(option, fixed)
        return True

    def _memory_pools(self, text: str) -> bool:
        """Takes the workspace from a value of --memPoolSize, and lists the other pools as not carried over."""
        pools = {}
        for item in text.split(","):
            name, _, size = item.partition(":")
            pools[name] = size
        if "workspace" in pools:
            self._workspace(pools.pop("workspace"), self._release)
        self.translation.not_carried += [f"--memPoolSize={name}:{size}" for name, size in pools.items()]
        return True

    def finish(self) -> None:
        """Adds the shapes, and drops what trtexec ignores because of the line's other flags."""
        keys = self._shapes.keys() | self.translation.keys
        self.translation.keys = keys
        # A word that is no flag is an unknown variable, which may hold more flags.
        may_have_more = any(not argument.startswith("-") for argument in self.translation.not_carried)
        if keys.get("strongly_typed"):
            self._drop(["precision", *_PINS, "precision_constraints"], "with --stronglyTyped")
        if "precision_constraints" not in keys and not may_have_more:
            self._drop(_PINS, "without --precisionConstraints=obey or prefer")
        if "int8" not in reduced_precisions(keys.get("precision")):
            self._drop(["calibration"], "without --int8")
        for key in _PINS:
            if pins := self._effective_pins(keys.get(key, {})):
                keys[key] = pins
            else:
                keys.pop(key, None)

    def _effective_pins(self, pins: dict[str, str]) -> dict[str, str]:
        """Returns per-layer precisions or types without the wildcard patterns that this trtexec can never match."""
        patterns, remarks = [name for name in pins if "*" in name and name != "*"], self.translation.remarks
        is_old = self._release and self._release <= _LAST_WITH_A_LONE_WILDCARD
        idle = [name for name in patterns if is_old or name.count("*") > 1]
        if idle:
            remarks.append(f"left out the pins that match no layer in this trtexec: {', '.join(idle)}")
        others = [name for name in patterns if name not in idle]
        if others:
            if not self._release:
                remarks.append(f"CHECK: trtexec up to 8.6 matches no layer to {', '.join(others)}")
            if "*" in pins:
                remarks.append("CHECK: where * and another pattern fit, trtexec takes either, and versus the longer")
        return {name: kind for name, kind in pins.items() if name not in idle}

    def _drop(self, names: Sequence[str], when: str) -> None:
        """Removes keys that trtexec would ignore, with a remark that ends in `when`."""
        dropped = []
        for name in names:
            if self.translation.keys.pop(name, None):
                dropped.append(name)
        if dropped:
            self.translation.remarks.append(f"left out {listing(dropped)}, which trtexec ignores {when}")

    def _workspace(self, text: str, release: Version | None) -> bool:
        # A larger number was meant as bytes, which trtexec takes for MiB.
        if re.fullmatch(r"[0-9]{1,6}(\.[0-9]*)?", text):
            read_value("workspace", f"{text}MiB")
            self.translation.keys["workspace"] = f"{text}MiB"
            return True
        self.translation.keys["workspace"], remark = read_workspace(text, release)
        if remark:
            self.translation.remarks.append(remark)
        return True

    def _set(self, option: Option, value: object) -> bool:
        """Sets an option's key, and returns whether it could. A builder setting is checked and put in standard form."""
        if isinstance(option, Setting) and not option.is_on_or_off:
            variants = as_list(read_value(option.key, value)[option.name])
            if len(variants) != 1:
                return False
            if variants[0] is None:
                return True
            text = option.text(variants[0])
            value = int(text) if text.isdigit() else text
        self.translation.keys[option.key] = value
        return True


def advice_for(argument: str) -> str | None:
    """Returns advice for a trtexec flag that was given to versus by mistake, or None if it is no trtexec flag."""
    argument = _OTHER_SPELLINGS.get(argument, [argument])[0]
    flag, (option, fixed) = argument.partition("=")[0], _option_for(argument)
    if option or flag == "--profile":
        ours = "a model's profiles, in a review file"
        if option:
            value = option.metavar if fixed is None else fixed
            ours = option.argument(value, " ")
        return f"{flag} is a flag of trtexec\n  here it is {ours}; `versus init` carries whole trtexec lines over"
    if _NO_PART_OF_THE_ENGINE.fullmatch(flag) or _NOTHING_LIKE_IT.fullmatch(flag):
        return f"{flag} is a flag of trtexec, and versus has none like it\n  leave it out"
    return None
