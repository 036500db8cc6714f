"""What a release offers: expected from a shipped table, until its probe says."""

import csv
from dataclasses import dataclass
from functools import cache

from versus.paths import shipped
from versus.record import Record
from versus.targets.images import RTX_RELEASES
from versus.targets.target import Engine, Target, numbers


class Capabilities(Record):
    """Names that the builder takes, each with its default."""

    engine: Engine
    version: str
    previews: dict[str, bool] = {}
    tactics: dict[str, bool] = {}
    flags: dict[str, bool] = {}
    level: int | None = None
    threads: int | None = None
    timing_cache: bool = False
    compute_capabilities: list[int] = []


@dataclass(frozen=True)
class Switch:
    """One row of the table: a name that the releases from `first` up to `before` have."""

    engine: str
    kind: str
    name: str
    first: str
    before: str
    default: str
    trtexec: str

    def is_in(self, engine: str, version: str) -> bool:
        release = numbers(version)
        in_range = numbers(self.first) <= release and (not self.before or release < numbers(self.before))
        return engine == self.engine and in_range


@cache
def switches() -> tuple[Switch, ...]:
    with (shipped("containers") / "capabilities.csv").open(encoding="utf-8") as file:
        return tuple(Switch(**{**row, "name": name}) for row in csv.DictReader(file) for name in row["name"].split())


def expected(target: Target) -> Capabilities | None:
    """None for a target that only its probe can tell about."""
    engine, version = target.engine, target.version
    if not engine or not version:
        return None
    rows = [row for row in switches() if row.is_in(engine, version)]

    def defaults(kind: str) -> dict[str, bool]:
        return {row.name: row.default == "on" for row in rows if row.kind == kind}

    def since(*release: int) -> bool:
        return engine == "rtx" or (engine == "tensorrt" and numbers(version) >= release)

    return Capabilities(
        engine=engine,
        version=version,
        previews=defaults("previews"),
        tactics=defaults("tactics"),
        flags=defaults("flags"),
        level=3 if since(8, 6) else None,
        threads=1 if since(8, 4) else None,
        timing_cache=engine == "tensorrt" and since(8),
        compute_capabilities=[int(name) for name in defaults("compute_capabilities")],
    )


def is_in_table(target: Target) -> bool:
    """A release newer than the table may have names that the table lacks."""
    newest = {"tensorrt": (11, 4), "rtx": numbers(RTX_RELEASES[-1])[:2]}
    if not target.engine or not target.version:
        return False
    return target.engine == "ort" or numbers(target.version)[:2] <= newest[target.engine]


def documented_opset(target: Target) -> int | None:
    """The newest ONNX opset that a release's documentation lists, where that is known."""
    release = numbers(target.version or "")[:2]
    if target.engine != "tensorrt" or not release:
        return None
    newest = (((7, 1), 11), ((8, 2), 13), ((8, 6), 17), ((9, 3), 19), ((10, 1), 20), ((11, 2), 24))
    return next((opset for last, opset in newest if release <= last), None)
