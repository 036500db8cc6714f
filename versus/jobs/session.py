"""One segment of one slot: start the targets, measure until the rule says stop, then diagnose."""

import importlib.util
import sys
from contextlib import ExitStack, closing
from dataclasses import replace

from versus.analysis.comparison import STATUS, Case
from versus.analysis.judge import Judge
from versus.errors import InputError, MachineError
from versus.events import Listener, Stop
from versus.jobs import doctor
from versus.jobs.prepare import make_plan, read_protocol
from versus.jobs.site import Site
from versus.measure.outputs import OutputStore
from versus.measure.rounds import Rounds, lead_builds
from versus.measure.station import Station, bundle
from versus.models import starter
from versus.models.inspection import inspect
from versus.models.model import Model
from versus.models.shapes import Wishes, resolve
from versus.options import Options
from versus.plan.planner import Build, sides
from versus.plan.remedies import remedies
from versus.runtimes import scratch
from versus.runtimes.locks import owner, turn
from versus.store.folder import RunFolder
from versus.store.records import REFERENCE, Environment, Sample, Slot
from versus.targets.target import Target
from versus.units import show_seconds

_WAITED = "Another versus was using this machine, and this run waited for its turn."


class Session:
    def __init__(self, folder: RunFolder, slot_id: str, listener: Listener, stop: Stop) -> None:
        self._folder, self._id, self._listener, self._stop = folder, slot_id, listener, stop
        run = folder.run
        self._options, self._protocol = run.options, read_protocol(run.options)
        self._site = Site(run.options, self.slot.address)
        self._targets = [run.target(name) for name in self.slot.targets]
        names = set(self.slot.models)
        self._models = {model.name: model for model in run.models if model.name in names}
        self._stations: dict[str, Station] = {}
        self._task = "Measuring" + (f" on {self.slot.address}" if self.slot.address else "")
        file = inspect(starter.generated("canary"))
        self._canary = Model(
            name="canary", file=file, source=file.path, sizes=resolve("canary", file.inputs, Wishes())[0]
        )

    @property
    def slot(self) -> Slot:
        return self._folder.slot(self._id)

    def _samples(self) -> list[Sample]:
        return [sample for sample in self._folder.samples if sample.slot == self._id]

    def _judge(self) -> Judge:
        return Judge(self._folder.run, self._folder.run.rules, self.slot, self._samples())

    def _note(self, text: str) -> None:
        if text not in self.slot.notes:
            self._listener.warn(text)
            self._folder.change_slot(self._id, notes=[*self.slot.notes, text])

    def run(self) -> None:
        with ExitStack() as stack:
            stack.enter_context(closing(self._site))
            stack.callback(self._listener.finish, self._task)
            if self.slot.segments or len(self._options.host) > 1 or self._options.slurm is not None:
                doctor.require(self._site, self._targets, self._listener)
            stack.enter_context(turn(self._site.resources(self._targets), self._stop, lambda: self._note(_WAITED)))
            self._folder.change_slot(self._id, segments=self.slot.segments + 1, error=None)
            for target in self._targets:
                self._stations[target.id] = self._open(stack, self._site, target)
            self._probe_and_plan()
            self._canaries()
            if self._protocol.infer:
                self._add_referee(stack)
            outputs = OutputStore(stack.enter_context(scratch.temporary()))
            rounds = Rounds(self._stations, list(self._models.values()), self._samples(), outputs, self._show)
            rounds.measure(self.slot.pairings, self._judge().wanted)
            if self._options.try_remedies and self._add_remedies():
                rounds.measure(self.slot.pairings, self._judge().wanted)
            self._diagnose()

    def _open(self, stack: ExitStack, site: Site, target: Target) -> Station:
        models = [self._canary, *self._models.values()]
        bundles = {item.digest: bundle(item) for model in models for item in model.everything()}
        runtime = stack.enter_context(site.runtime(target, list(bundles.values()), self._listener, self._stop))
        return Station(target, runtime, self._protocol, self.slot, self._canary, self._folder.add)

    def _probe_and_plan(self) -> None:
        found = {name: station.probe(self._site.wants_gpu) for name, station in self._stations.items()}
        for name, environment in found.items():
            runtime = self._stations[name].runtime
            self._listener.say(
                f"{runtime.name}: found {environment.product}"
                + (f" on {environment.gpu.name}" if environment.gpu else "")
            )
            if self._protocol.infer and environment.capabilities.engine != "ort" and not runtime.gpu:
                raise MachineError(
                    f"--infer runs the engines of {name}, which needs a GPU, and there is none\n"
                    "  use a machine with one, or drop --infer"
                )
        if self.slot.pairings:
            self._refuse_changes(found)
        else:
            pairings = make_plan(self._folder.run, self.slot, {name: each.capabilities for name, each in found.items()})
            host = self.slot.host if self._options.slurm is None else owner().rpartition("-")[0]
            self._folder.change_slot(self._id, environments=found, pairings=pairings, host=host)

    def _refuse_changes(self, found: dict[str, Environment]) -> None:
        def identity(environment: Environment) -> dict[str, object]:
            gpu = environment.gpu
            # A requeued job may get another card of the same kind.
            card = gpu and (gpu.name if self._options.slurm is not None else f"{gpu.name} ({gpu.uuid})")
            return {
                "version": environment.product,
                "image": environment.image,
                "GPU": card,
                "driver": gpu and gpu.driver,
            }

        for name, environment in found.items():
            then, now = identity(self.slot.environments[name]), identity(environment)
            for what in (what for what in then if then[what] != now[what]):
                raise InputError(
                    f"the {what} of {name} has changed, from {then[what] or 'none'} to {now[what] or 'none'}\n"
                    "  samples from before and after would not be one experiment: put it back, or start a new run"
                )

    def _canaries(self) -> None:
        for target in self._targets:
            station = self._stations[target.id]
            sample = station.canary()
            is_finding = sample.status == "gpu-rejected" and target is not self._targets[0]
            if self._folder.run.kind == "bisect" and target.id != self._folder.run.targets[-1].id:
                is_finding = False
            if not sample.ok and not is_finding:
                raise station.cannot_run(sample.status, sample.error)

    def _add_referee(self, stack: ExitStack) -> None:
        """ONNX Runtime on this machine's CPU: the one installed beside versus, a target's, or the newest."""
        wheels = [target.source for target in self._targets if target.engine == "ort" and target.kind == "wheel"]
        referee = Target(
            id=REFERENCE, asked=REFERENCE, kind="wheel", source=(wheels or ["onnxruntime"])[0], engine="ort"
        )
        if importlib.util.find_spec("onnxruntime"):
            referee = referee.but(kind="python", source=sys.executable)
        try:
            station = self._open(stack, Site(Options(), None), referee)
            station.protocol = replace(self._protocol, memory_limit=None)
            self._listener.say(f"Outputs are also held against {station.probe(lambda _: False).product}")
            self._stations[REFERENCE] = station
        except MachineError as error:
            self._note(f"ONNX Runtime could not be had, so the outputs had no referee: {str(error).splitlines()[0]}")

    def _show(self, taken: int, to_go: int, seconds: float | None, build: Build) -> None:
        left = "" if seconds is None else f", at least {show_seconds(min(seconds, self._stop.seconds_left()))} left"
        what = " ".join(filter(None, [build.model, build.settings.label()]))
        self._listener.progress(
            self._task, taken, taken + to_go, f"sample {taken + 1} of {taken + to_go}{left}: {what} on {build.target}"
        )

    def _worse(self) -> list[Case]:
        cases = self._judge().cases(self._samples())
        return [case for case in cases if case.pairing.gating and case.is_bad and case.candidate]

    def _add_remedies(self) -> bool:
        offers = {name: environment.capabilities for name, environment in self.slot.environments.items()}
        candidates = {side.target.id: side for side in sides(self._targets, offers)}
        pairings = {pairing.id: pairing for pairing in self.slot.pairings}
        for case in self._worse():
            if metrics := case.bad_metrics() - {STATUS}:
                for pairing in remedies(
                    case.pairing, self._models[case.pairing.model], candidates[case.candidate_id], metrics
                ):
                    known = pairings.get(pairing.id)
                    # A remedy that is a case of its own already keeps that case, and shares its builds.
                    name = (
                        pairing.id
                        if not known or known.alternative_to == case.pairing.id
                        else f"{pairing.id}-{case.pairing.id}"
                    )
                    pairings[name] = pairing.but(id=name)
        changed = list(pairings.values()) != self.slot.pairings
        self._folder.change_slot(self._id, pairings=list(pairings.values()))
        return changed

    def _diagnose(self) -> None:
        """What disturbs timing runs last: verbose builds of the cases that are worse, soaks and profiles."""
        samples = self._samples()
        steps = [
            (build, "verbose") for case in self._worse() for build in (case.pairing.baseline, case.pairing.candidate)
        ]
        if self._protocol.infer:
            ran = {sample.build for sample in samples if sample.purpose == "timed" and sample.ok}
            modes = ["soak", "profile"] if self._protocol.soak else ["profile"]
            steps += [(build, mode) for mode in modes for build in lead_builds(self.slot.pairings) if build.id in ran]
        done = {(sample.build, sample.step) for sample in samples}
        due = list({(build.id, step): (build, step) for build, step in steps if (build.id, step) not in done}.values())
        for position, (build, step) in enumerate(due):
            what = {"verbose": "verbose build"}.get(step, step)
            self._listener.progress(self._task, position, len(due), f"{what} of {build.model} on {build.target}")
            station, model = self._stations[build.target], self._models[build.model]
            if step == "verbose":
                result = station.build(model, build, verbose=True)
            else:
                pauses = (self._protocol.soak or 0) * self._protocol.idle
                result = station.on_engine(
                    model,
                    build,
                    step,
                    soak=self._protocol.soak,
                    idle=self._protocol.idle,
                    timeout=self._protocol.timeout + pauses,
                )
            if not (sample := station.keep(result, build, "diagnostic", step=step)).ok and step != "verbose":
                self._note(f"The {step} of {build.model} on {build.target} did not finish: {sample.error}")
