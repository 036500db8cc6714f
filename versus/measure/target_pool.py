"""Starts and ends the targets on one host. A variation of a release shares that release's supervisor."""

from collections.abc import Iterable
from contextlib import ExitStack

from versus.base.errors import MachineError
from versus.base.events import Listener, Stop
from versus.config.placement import Placement
from versus.measure.canary import canary_model, canary_task
from versus.measure.open_target import OpenTarget
from versus.measure.progress import WorkerProgress
from versus.measure.referee import TARGET as REFEREE_TARGET
from versus.models.model import Model
from versus.runtimes.host import Host
from versus.store.sample import REFEREE
from versus.targets.target import Target


class TargetPool:
    """The targets that are open on one host, which are looked up by their ids."""

    def __init__(self, host: Host, listener: Listener, stop: Stop, progress: WorkerProgress, only_runs: bool) -> None:
        self._host, self._listener, self._stop = host, listener, stop
        self._progress = progress
        self._only_runs = only_runs
        """Whether the targets only run engine files, and so are given no canary to build."""
        self.canary_model = canary_model()
        self._targets: dict[str, OpenTarget] = {}
        """The open targets by id. The candidates that --vs adds to a release share the release's."""
        self._closers: dict[str, ExitStack] = {}
        """The exit stack that ends each supervisor, by the id of the target for which it was started."""

    def __getitem__(self, target: str) -> OpenTarget:
        return self._targets[target]

    def __contains__(self, target: str) -> bool:
        return target in self._targets

    def open(self, target: Target, models: Iterable[Model]) -> OpenTarget:
        """Starts and probes the target, unless it is open already, or is a variation of a release that is open.

        A target that is started is given the files of `models`.
        """
        if target.id not in self._targets and target.varies in self._targets:
            # Settings, files and plugins go with each request, to a fresh worker, so one supervisor serves both.
            self._targets[target.id] = self._targets[target.varies]
        if target.id not in self._targets:
            opened = self._start(self._host, target, models)
            capabilities = opened.environment.capabilities
            message = f"{opened.connection.name}: found {capabilities.full_name}"
            if opened.environment.gpu:
                message += f" on {opened.environment.gpu.name}"
            self._listener.say(message)
            lacks_gpu = self._host.infer and capabilities.product.makes_engines and not opened.connection.gpu
            if lacks_gpu and self._only_runs:
                raise MachineError("verifying runs the engines, and there is no GPU\n  verify where they were built")
            if lacks_gpu:
                raise MachineError(
                    f"--infer runs the engines of {target.id}, which needs a GPU, and there is none\n"
                    "  use a machine with one, or drop --infer"
                )
        return self._targets[target.id]

    def open_referee(self, models: Iterable[Model]) -> OpenTarget:
        """Starts ONNX Runtime on this machine, whichever host the other targets run on."""
        return self._start(Host(Placement(), None, infer=True), REFEREE_TARGET, models)

    def _start(self, host: Host, target: Target, models: Iterable[Model]) -> OpenTarget:
        files = {}
        for model in [self.canary_model, *models]:
            for file in model.needed_by_workers():
                files[file.digest] = file
        canary = None
        if target.id != REFEREE and not self._only_runs:
            canary = canary_task(self.canary_model, target.id, self._host.infer)
        with ExitStack() as stack:
            connection = stack.enter_context(host.open(target, list(files.values()), self._listener, self._stop))
            connection.on_beat = self._progress.on_beat
            self._targets[target.id] = OpenTarget(
                target, connection, host.placement.memory_limit, host.wants_gpu, canary
            )
            self._closers[target.id] = stack.pop_all()
        return self._targets[target.id]

    def shut(self, target: str) -> None:
        """Ends the supervisor that was started for a target, which also shuts the variations that share it."""
        if target in self._closers:
            ended = self._targets[target]
            self._targets = {name: opened for name, opened in self._targets.items() if opened is not ended}
            self._closers.pop(target).close()

    def started(self) -> list[str]:
        """The ids of the targets that have a supervisor of their own, in the order in which they were started."""
        return list(self._closers)
