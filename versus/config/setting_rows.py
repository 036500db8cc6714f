"""The kinds of builder setting, and how each is labelled, fitted to a release, and written for trtexec or as code.

`versus --help` imports this file, so it must not import pydantic.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from versus.base.errors import suggest
from versus.base.units import MIB, show_bytes
from versus.config.option_row import Option
from versus.config.values.builder import Switches, letters_and_digits, signed

if TYPE_CHECKING:
    from versus.targets.capabilities import Capabilities, Offers


@dataclass(frozen=True)
class Trtexec:
    """Builder settings, translated into the arguments of trtexec."""

    words: list[str] = dataclasses.field(default_factory=list)
    lacking: list[str] = dataclasses.field(default_factory=list)
    """The names of the settings for which trtexec has no argument."""


@dataclass(frozen=True, kw_only=True)
class Setting(Option):
    """An option that configures TensorRT's builder.

    Its `name` is its field in `Settings` and its key in requests to the worker. In its labels and code templates, {}
    stands for the value.
    """

    labelled: str = "{}"
    label_of_default: str = ""
    tuning: bool = False
    """Whether the setting only tunes the build, so that a release that lacks it can build without it."""
    offered: Callable[[Capabilities], bool] = lambda _: True
    title: str = ""
    """The setting's name in messages, where it completes "no target has …" and "trtexec has no flag for …"."""
    since: str = ""
    """The first release with the setting. If this is given, a run in which no target has the setting is refused."""
    in_python: tuple[str, ...] = ()
    """Python lines that apply the setting after parsing. They use `trt`, `builder`, `network` and `config`."""
    in_cpp: tuple[str, ...] = ()

    def label(self, value: Any) -> str:
        return self.labelled.format(value)

    def name_of(self, value: Any) -> str:
        """The name in reports for a build with this value, where it is compared with a build with another value."""
        if is_default(value):
            return self.label_of_default or f"the default {self.key.replace('_', ' ')}"
        return self.label(value)

    def option_value(self, value: Any) -> Any:
        """Converts one value of the setting into the option's value: a list of one, if the option takes a list."""
        if self.value_type.is_sweep and value is not None:
            return [value]
        return value

    def field_value(self, item: Any) -> Any:
        """Converts one item of the option's value into the value of the setting's field in `Settings`."""
        return item

    def text(self, value: Any) -> str:
        """The text that follows the flag on a command line, to give the setting this value."""
        (text,) = self.flag_texts(self.option_value(value))
        return text

    def parts(self, value: Any) -> list[Any]:
        """Splits a value into pieces that a release can support or lack one by one."""
        return [value]

    def combined(self, first: Any, second: Any) -> Any:
        """Merges two values of the setting. The second wins where they conflict."""
        return second

    def is_offered(self, part: Any, offers: Capabilities) -> bool:
        return self.offered(offers)

    def fitted(self, part: Any, offers: Capabilities) -> Any:
        """The value to set on a release, or None if the release lacks the setting or has this value by default."""
        if self.is_offered(part, offers):
            return part
        return None

    def respelt(self, value: Any, offers: Offers) -> Any:
        """The value with any enum members spelt as the releases under test spell them."""
        return value

    def problems(self, value: Any, offers: Offers) -> list[str]:
        """The error messages for a value, or for parts of it, that none of the releases under test supports."""
        if not self.since or any(self.is_offered(value, release) for release in offers.values()):
            return []
        fix = f"add {self.since} as a target, or drop {self.flag}"
        return [f"no target has {self.title}, which came with {self.since}\n  {fix}"]

    def code(self, lines: tuple[str, ...], value: Any) -> list[str]:
        """Fills in the code templates `lines`, such as `in_python` or `in_cpp`, for this value."""
        return [line.format(value) for line in lines]

    def in_trtexec(self, value: Any, offers: Capabilities) -> Trtexec:
        """Translates this value into the arguments of a release's trtexec."""
        for argument, meaning in self.trtexec.items():
            if meaning is None:
                return Trtexec([f"{argument}={value}"])
            if meaning == value:
                return Trtexec([argument])
        if self.title:
            return Trtexec(lacking=[self.title])
        return Trtexec()


def is_default(value: object) -> bool:
    """Whether this value leaves a setting at the release's default. The number 0 counts as a real value."""
    return value is None or value is False or value == {}


