"""Chooses the candidate to export, and what to ship for each of its builds: the build itself, a remedy, or nothing."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from versus.base.errors import InputError, suggest
from versus.base.units import listing
from versus.config.metrics import STATUS
from versus.explain.analysis import Analysis, Explained
from versus.explain.shipping import passing
from versus.export.cautions import cautions
from versus.export.held_back import with_its_data
from versus.inputs.users_data import UsersData
from versus.judge.case import JudgedCase
from versus.judge.obstacles import strictly_incomplete
from versus.judge.row import Row
from versus.judge.verdict import Judgement
from versus.models.model import Model
from versus.plan.case import Build, Case, Pair
from versus.report.words import rows
from versus.report.words.targets import names_of
from versus.search.proof import has_no_engine, is_proven, passes
from versus.store.run import Run, RunKind
from versus.store.secrets import Secrets
from versus.targets.capabilities import Capabilities


@dataclass(frozen=True, kw_only=True)
class ExportedCache:
    """A timing cache in the export's `caches/`, and the machines that it fits. Its fields are keys of the manifest."""

    path: str
    """The path of the cache, relative to the export."""
    sha256: str
    release: str
    """The exact version of TensorRT that filled the cache."""
    gpu: str | None
    """The name of the model of GPU on which the cache was filled, or None if the run does not know it."""


@dataclass(frozen=True, kw_only=True)
class Shipped:
    """A model and its builder settings that passed on the candidate, and so go into the export."""

    name: str
    """The name of the build, which is unique in the export."""
    model: Model
    asked: Case
    """The case that the user asked for, before any remedy."""
    cases: list[JudgedCase]
    """The results in which the build passed, one for each host and GPU that measured it."""
    cautions: list[str]
    """Warnings for whoever deploys this build."""
    engine_path: str = ""
    """Where the exported scripts put the engine, in the form of `Files.path_to`. `with_engine_places` sets it."""
    has_the_teams_place: bool = False
    """Whether `engine_path` is the model's `save_engine`, as opposed to a place in the export's `built/`."""
    timing_caches: dict[str, ExportedCache] = field(default_factory=dict)
    """The build's timing cache for each host and GPU that has a good one, by slot id. `with_timing_caches` sets it."""
    was_tuned_without_its_cache: bool = False
    """Whether the team builds with a timing cache, which `versus tune` set aside and the export gives back."""

    @property
    def planned(self) -> Case:
        """The case that passed: either the one that the user asked for, or that case with a remedy."""
        return self.cases[0].planned

    @property
    def build(self) -> Build:
        return self.planned.candidate

    @property
    def remedy(self) -> str | None:
        """The change of settings that made the build pass, or None if it needed none."""
        if self.planned.is_alternative:
            return self.planned.change_label
        return None

    @property
    def distinct_timing_caches(self) -> list[ExportedCache]:
        """The build's timing caches, each once, though several machines may share one."""
        return list(dict.fromkeys(self.timing_caches.values()))

    def keeps_a_cache(self, build: Build) -> bool:
        """Whether the team keeps a timing cache for this side's build from one run of its script to the next."""
        return build.settings.warm_cache or self.was_tuned_without_its_cache

    @property
    def offers(self) -> Pair[Capabilities]:
        """The capabilities of the baseline's and the candidate's release."""
        environments = self.cases[0].slot.environments
        return Pair(*(environments[build.target].capabilities for build in self.planned.builds))


@dataclass(frozen=True, kw_only=True)
class LeftOutBuild:
    """A build that the export does not ship, and the reason."""

    name: str
    model: str
    reason: str
    is_undecided: bool

    @property
    def sentence(self) -> str:
        if self.is_undecided:
            return f"UNDECIDED: {self.name}: {self.reason}"
        return f"LEFT OUT: {self.name}: {self.reason}"


def candidate_of(analysis: Analysis, typed: str | None) -> Judgement:
    """The candidate to export: the one that --target names, or else the only one, or else the recommended one."""
    run = analysis.run
    known = {judgement.candidate: judgement for judgement in analysis.judgements}
    if run.kind is RunKind.REDUCE:
        raise InputError("this run is a reduction, which holds only a part of a model\n  export the run it came from")
    if run.spec.verification:
        raise InputError("this run verified the engines of an export, and judged no build\n  export the review's run")
    fix = f"give --target one of: {', '.join(known)}"
    if typed is None:
        if len(known) == 1:
            return analysis.judgements[0]
        if analysis.recommended:
            return analysis.recommended
        raise InputError(f"no candidate of this run is recommended\n  {fix}")
    if typed in known:
        return known[typed]
    meant = [name for name in known if run.as_found(name).is_called(typed)]
    if len(meant) == 1:
        return known[meant[0]]
    if meant:
        raise InputError(f"--target {typed} could be {listing(meant)}\n  {fix}")
    if run.as_found(run.targets[0].id).is_called(typed):
        raise InputError(f"--target {typed} is the baseline\n  {fix}")
    raise InputError(f"this run has judged no candidate called {typed!r}{suggest(typed, known)}\n  {fix}")


