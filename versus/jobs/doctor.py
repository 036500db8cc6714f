"""Checks a machine against the targets, before anything is downloaded."""

import platform
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress

from versus.base.errors import InputError, MachineError
from versus.base.events import Listener
from versus.base.paths import cache
from versus.base.units import GIB
from versus.config.placement import Placement
from versus.report.words.targets import reading
from versus.runtimes.host import Host, is_jetson
from versus.runtimes.runtime import DoctorLine, Runtime, Severity, check_space
from versus.runtimes.table import check_placement
from versus.targets import hardware
from versus.targets.target import Origin, Product, Target
from versus.worker import nvml

_ANYWHERE = "with no GPU and no Docker, this works anywhere: versus compare rtx-1.6 rtx-1.7"
_WITHOUT_DOCKER = "this machine has a GPU, so TensorRT's wheels can run without Docker: add --run-in venv"
_ANY_IMAGE = Target(
    id="NGC", asked="an NGC image", origin=Origin.IMAGE, source="nvcr.io/nvidia/tensorrt", product=Product.TENSORRT
)


def checkup(targets: Sequence[Target], placement: Placement, infer: bool) -> list[DoctorLine]:
    """Returns the lines that `versus doctor` prints. With no target named, it checks what every NGC image needs."""
    check_placement(targets, placement)
    lines = [DoctorLine(Severity.OK, f"{target.asked} is {reading(target)}") for target in targets]
    if not targets:
        targets, placement = [_ANY_IMAGE], placement.but(runtime=None)
    for address in placement.addresses():
        with closing(Host(placement, address, infer)) as host:
            refuse_gpu_list(host, targets)
            for check in examine(host, targets):
                lines.append(DoctorLine(check.level, _text_with_host(host, check)))
    if _has_error(lines):
        lines.append(DoctorLine(Severity.OK, _ANYWHERE))
    return lines


def require(host: Host, targets: Sequence[Target], listener: Listener) -> None:
    """Checks a host before a run. Warnings are shown, and all errors are raised together."""
    errors = []
    for check in examine(host, targets):
        if check.level is Severity.WARNING:
            listener.warn(_text_with_host(host, check))
        elif check.level is Severity.ERROR:
            errors.append(f"- {check.text}")
    if errors:
        raise MachineError("\n".join(["this run cannot start here", *errors, f"- {_ANYWHERE}"]))


def refuse_gpu_list(host: Host, targets: Sequence[Target]) -> None:
    """Raises if `--gpu all` or a list of GPUs cannot work on this host.

    A resume does not call this, since it can go on without one of its GPUs.
    """
    asked = host.placement.gpus
    if not asked:
        return
    if not any(host.wants_gpu(target.product) for target in targets):
        raise InputError(f"--gpu {','.join(asked)}: these targets run on the CPU\n  drop --gpu")
    if not host.address and sys.platform == "linux":
        # A container engine that does not answer is named by the other checks.
        with suppress(MachineError):
            if not host.remote_target(targets):
                host.local_inventory.refuse_unknown(asked, "this machine")


def _text_with_host(host: Host, check: DoctorLine) -> str:
    if host.address:
        return f"{host.address}: {check.text}"
    return check.text


def _has_error(lines: Sequence[DoctorLine]) -> bool:
    return any(line.level is Severity.ERROR for line in lines)


