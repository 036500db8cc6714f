"""The builder settings of one build, and the ways to combine them and fit them to a release."""

from collections.abc import Callable, Iterable
from typing import Any

from versus.base.record import Record
from versus.config.data_type_rows import formats_in
from versus.config.options import OPTIONS
from versus.config.setting_rows import Setting, is_default, reduced_precisions
from versus.config.values.data_types import Pins
from versus.targets.capabilities import Capabilities, Offers

TF32 = "tf32"
"""The key of --tf32, the one builder option that has no field in `Settings`, since it is stored as a builder flag."""


class Settings(Record):
    """The builder settings of one build.

    A field at its default leaves the release's own default in force. There is a field for each setting in the table of
    options, in the order in which labels list them.
    """

    workspace: int | None = None
    precision: str | None = None
    strongly_typed: bool = False
    layer_precision: Pins = {}
    layer_output_type: Pins = {}
    precision_constraints: str | None = None
    input_format: str | None = None
    output_format: str | None = None
    batch: int | None = None
    level: int | None = None
    previews: dict[str, bool] = {}
    tactics: dict[str, bool] = {}
    flags: dict[str, bool] = {}
    parser_flags: dict[str, bool] = {}
    decomposable_attention: bool = False
    max_tactics: int | None = None
    tiling_level: str | None = None
    avg_timing: int | None = None
    aux_streams: int | None = None
    hardware_compatibility: str | None = None
    profiling_verbosity: str | None = None
    threads: int | None = None
    warm_cache: bool = False
    compute_capability: int | None = None

    @classmethod
    def of(cls, setting: Setting, value: Any) -> "Settings":
        """Makes settings in which only this one setting is given. A value of None gives none at all."""
        if value is None:
            return cls()
        return cls(**{setting.name: value})

    @classmethod
    def together(cls, parts: Iterable["Settings"]) -> "Settings":
        """Merges several sets of settings into one. Where two give the same setting, the later wins."""
        values: dict[str, Any] = {}
        for part in parts:
            for setting, value in part.given():
                values[setting.name] = setting.combined(values.get(setting.name, value), value)
        return cls(**values)

    def given(self) -> list[tuple[Setting, Any]]:
        """The settings that are not at their defaults, each with its value, in the order of the fields."""
        given = []
        for setting in SETTINGS:
            value = getattr(self, setting.name)
            if not is_default(value):
                given.append((setting, value))
        return given

    def plus(self, other: "Settings") -> "Settings":
        return Settings.together([self, other])

    def replaced(self, names: Iterable[str], other: "Settings") -> "Settings":
        """Resets the named settings to their defaults, and merges `other` in.

        TF32 is kept even if the builder flags are reset, since it has an option of its own.
        """
        defaults = Settings()
        kept = self.but(**{name: getattr(defaults, name) for name in names})
        tf32 = Settings(flags={name: on for name, on in self.flags.items() if name == "TF32"})
        return Settings.together([kept, tf32, other])

    def parts(self) -> list["Settings"]:
        """Splits the settings into pieces that each hold one setting, or one flag, preview or tactic source."""
        parts = []
        for setting, value in self.given():
            parts += [Settings.of(setting, part) for part in setting.parts(value)]
        return parts

    def tuning(self) -> list["Settings"]:
        """The pieces of these settings that only tune the build, so that a release that lacks them can do without."""
        tuning_parts = []
        for part in self.parts():
            if all(setting.tuning for setting, _ in part.given()):
                tuning_parts.append(part)
        return tuning_parts

    def without(self, parts: list["Settings"]) -> "Settings":
        return Settings.together(part for part in self.parts() if part not in parts)

    def is_offered(self, offers: Capabilities) -> bool:
        """Whether a release supports every one of these settings."""
        return all(setting.is_offered(value, offers) for setting, value in self.given())

    def fitted(self, offers: Capabilities) -> "Settings":
        """A copy with only the settings that a release supports and that differ from its defaults."""
        parts = [Settings.of(setting, setting.fitted(value, offers)) for setting, value in self.given()]
        fitted = Settings.together(parts)
        flags = fitted.builder_flags()
        has_constraints = any(on and name.endswith("_PRECISION_CONSTRAINTS") for name, on in flags.items())
        if fitted.pinned_names() and not has_constraints:
            # Without precision constraints, the builder would ignore the pins.
            return fitted.but(precision_constraints="OBEY")
        return fitted

    def pinned_names(self) -> list[str]:
        """The names or patterns of the layers whose precision or output type is set."""
        return list(self.layer_precision | self.layer_output_type)

    def with_pins_changed(self, change: Callable[[Pins], Pins]) -> "Settings":
        """A copy in which `change` was applied to the layers' precisions and to their output types."""
        return self.but(layer_precision=change(self.layer_precision), layer_output_type=change(self.layer_output_type))

    @property
    def has_formats(self) -> bool:
        return bool(self.input_format or self.output_format)

    def io_types(self) -> list[str]:
        """The data types that --input-format and --output-format ask for."""
        return [kind for kind, _ in formats_in(self.input_format) + formats_in(self.output_format) if kind]

    def respelt(self, offers: Offers) -> "Settings":
        """A copy in which flags, previews and tactic sources are spelt as the releases under test spell them."""
        return Settings(**{setting.name: setting.respelt(value, offers) for setting, value in self.given()})

    def reduced_precisions(self) -> list[str]:
        return reduced_precisions(self.precision)

    def builder_flags(self) -> dict[str, bool]:
        """The state of each BuilderFlag that is set, including those for the precision and its constraints."""
        flags = dict(self.flags)
        for precision in self.reduced_precisions():
            flags[precision.upper()] = True
        if self.precision_constraints:
            flags[f"{self.precision_constraints.upper()}_PRECISION_CONSTRAINTS"] = True
        return flags

    def for_the_worker(self) -> dict[str, Any]:
        """The settings by their field names, with the precision and its constraints among the builder flags."""
        return self.model_dump() | {"flags": self.builder_flags()}

    def label(self) -> str:
        """Describes the settings in words.

        It leaves out that pinned precisions are obeyed, and output types that only repeat those precisions.
        """
        shown = self
        if self.pinned_names() and self.precision_constraints == "OBEY":
            shown = shown.but(precision_constraints=None)
        if self.layer_precision and self.layer_output_type == self.layer_precision:
            shown = shown.but(layer_output_type={})
        labels = [setting.label(value) for setting, value in shown.given()]
        return ", ".join(filter(None, labels))


_ROWS = {option.name: option for option in OPTIONS.values() if isinstance(option, Setting)}
SETTINGS = tuple(_ROWS[name] for name in Settings.model_fields)
