"""Works out which environment variables that may change a build were set when the candidate was measured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from versus.store.run import Environment
from versus.worker.machine import TF32_VARIABLE, digest_of

_SWITCHES = {digest_of(value): value for value in ("", *map(str, range(257)))}
"""Maps digests back to small numbers. A run stores only digests of variables, since a value may be secret."""
_SAY_WHERE_OR_WHAT = re.compile(
    r".*(PATH|_HOME|_ROOT|_VERSION)|TRTEXEC|CUDA_CACHE_DISABLE|CUDA_MODULE_LOADING"
    # NVIDIA's container images set these, and a run inside one inherits them.
    r"|NV_\w+_PACKAGE\w*|NVIDIA_(DRIVER_CAPABILITIES|PRODUCT_NAME|REQUIRE_\w+|BUILD_(ID|REF))"
)
"""Matches variables that are not exported: they describe an installation, or versus sets them for its timings."""


@dataclass(frozen=True)
class BuildVariables:
    """The environment variables that were set for the candidate's builds, and that may affect an engine."""

    known: dict[str, str]
    """The variables that had the same known value on every machine, with that value."""
    unknown: list[str]
    """The names of the variables whose value is unknown, differed between machines, or cannot be set by a shell."""

    @classmethod
    def of(cls, environments: Sequence[Environment]) -> "BuildVariables":
        """Collects the variables from the candidate's environment on each machine."""
        machines = [_set_in(environment) for environment in environments]
        known, unknown = {}, []
        for name in sorted(set().union(*machines)):
            value, *others = {variables.get(name) for variables in machines}
            if value is not None and not others and name.isascii() and name.isidentifier():
                known[name] = value
            else:
                unknown.append(name)
        return cls(known, unknown)

    @property
    def to_unset(self) -> list[str]:
        """The variables that are known to change an engine, and that were not set for the judged builds."""
        if TF32_VARIABLE in self.known or TF32_VARIABLE in self.unknown:
            return []
        return [TF32_VARIABLE]

    def cautions(self) -> list[str]:
        """Warnings that tell the user to set the same variables when building and running the engines."""
        lines = []
        if self.known:
            settings = " ".join(f"{name}={value}" for name, value in self.known.items())
            lines.append(f"It was judged with {settings}. build.sh sets that; set it where the engines run, too.")
        if self.unknown:
            lines.append(
                f"It was judged with {', '.join(self.unknown)} set, which may change a build. "
                "The run has no one value to give, so set that as it was before you build."
            )
        return lines


def _set_in(environment: Environment) -> dict[str, str | None]:
    """The variables that were set for one target, by name, with None for a value that is not known."""
    values: dict[str, str | None] = {}
    # A container gets none of the host's variables, and whoever builds in its image has the image's own.
    if environment.variables and not environment.image:
        for name, digest in environment.variables.items():
            if not _SAY_WHERE_OR_WHAT.fullmatch(name):
                values[name] = _SWITCHES.get(digest)
    if TF32_VARIABLE in environment.facts:
        values[TF32_VARIABLE] = environment.facts[TF32_VARIABLE]
    return values
