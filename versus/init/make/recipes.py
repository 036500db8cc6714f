"""Expands the recipe of each target in a Makefile as make would, and hands its commands to the shell reader."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass

from versus.init.make.reader import Makefile, Rule
from versus.init.make.variables import stem_in
from versus.init.reading import DEEPEST, Doubt, NotFollowed, Reading, SkipReason, unknown
from versus.init.shell.reader import Shell
from versus.init.shell.variables import IS_PLAIN_SH

_PREFIXES = re.compile(r"\A(?:[\s@+]|-(?!-))*")


@dataclass(frozen=True)
class _Job:
    """A Makefile rule as it applies to one target, with its patterns filled in."""

    rule: Rule
    target: str
    prerequisites: list[str]
    stem: str


def read_makefile(text: str, first_line: int, reading: Reading) -> None:
    makefile = Makefile(reading)
    makefile.read(text, first_line)
    jobs = _jobs(makefile)
    for job in jobs.values():
        passes_variables_on = job.target in makefile.own_variables and _has_a_job_below(job, jobs)
        if job.target in makefile.includes or passes_variables_on:
            raise NotFollowed(job.rule.line, f"{job.target}:")
    for job in jobs.values():
        _follow_recipe(makefile, job)
    followed = {id(job.rule) for job in jobs.values()}
    for rule in makefile.rules:
        for lines, command in rule.recipe:
            if id(rule) not in followed and "--onnx" in makefile.variables.expand(command):
                reading.explain(lines[0], SkipReason.NOT_REACHED)
    for name, number, names_a_model in makefile.mentions:
        is_unused = names_a_model and name not in makefile.variables.used
        reading.explain(number, SkipReason.UNUSED if is_unused else SkipReason.VARIABLE)


def _has_a_job_below(job: _Job, jobs: dict[str, _Job]) -> bool:
    return any(name in jobs for name in (*job.prerequisites, *job.rule.order_only))


def _applied(rule: Rule, target: str) -> _Job | None:
    """Applies a rule to a target, or returns None if the target does not match the rule's pattern.

    As in make, a pattern with no slash is matched against the file's name, and the folder is put back before the stem.
    """
    if not rule.pattern:
        return _Job(rule, target, rule.prerequisites, unknown("$*"))
    name = target
    if not rule.targets and "/" not in rule.pattern:
        name = os.path.basename(target)
    folder, stem = target.removesuffix(name), stem_in(name, rule.pattern)
    if not stem:
        return None
    needed = [folder + word.replace("%", stem, 1) if "%" in word else word for word in rule.prerequisites]
    return _Job(rule, target, needed, folder + stem)


def _jobs(makefile: Makefile) -> dict[str, _Job]:
    """Returns the rule that makes each target which the Makefile names or needs, with all its prerequisites."""
    named_by: dict[str, list[Rule]] = defaultdict(list)
    for rule in makefile.rules:
        for target in rule.targets:
            named_by[target].append(rule)
    phony = {".PHONY"}.union(*(rule.prerequisites for rule in named_by.pop(".PHONY", ())))
    patterns = [rule for rule in makefile.rules if not rule.targets and rule.pattern]
    jobs, pending = {}, [(target, 0) for target in (*named_by, *makefile.includes)]
    for target, depth in pending:
        makefile.reading.count_steps()
        rules = named_by.get(target, [])
        if not any(rule.recipe for rule in rules) and target not in phony:
            rules = rules + patterns
        # The rule that has the recipe gives the first prerequisites.
        applied = [job for rule in sorted(rules, key=lambda rule: not rule.recipe) if (job := _applied(rule, target))]
        if target in jobs or not applied:
            continue
        if depth > DEEPEST or (applied[1:] and applied[1].rule.recipe):
            raise NotFollowed(applied[-1].rule.line, f"{target}:")
        needed = []
        for job in applied:
            needed += job.prerequisites
            pending += [(name, depth + 1) for name in (*job.prerequisites, *job.rule.order_only)]
        jobs[target] = _Job(applied[0].rule, target, list(dict.fromkeys(needed)), applied[0].stem)
    return jobs


def _follow_recipe(makefile: Makefile, job: _Job) -> None:
    variables, reading, calls = makefile.variables.copy(), makefile.reading, len(makefile.reading.calls)
    for name, text in makefile.own_variables.get(job.target, {}).items():
        variables.assign(name, "=", text)
    for name, path in {"@": job.target, "<": "".join(job.prerequisites[:1]), "*": job.stem}.items():
        variables.define(name, path)
        variables.define(f"{name}D", os.path.dirname(path) or ".")
        variables.define(f"{name}F", os.path.basename(path))
    variables.define("^", " ".join(job.prerequisites))
    environment = {name: variables.expand(f"$({name})") for name in makefile.exported}
    doubts: tuple[Doubt, ...] = ()
    for lines, text in job.rule.recipe:
        for command in re.split(r"(?<!\\)\n", variables.expand(text)):
            shell = Shell(reading, environment=environment, doubts=doubts)
            shell.state.turn(IS_PLAIN_SH, "bash" not in variables.expand("$(SHELL)"))
            prefixes = "".join(_PREFIXES.findall(command))
            shell.read_at(command.removeprefix(prefixes), lines)
            if shell.state.status is False and "-" not in prefixes:
                doubts += (Doubt(lines[0], "has a command that fails, which ends its recipe"),)
    for call in reading.calls[calls:]:
        call.make_target = job.target
