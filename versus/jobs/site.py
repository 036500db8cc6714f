"""A machine that measures: this one, or a Docker engine given with --host."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from versus.errors import InputError, raise_all
from versus.events import Listener, Stop
from versus.options import Options
from versus.runtimes import wheels
from versus.runtimes.base import Bundle, Runtime
from versus.runtimes.local import LocalRuntime
from versus.store.records import Gpu
from versus.targets.target import Target
from versus.units import MIB, parse_size
from versus.worker import nvml

if TYPE_CHECKING:
    from versus.runtimes.engine import Engine


def addresses(hosts: Sequence[str]) -> list[str | None]:
    """With no --host, the one site is this machine, which has no address."""
    return [*hosts] or [None]


def is_jetson() -> bool:
    return Path("/etc/nv_tegra_release").exists()


def memory_limit(options: Options) -> int | None:
    limit = parse_size(options.memory_limit, "--memory-limit") if options.memory_limit else None
    if limit is not None and limit < 32 * MIB:
        raise InputError(f"--memory-limit {options.memory_limit} is too little to start Python\n  give 32MiB or more")
    return limit


def check_placement(targets: Sequence[Target], options: Options) -> None:
    """Refuses ways to run that contradict each other."""
    problems = []
    if options.run_in not in (None, "docker", "venv"):
        problems.append(f"--run-in {options.run_in!r} is not known\n  use docker or venv")
    if options.host and (options.run_in == "venv" or options.slurm is not None):
        problems.append("--host is a Docker engine, so it cannot go with --run-in venv or --slurm\n  drop one of them")
    if len(set(options.host)) < len(options.host):
        problems.append("a --host is given twice\n  name each once")
    for target in targets:
        if target.kind == "image" and options.run_in == "venv":
            problems.append(
                f"{target.asked} is an image, and needs Docker\n  name a wheel, such as pip:tensorrt-cu12==10.12.0.36"
            )
        if target.kind == "python" and (options.host or options.run_in == "docker"):
            problems.append(f"{target.asked} is on this machine, not in Docker\n  drop --host and --run-in")
    raise_all(problems)


class Site:
    def __init__(self, options: Options, address: str | None) -> None:
        self.options, self.address = options, address
        self._asked_gpu = (options.gpu or "").strip()
        self.forbids_gpu = self._asked_gpu.lower() == "none"

    @cached_property
    def engine(self) -> "Engine":
        from versus.runtimes.engine import Engine

        return Engine(self.address)

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.close()

    def in_docker(self, target: Target) -> bool:
        return target.kind == "image" or (
            target.kind == "wheel" and (self.options.run_in == "docker" or bool(self.address))
        )

    def is_remote(self, targets: Sequence[Target]) -> bool:
        """Also true if DOCKER_HOST or the active context leads to another machine."""
        return any(map(self.in_docker, targets)) and not self.engine.is_here

    def wants_gpu(self, engine: str | None) -> bool:
        """None is an engine that is not known yet."""
        if self.forbids_gpu or engine == "ort":
            return False
        return engine != "rtx" or self.options.infer or bool(self._asked_gpu)

    @cached_property
    def local_gpu(self) -> Gpu | None:
        """By default the first that CUDA_VISIBLE_DEVICES allows, which is how Slurm hands one out."""
        found = nvml.find(self._asked_gpu or os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0])
        return Gpu.model_validate(found.describe()) if found else None

    def gpu_for(self, target: Target) -> str | None:
        """Pinned by UUID where that is known, since CUDA and Docker may count GPUs differently."""
        if not self.wants_gpu(target.engine):
            return None
        if self.is_remote([target]):
            offers_one = target.engine or self._asked_gpu or "nvidia" in self.engine.info.get("Runtimes", {})
            return (self._asked_gpu or "0") if offers_one else None
        if self.local_gpu:
            return self.local_gpu.uuid
        # Jetson has a GPU, and before JetPack 6 no NVML.
        return "0" if is_jetson() else None

    def resources(self, targets: Sequence[Target]) -> list[str]:
        """What a run must have to itself. Runs that are pinned to different cores and GPUs need not take turns."""
        if self.is_remote(targets):
            return [f"engine-{self.address or self.engine.info['ID']}"]
        gpus = {f"gpu-{gpu}" for target in targets if (gpu := self.gpu_for(target))}
        return [*gpus, *(f"cpu-{core}" for core in os.sched_getaffinity(0))]

    @contextmanager
    def runtime(self, target: Target, bundles: Sequence[Bundle], listener: Listener, stop: Stop) -> Iterator[Runtime]:
        """Installs or pulls the target, and starts it."""
        name = target.id + (f" on {self.address}" if self.address else "")
        with ExitStack() as stack:
            runtime: Runtime
            if self.in_docker(target):
                runtime = self._container(name, target, bundles, listener, stop)
            else:
                wheel = target.kind == "wheel"
                python = (
                    stack.enter_context(wheels.environment(target.source, listener, stop))
                    if wheel
                    else Path(target.source)
                )
                runtime = LocalRuntime(name, stop, python, self.gpu_for(target), isolated=wheel)
            stack.callback(runtime.close)
            runtime.start()
            yield runtime

    def _container(
        self, name: str, target: Target, bundles: Sequence[Bundle], listener: Listener, stop: Stop
    ) -> Runtime:
        from versus.runtimes.container import Allowance, ContainerRuntime
        from versus.runtimes.wheel_image import DEFAULT_BASE, wheel_image

        if target.kind == "image":
            image = self.engine.obtain(target.source, listener, stop)
        else:
            image = wheel_image(self.engine, target.source, self.options.base_image or DEFAULT_BASE, listener, stop)
        allowance = Allowance(self.gpu_for(target), self.options.docker_runtime, memory_limit(self.options))
        return ContainerRuntime(name, stop, listener, self.engine, image, bundles, allowance)