def examine(host: Host, targets: Sequence[Target]) -> list[DoctorLine]:
    """Checks one host's runtimes, such as Docker, its GPU and its disk, and returns a line for each finding."""
    if sys.platform != "linux":
        fix = "use a Linux machine or WSL; `versus report` works anywhere"
        return [DoctorLine(Severity.ERROR, f"versus measures only on Linux\n  {fix}")]
    by_runtime: dict[Runtime, list[Target]] = defaultdict(list)
    for target in targets:
        by_runtime[host.runtime_for(target)].append(target)
    gpu_targets = [target for target in targets if target.product and host.wants_gpu(target.product)]
    lines = []
    # The GPU can be checked only if the workers run on this machine, and a Docker engine may be remote.
    is_here = not host.address
    for runtime, runtime_targets in by_runtime.items():
        needs_gpu = any(target in gpu_targets for target in runtime_targets)
        checks = runtime.checks(runtime_targets, needs_gpu=needs_gpu)
        lines += checks
        has_failed = _has_error(checks)
        runs_images = any(target.origin is Origin.IMAGE for target in runtime_targets)
        if has_failed and is_here and host.local_gpu and runs_images:
            lines.append(DoctorLine(Severity.ERROR, _WITHOUT_DOCKER))
        if is_here and not has_failed:
            is_here = not runtime.elsewhere()
    makes_engines = any(target.product and target.product.makes_engines for target in targets)
    if host.placement.forbids_gpu and host.infer and makes_engines:
        problem = "--infer runs TensorRT's engines, which needs a GPU"
        lines.append(DoctorLine(Severity.ERROR, f"{problem}\n  drop --gpu none, or --infer"))
    if is_here and gpu_targets:
        lines += _gpu_checks(host, gpu_targets)
    old_rtx = any(target.product is Product.RTX and target.version in ("1.4", "1.5") for target in targets)
    if is_here and old_rtx and platform.machine() != "x86_64":
        problem = "TensorRT-RTX has wheels for Arm only from 1.6"
        lines.append(DoctorLine(Severity.WARNING, f"{problem}\n  compare rtx-1.6 and later"))
    return lines + check_space(cache(), 2 * GIB, "The cache")


def _gpu_checks(host: Host, targets: Sequence[Target]) -> list[DoctorLine]:
    lines = []
    for gpu in host.local_gpus:
        lines += _checks_of(gpu, targets)
    if not lines:
        return [_no_gpu(host, targets)]
    # Several GPUs of one model give the same lines.
    return list(dict.fromkeys(lines))


def _checks_of(gpu: hardware.Gpu, targets: Sequence[Target]) -> list[DoctorLine]:
    """Describes one GPU, and warns of each target that does not support it or its driver."""
    lines = [DoctorLine(Severity.OK, f"{gpu.name}, compute capability {gpu.compute_capability}, driver {gpu.driver}")]
    for target in targets:
        problems = (
            hardware.gpu_problem(target, gpu.name, gpu.compute_capability),
            hardware.driver_problem(target, gpu.driver),
        )
        lines += [DoctorLine(Severity.WARNING, "\n  ".join(problem)) for problem in problems if problem]
    if gpu.persistence is False:
        problem = "persistence mode is off, so fresh processes may wait for the GPU to start"
        lines.append(DoctorLine(Severity.WARNING, f"{problem}\n  run `sudo nvidia-smi -pm 1`"))
    return lines


def _no_gpu(host: Host, targets: Sequence[Target]) -> DoctorLine:
    """Explains why no usable GPU was found. On a Jetson that is no error."""
    others = [f"{gpu.label} ({gpu.uuid})" for gpu in nvml.gpus()]
    if others:
        problem = "the chosen GPU is not here, or CUDA_VISIBLE_DEVICES hides it"
        return DoctorLine(Severity.ERROR, f"{problem}\n  give --gpu one of: {', '.join(others)}")
    if host.placement.gpus:
        problem = f"--gpu {','.join(host.placement.gpus)} shares the cases among GPUs, and the driver lists none"
        return DoctorLine(Severity.ERROR, f"{problem}\n  drop --gpu, or use another machine with --host")
    if is_jetson():
        return DoctorLine(Severity.OK, "This is a Jetson")
    fix = "install NVIDIA's driver until `nvidia-smi` works, or use another machine with --host"
    # TensorRT-RTX builds without a GPU.
    building_on_a_gpu = [target for target in targets if target.product is not Product.RTX]
    if building_on_a_gpu:
        why = f"{building_on_a_gpu[0].asked} needs one to build"
    elif host.infer:
        why = "running the engines needs one"
        fix += "\n  with --no-infer, `compare` and `tune` build the engines and do not run them"
    else:
        why = "--gpu asks for one"
        fix += "\n  without --gpu, TensorRT-RTX builds on the CPU"
    return DoctorLine(Severity.ERROR, f"no NVIDIA GPU or driver was found, and {why}\n  {fix}")
