"""Facts about the machine, read from /proc."""

import hashlib
import os
import platform
import re
from typing import Dict, List, Tuple

from .journal import Json

_LEAST_FREE_BYTES = 1 << 20
TF32_VARIABLE = "NVIDIA_TF32_OVERRIDE"
"""The environment variable that forbids TF32 in every CUDA library, if it is 0."""
_RECORDED = ("CUDA_VERSION", "CUDNN_VERSION", "CUDA_MODULE_LOADING", "CUDA_CACHE_DISABLE", TF32_VARIABLE)
_MAY_CHANGE_A_BUILD = re.compile(
    r"(CUDA|CUBLAS|CUBLASLT|CUDNN|CUTLASS|NCCL|NV|NVIDIA|NVRTC|TRT|TENSORRT|MYELIN|ORT|OMP|GOMP|KMP|MKL|MALLOC|GLIBC|LD)_"
    r"|__(LUNOWUD|MYELIN|NV|CUDA)"
)
"""Matches the environment variables of the allocator, the loader and every library that takes part in a build."""
_NAME_THE_GPU = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")
"""The variables that select a GPU. They are ignored, since they differ by scheduler job and the GPU is recorded."""


def may_change_a_build(variable: str) -> bool:
    """Whether an environment variable of this name may affect how an engine is built."""
    return bool(_MAY_CHANGE_A_BUILD.match(variable)) and variable not in _NAME_THE_GPU


def _read(path: str) -> str:
    """The text of a file, or an empty string if it cannot be read."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _find(path: str, pattern: str) -> str:
    """The first group of the pattern's first match in a file, or an empty string if there is no match."""
    match = re.search(pattern, _read(path), re.MULTILINE)
    if not match:
        return ""
    return match[1]


def facts() -> Json:
    """The machine's OS, Python and CPU, and a few CUDA variables, for the report. Unknown facts are left out."""
    readings = {
        "OS": _find("/etc/os-release", r'^PRETTY_NAME="?([^"\n]*)') or platform.system(),
        "Python": platform.python_version(),
        "CPU": _find("/proc/cpuinfo", r"^model name\s*: (.*)"),
        "Architecture": platform.machine(),
        "Cores": str(len(os.sched_getaffinity(0))),
    }
    for name in _RECORDED:
        readings[name] = os.environ.get(name, "")
    return {name: value for name, value in readings.items() if value}


def digest_of(value: str) -> str:
    return hashlib.sha256(os.fsencode(value)).hexdigest()[:8]


def variables() -> Dict[str, str]:
    """A digest of each environment variable that may change a build. The values may be secret, so they are not sent."""
    return {name: digest_of(value) for name, value in os.environ.items() if may_change_a_build(name)}


def usable_cores() -> int:
    """The number of cores that we may use, or fewer if a container's CPU quota allows less."""
    cores = len(os.sched_getaffinity(0))
    quota = re.match(r"(\d+) (\d+)", _read("/sys/fs/cgroup/cpu.max"))
    if not quota:
        return cores
    allowed_time, period = int(quota[1]), int(quota[2])
    return min(cores, max(1, allowed_time // period))


def physical_cores() -> List[List[int]]:
    """The hardware threads that this process may use, grouped by physical core, with the cores in order of socket."""
    cores: Dict[Tuple[str, str], List[int]] = {}
    for thread in sorted(os.sched_getaffinity(0)):
        folder = f"/sys/devices/system/cpu/cpu{thread}/topology"
        socket = _read(f"{folder}/physical_package_id")
        # Where the topology cannot be read, each thread counts as a core.
        siblings = _read(f"{folder}/thread_siblings_list") or str(thread)
        cores.setdefault((socket, siblings), []).append(thread)
    by_socket = sorted(cores, key=lambda core: core[0])
    return [cores[core] for core in by_socket]


def inventory() -> Json:
    """The physical cores of this machine that may be used, and how many cores a CPU quota leaves usable."""
    return {"cores": physical_cores(), "usable_cores": usable_cores()}


def busy_seconds() -> Tuple[float, int]:
    """The CPU time spent, or stolen by a hypervisor, on the cores that this process may use; and their number."""
    cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    ticks = 0
    for line in _read("/proc/stat").splitlines():
        fields = line.split()
        if fields and fields[0] in cores:
            # These are user, nice and system time, and then irq, softirq and steal time.
            ticks += sum(map(int, fields[1:4] + fields[6:9]))
    return ticks / os.sysconf("SC_CLK_TCK"), len(cores)


def oom_kills() -> int:
    """How many processes the kernel has killed for memory, in containers or out of them."""
    return int(_find("/proc/vmstat", r"^oom_kill (\d+)") or 0)


def resident_bytes(pid: int) -> int:
    """The resident memory of a process, or 0 if the process has ended."""
    return int(_find(f"/proc/{pid}/status", r"^VmRSS:\s*(\d+)") or 0) * 1024


def is_disk_full() -> bool:
    """Whether the disk of the worker's folder or of temporary files is full. Libraries seldom report that."""
    for folder in (".", os.environ.get("TMPDIR") or "/tmp"):
        if os.access(folder, os.W_OK):
            disk = os.statvfs(folder)
            # Some file systems report no total of blocks or of inodes.
            has_no_room = disk.f_blocks != 0 and disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES
            has_no_inodes = disk.f_files != 0 and disk.f_favail == 0
            if has_no_room or has_no_inodes:
                return True
    return False