class Number(Setting):
    """An integer setting, such as the optimization level. A release's probe tells if it exists, and its default."""

    def is_offered(self, part: int, offers: Capabilities) -> bool:
        return self.name in offers.numbers

    def fitted(self, part: int, offers: Capabilities) -> int | None:
        if self.name not in offers.numbers or offers.numbers[self.name] == part:
            return None
        return part


class AverageTimings(Number):
    """The setting for how many timings of each tactic the builder averages."""

    def fitted(self, part: int, offers: Capabilities) -> int | None:
        # TensorRT-RTX takes the setting, but builds with no GPU and so times no tactics.
        if offers.product == "rtx":
            return None
        return super().fitted(part, offers)


@dataclass(frozen=True, kw_only=True)
class EnumSetting(Setting):
    """A setting whose value is the name of one member of a TensorRT enum."""

    tuning: bool = True
    first_releases: Mapping[str, tuple[int, int]] = dataclasses.field(default_factory=dict)
    """The first TensorRT release with each enum member, for members that are newer than the setting."""

    def label(self, value: str) -> str:
        return self.labelled.format(self.text(value))

    def is_offered(self, part: str, offers: Capabilities) -> bool:
        return self.offered(offers) and offers.trtexec_release >= self.first_releases.get(part, (0, 0))

    def in_trtexec(self, value: str, offers: Capabilities) -> Trtexec:
        return super().in_trtexec(self.text(value), offers)


def reduced_precisions(precision: str | None) -> list[str]:
    """The precisions below FP32 that a value such as `fp16+int8` requires of a release.

    `best` requires FP16 and INT8; it adds BF16 only where that exists.
    """
    parts = set((precision or "").replace("best", "fp16+int8").split("+"))
    return sorted(parts - {"", "fp32"})


class Precision(Setting):
    """The precision setting, such as `fp16` or `fp16+int8`.

    It is never dropped: a release that has no flag for a precision needs a model that is already in that precision.
    """

    def fitted(self, part: str, offers: Capabilities) -> str | None:
        if "best" in part and offers.gpu_has_bf16:
            part += "+bf16"
        supported = [name for name in reduced_precisions(part) if name.upper() in offers.flags]
        if not supported:
            return None
        return "+".join(supported)

    def code(self, lines: tuple[str, ...], value: str) -> list[str]:
        code = []
        for name in reduced_precisions(value):
            code += [line.format(name.upper()) for line in lines]
        return code

    def in_trtexec(self, value: str, offers: Capabilities) -> Trtexec:
        return _flags_in_trtexec({name.upper(): True for name in reduced_precisions(value)}, offers)


class WarmCache(Setting):
    """The setting that builds with a timing cache which an earlier build has filled."""

    def field_value(self, item: bool | str) -> bool:
        # Which cache that is belongs to the model, so that this stays the one switch for using a cache.
        return bool(item)

    def in_trtexec(self, value: bool, offers: Capabilities) -> Trtexec:
        return Trtexec([f"--timingCacheFile=timing-{offers.version}.cache"])


class Workspace(Setting):
    """The setting that limits the builder's workspace, in bytes."""

    def name_of(self, value: int | None) -> str:
        if not value:
            return "the native workspace"
        return f"a workspace of {show_bytes(value)}"

    def in_trtexec(self, value: int, offers: Capabilities) -> Trtexec:
        # A bare number of MiB is the one form that every release reads alike.
        if offers.trtexec_release < (8, 4):
            return Trtexec([f"--workspace={value // MIB}"])
        return Trtexec([f"--memPoolSize=workspace:{value / MIB:.15g}"])


class ComputeCapability(Setting):
    """The setting for the GPU generation to build for, as 75 for compute capability 7.5.

    Only TensorRT-RTX builds for another GPU than the one that it runs on.
    """

    def problems(self, value: int, offers: Offers) -> list[str]:
        known: set[int] = set()
        for release in offers.values():
            known.update(release.compute_capabilities)
        if value in known:
            return []
        fix = "remove compute_capability, since it is for TensorRT-RTX; TensorRT builds for the GPU chosen with --gpu"
        if known:
            fix = f"choose from {', '.join(map(str, sorted(known)))}"
        return [f"no target can build for compute capability {value / 10}\n  {fix}"]


