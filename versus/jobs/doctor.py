"""Checks a machine against the targets, before anything is downloaded."""

import platform
import shutil
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from versus.errors import MachineError
from versus.events import Listener
from versus.jobs.site import Site, addresses, check_placement, is_jetson
from versus.options import Options
from versus.paths import cache
from versus.targets import hardware
from versus.targets.names import read_targets
from versus.targets.target import Target
from versus.units import GIB, count, show_bytes
from versus.worker import nvml

ANYWHERE = "with no GPU and no Docker, this works anywhere: versus compare rtx-1.6 rtx-1.7"
_IMAGE_BYTES = 15 * GIB
_TOOLKIT_PROGRAMS = ("nvidia-container-runtime-hook", "nvidia-container-toolkit", "nvidia-ctk")


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    text: str
    """If not ok, its second line names the fix."""


def examine(site: Site, targets: Sequence[Target]) -> list[Finding]:
    found = []
    if sys.platform != "linux":
        return [
            Finding(
                "error", "versus measures only on Linux\n  use a Linux machine or WSL; `versus report` works anywhere"
            )
        ]
    reachable = True
    if any(map(site.in_docker, targets)):
        try:
            found.append(Finding("ok", f"Docker {site.engine.info['ServerVersion']} answers"))
        except MachineError as error:
            found.append(Finding("error", str(error)))
            reachable = False
    remote = site.is_remote(targets) if reachable else bool(site.address)
    needy = [target for target in targets if target.engine and site.wants_gpu(target.engine)]
    if site.forbids_gpu and site.options.infer and any(target.engine in ("tensorrt", "rtx") for target in targets):
        found.append(
            Finding("error", "--infer runs TensorRT's engines, which needs a GPU\n  drop --gpu none, or --infer")
        )
    if needy and not remote:
        found += _gpu(site, needy)
    if reachable and any(map(site.in_docker, needy)):
        found += _toolkit(site, remote)
    if reachable and not remote and any(map(site.in_docker, targets)):
        missing = {
            target.source for target in targets if target.kind == "image" and not site.engine.find(target.source)
        }
        if missing:
            found += _space(
                Path(site.engine.info["DockerRootDir"]),
                len(missing) * _IMAGE_BYTES,
                f"Docker, with {count(len(missing), 'image')} to pull,",
            )
    if (
        platform.machine() != "x86_64"
        and any(t.engine == "rtx" and t.version in ("1.4", "1.5") for t in targets)
        and not remote
    ):
        found.append(Finding("warning", "TensorRT-RTX has wheels for Arm only from 1.6\n  compare rtx-1.6 and later"))
    return found + _space(cache(), 2 * GIB, "The cache")


def _gpu(site: Site, targets: Sequence[Target]) -> list[Finding]:
    gpu = site.local_gpu
    if not gpu:
        if others := [f"{each.index} ({each.uuid})" for each in nvml.gpus()]:
            return [
                Finding(
                    "error",
                    "the chosen GPU is not here, or CUDA_VISIBLE_DEVICES hides it\n"
                    f"  give --gpu one of: {', '.join(others)}",
                )
            ]
        if is_jetson():
            return [Finding("ok", "This is a Jetson")]
        why = (
            "--infer runs the engines, which needs one"
            if site.options.infer
            else f"{targets[0].asked} needs one to build"
        )
        fix = "install NVIDIA's driver until `nvidia-smi` works, or use another machine with --host"
        return [Finding("error", f"no NVIDIA GPU or driver was found, and {why}\n  {fix}")]
    found = [Finding("ok", f"{gpu.name}, compute capability {gpu.compute_capability}, driver {gpu.driver}")]
    for target in targets:
        for problem in (
            hardware.gpu_problem(target, gpu.name, gpu.compute_capability),
            hardware.driver_problem(target, gpu.driver),
        ):
            found += [Finding("warning", "\n  ".join(problem))] if problem else []
    if gpu.persistence is False:
        found.append(
            Finding(
                "warning",
                "persistence mode is off, so fresh processes may wait for the GPU to start\n"
                "  run `sudo nvidia-smi -pm 1`",
            )
        )
    return list(dict.fromkeys(found))


def _toolkit(site: Site, remote: bool) -> list[Finding]:
    from versus.runtimes.engine import TOOLKIT_FIX

    info = site.engine.info
    if "nvidia" in info.get("Runtimes", {}) or "nvidia.com/gpu" in str(info.get("DiscoveredDevices")):
        return [Finding("ok", "Docker can hand out GPUs")]
    if not remote and any(map(shutil.which, _TOOLKIT_PROGRAMS)):
        return [Finding("ok", "The NVIDIA Container Toolkit is installed")]
    # A remote engine can have the toolkit's hook without listing a runtime.
    return [
        Finding(
            "warning" if remote else "error", f"Docker shows no sign of the NVIDIA Container Toolkit\n  {TOOLKIT_FIX}"
        )
    ]


def _space(path: Path, wanted: int, who: str) -> list[Finding]:
    for place in (path, *path.parents):
        try:
            free = shutil.disk_usage(place).free
        except OSError:
            continue
        if free >= wanted:
            return [Finding("ok", f"{who} has {show_bytes(free)} free")]
        fix = "free some; `versus clean` removes cached environments"
        return [
            Finding(
                "warning",
                f"{who} has only {show_bytes(free)} free in {place}, and may need {show_bytes(wanted)}\n  {fix}",
            )
        ]
    return []


def checkup(names: Sequence[str], options: Options) -> list[Finding]:
    """`versus doctor`. With no target named, it checks what every NGC image needs."""
    any_image = Target(
        id="NGC", asked="an NGC image", kind="image", source="nvcr.io/nvidia/tensorrt", engine="tensorrt"
    )
    targets = read_targets(names, options.registry)
    check_placement(targets, options)
    found = [Finding("ok", f"{target.asked} is {target.reading}") for target in targets]
    for address in addresses(options.host):
        with closing(Site(options, address)) as site:
            found += [
                replace(each, text=f"{address}: " * bool(address) + each.text)
                for each in examine(site, targets or [any_image])
            ]
    return found + [Finding("ok", ANYWHERE)] * any(each.level == "error" for each in found)


def require(site: Site, targets: Sequence[Target], listener: Listener) -> None:
    """Passes the warnings on, and raises the errors together."""
    findings = examine(site, targets)
    for finding in findings:
        if finding.level == "warning":
            listener.warn(f"{site.address}: {finding.text}" if site.address else finding.text)
    if errors := [finding.text for finding in findings if finding.level == "error"]:
        raise MachineError(
            "\n".join(["this run cannot start here", *(f"- {error}" for error in errors), f"- {ANYWHERE}"])
        )