def choose(analysis: Analysis, candidate: str) -> tuple[list[Shipped], list[LeftOutBuild]]:
    """Splits a candidate's builds into those that are shipped and those left out, in the order of the run's models."""
    run = analysis.run
    results = _results_by_build(analysis, candidate)
    shipped, left_out = [], []
    taken_names = Counter[str]()
    data = UsersData()
    for model in run.models:
        builds = results[model.name]
        if not builds:
            reason = "it was not measured"
            left_out.append(LeftOutBuild(name=model.name, model=model.name, reason=reason, is_undecided=True))
        for group in builds.values():
            asked = group[0].case.planned
            title = model.name
            if len(builds) > 1:
                title += f" · {asked.asked.candidate.label() or 'default'}"
            # In an [[accept]] entry, a * would stand for other names too.
            name = _distinct(title.replace("*", "_"), taken_names)
            cases = passing(group)
            if asked.candidate.is_loaded:
                reason = "its candidate is an engine file, so no build of it was judged; ship that file itself"
                left_out.append(LeftOutBuild(name=name, model=model.name, reason=reason, is_undecided=False))
            elif not cases:
                left_out.append(_why_not(run, name, group))
            elif not _was_measured_everywhere(run, model.name, candidate):
                reason = "one of the run's machines has not measured it"
                left_out.append(LeftOutBuild(name=name, model=model.name, reason=reason, is_undecided=True))
            else:
                shipped.append(_shipped(run, name, asked, cases, data))
    return shipped, left_out


def _results_by_build(analysis: Analysis, candidate: str) -> dict[str, dict[str, list[Explained]]]:
    """A candidate's results on every machine, keyed by model and then by build, in the order of the plan."""
    order = {}
    for slot in analysis.run.slots:
        for position, planned in enumerate(slot.pairings):
            order[planned.id] = position
    results: dict[str, dict[str, list[Explained]]] = defaultdict(lambda: defaultdict(list))
    for explained in sorted(analysis.gating(), key=lambda explained: order[explained.case.planned.id]):
        case = explained.case
        if case.candidate_id == candidate:
            results[case.planned.model][case.planned.candidate.id].append(explained)
    return results


def _shipped(run: Run, name: str, asked: Case, cases: list[JudgedCase], data: UsersData) -> Shipped:
    model, data_cautions = with_its_data(run.model(asked.model), run.spec.terms_for(asked.model), data)
    all_cautions = [*cautions(model, cases, names_of(run)), *data_cautions]
    return Shipped(name=name, model=model, asked=asked, cases=cases, cautions=all_cautions)


def _distinct(name: str, taken: Counter[str]) -> str:
    """Makes a name unique, by adding a number if it is already in `taken`, and records it there."""
    taken[name] += 1
    if taken[name] == 1:
        return name
    return _distinct(f"{name} ({taken[name]})", taken)


def _was_measured_everywhere(run: Run, model: str, candidate: str) -> bool:
    """Whether every machine of a run measured a model. In a run joined from shards, a machine may lack its shard."""
    slots = [slot for slot in run.host_slots if candidate in slot.targets and not slot.skipped]
    machines_per_shard = Counter(slot.shard for slot in slots if slot.shard)
    for slot in slots:
        if model not in slot.models:
            continue
        if slot.lacks_plan:
            return False
        if slot.shard and machines_per_shard[slot.shard] < max(machines_per_shard.values()):
            return False
    return True


def _row_in_the_way(case: JudgedCase) -> Row:
    """The result that keeps a case from being shipped. An accepted fault does so only if it leaves no engine."""
    if case.is_bad:
        return case.worst
    if has_no_engine(case):
        return case.row_of(STATUS) or case.worst
    return case.shared_fault or case.worst


def _is_settled(case: JudgedCase) -> bool:
    """Whether a case was shown to be unfit to ship, as opposed to being undecided."""
    return case.is_bad or has_no_engine(case) or case.shared_fault is not None


def _reason(run: Run, explained: Explained) -> str:
    """Says why a case cannot be shipped, and why no remedy takes its place."""
    case = explained.case
    if not _is_settled(case):
        if strictly_incomplete([case]):
            return f"it is judged with --strict, and was not tested with {' '.join(case.not_carried)}"
        if not any(row.gates for row in case.rows):
            return "nothing that gates was compared"
    row = _row_in_the_way(case)
    reason = rows.sentence(row, names_of(run))
    if row.is_accepted:
        reason += "; that is accepted, but leaves no engine to ship"
    elif any(is_proven(remedy.case, case) for remedy in explained.remedies):
        reason += "; no one remedy was measured and passed on every machine"
    elif explained.remedies:
        reason += "; no remedy was shown to pass every gating row"
    elif row is case.shared_fault:
        reason += "; look for a cure with `versus resume --try-remedies`, or accept it with `versus report --accept`"
    return reason


def _why_not(run: Run, name: str, group: list[Explained]) -> LeftOutBuild:
    """Explains why a build is left out, from its results on every machine. A proven fault goes before a doubt."""
    failing = [explained for explained in group if not passes(explained.case)]
    worst = min(failing, key=lambda explained: not _is_settled(explained.case))
    case = worst.case
    reason = _reason(run, worst)
    if run.spans_hosts:
        reason = f"on {case.slot.host}, {reason}"
    reason = Secrets(run.models).masked(reason)
    return LeftOutBuild(name=name, model=case.planned.model, reason=reason, is_undecided=not _is_settled(case))