@dataclass(frozen=True, kw_only=True)
class SwitchSet(Setting):
    """A setting that turns members of a TensorRT enum on or off, such as tactic sources.

    Its first code template turns a member on, and its second turns one off.
    """

    tuning: bool = True

    def label(self, value: Switches) -> str:
        return ", ".join(map(signed, self.parts(value)))

    def parts(self, value: Switches) -> list[Switches]:
        return [{name: on} for name, on in value.items()]

    def combined(self, first: Switches, second: Switches) -> Switches:
        return first | second

    def _defaults(self, offers: Capabilities) -> Switches:
        return offers.switches.get(self.name, {})

    def is_offered(self, part: Switches, offers: Capabilities) -> bool:
        return all(name in self._defaults(offers) for name in part)

    def fitted(self, part: Switches, offers: Capabilities) -> Switches | None:
        defaults = self._defaults(offers)
        changed = {name: on for name, on in part.items() if name in defaults and defaults[name] != on}
        if not changed:
            return None
        return changed

    def respelt(self, value: Switches, offers: Offers) -> Switches:
        spellings = {}
        for release in offers.values():
            for name in self._defaults(release):
                spellings[letters_and_digits(name)] = name
        return {spellings.get(letters_and_digits(name), name): on for name, on in value.items()}

    def problems(self, value: Switches, offers: Offers) -> list[str]:
        offered: set[str] = set()
        listings = []
        for target, release in offers.items():
            names = self._defaults(release)
            offered.update(names)
            listings.append(f"{target} has: {', '.join(names) or 'none'}")
        problems = []
        for name in value:
            # TF32 has a flag of its own, which means the same on a release that never had it.
            if name not in offered and name != "TF32":
                cause = f"no target has {self.title} {name!r}{suggest(name, offered)}"
                problems.append("\n  ".join([cause, *listings]))
        return problems

    def code(self, lines: tuple[str, ...], value: Switches) -> list[str]:
        if not lines:
            return []
        turn_on, turn_off = lines
        code = []
        for name, on in value.items():
            template = turn_on if on else turn_off
            code.append(template.format(name))
        return code


class Previews(SwitchSet):
    def in_trtexec(self, value: Switches, offers: Capabilities) -> Trtexec:
        names = offers.trtexec_names()
        known = {names[name]: on for name, on in value.items() if name in names}
        lacking = [name for name in value if name not in names]
        if not known:
            return Trtexec(lacking=lacking)
        return Trtexec([f"--preview={signed(known)}"], lacking)


class Tactics(SwitchSet):
    def in_trtexec(self, value: Switches, offers: Capabilities) -> Trtexec:
        if offers.trtexec_release < (8, 0):
            old_spellings = {"CUBLAS": "cublas", "CUBLAS_LT": "cublasLt"}
            value = {old_spellings.get(name, name): on for name, on in value.items()}
        return Trtexec([f"--tacticSources={signed(value)}"])


class ParserFlags(SwitchSet):
    def in_trtexec(self, value: Switches, offers: Capabilities) -> Trtexec:
        """Translates parser flags into trtexec's arguments.

        Each argument turns a flag away from its default, and `value` holds only such changes, so on and off need not be
        told apart.
        """
        names = offers.trtexec_names()
        words = [names[name] for name in value if name in names]
        lacking = [name for name in value if name not in names]
        return Trtexec(words, lacking)


class BuilderFlags(SwitchSet):
    def is_offered(self, part: Switches, offers: Capabilities) -> bool:
        """Whether the release has the flags that are turned on. One that is turned off need not exist."""
        return all(name in offers.flags for name, on in part.items() if on)

    def in_trtexec(self, value: Switches, offers: Capabilities) -> Trtexec:
        return _flags_in_trtexec(value, offers)


def _flags_in_trtexec(flags: Switches, offers: Capabilities) -> Trtexec:
    """Translates builder flags into trtexec's arguments. Only TF32 has an argument that turns it off."""
    names, translated = offers.trtexec_names(), Trtexec()
    for name, on in flags.items():
        if name == "TF32" and not on:
            translated.words.append("--noTF32")
        elif on and name in names:
            translated.words.append(names[name])
        else:
            translated.lacking.append(name)
    return translated
