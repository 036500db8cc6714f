"""One set of builder settings."""

from versus.record import Record
from versus.units import show_bytes

SWITCH_KINDS = {"previews": "preview feature", "tactics": "tactic source", "flags": "builder flag"}
SWITCH_FLAGS = {"previews": "--preview", "tactics": "--tactic-sources", "flags": "--builder-flag"}


def signed(switches: dict[str, bool]) -> str:
    return ",".join(("+" if on else "-") + name for name, on in switches.items())


class Settings(Record):
    """What is absent stays at the release's default."""

    level: int | None = None
    previews: dict[str, bool] = {}
    tactics: dict[str, bool] = {}
    flags: dict[str, bool] = {}
    threads: int | None = None
    warm_cache: bool = False
    precision: str | None = None
    """Such as `fp16`, or `fp16+int8`."""
    workspace: int | None = None
    compute_capability: int | None = None
    batch: int | None = None

    def switches(self, kind: str) -> dict[str, bool]:
        return {"previews": self.previews, "tactics": self.tactics, "flags": self.flags}[kind]

    def reduced_precisions(self) -> list[str]:
        return [part for part in (self.precision or "").split("+") if part not in ("", "fp32")]

    def builder_flags(self) -> dict[str, bool]:
        return self.flags | {part.upper(): True for part in self.reduced_precisions()}

    def tuning(self) -> dict[str, "Settings"]:
        """Each tuning setting on its own, by its label."""
        parts = {f"level {self.level}": Settings(level=self.level)} if self.level is not None else {}
        for kind in SWITCH_KINDS:
            for name, on in self.switches(kind).items():
                parts[signed({name: on})] = Settings().but(**{kind: {name: on}})
        if self.threads is not None:
            parts[f"{self.threads} threads"] = Settings(threads=self.threads)
        if self.warm_cache:
            parts["a warm timing cache"] = Settings(warm_cache=True)
        return parts

    def plus(self, other: "Settings") -> "Settings":
        changes = other.model_dump(exclude_defaults=True)
        return self.but(**changes | {kind: self.switches(kind) | other.switches(kind) for kind in SWITCH_KINDS})

    def keeping(self, labels: list[str]) -> "Settings":
        """These settings, with only the named tuning settings."""
        kept = self.but(level=None, previews={}, tactics={}, flags={}, threads=None, warm_cache=False)
        for label, part in self.tuning().items():
            kept = kept.plus(part) if label in labels else kept
        return kept

    def label(self, workspace: bool = False) -> str:
        parts = [self.precision, self.batch and f"batch {self.batch}", *self.tuning()]
        parts += [self.compute_capability and f"SM{self.compute_capability}"]
        parts += [f"workspace {show_bytes(self.workspace) if self.workspace else 'native'}"] * workspace
        return ", ".join(str(part) for part in parts if part)
