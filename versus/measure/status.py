"""Names how a worker ended, and picks the line that tells why."""

import re
from typing import Any

from versus.worker.journal import START_UP_STAGES

Result = dict[str, Any]
_BY_STAGE = {
    "parse": "parse-error",
    "settings": "build-error",
    "build": "build-error",
    "load": "load-error",
    "context": "load-error",
}
# An exception in these stages comes from the engine's own call. In any other it may be ours, and proves nothing.
_ENGINE_STAGES = ("parse", "build", "load", "context", "first_run", "infer")
_REJECTS_GPU = re.compile(r"Unsupported SM|Target GPU SM \d+ is not supported|The engine cannot run on this GPU")
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
_GPU_FULL = re.compile(r"out of memory|OutOfMemory|OUT_OF_MEMORY")
# With no GPU, TensorRT-RTX logs these after any error.
_MISLEADING = re.compile(r"Cuda Runtime \(In catchCudaError|CUDA driver version is insufficient")
# The builder's own call, and places in its source. The log keeps them.
_PADDING = re.compile(
    r"\s*\(?In \S+ at \S+:\d+\)?\s*$|^IBuilder::\w+: |Error Code \d+: Myelin \(|\[\w+\.(?:cpp|h):\d+: \w+\] "
)


def status_of(result: Result) -> str:
    end, stage = result["end"], result["stages"][-1]
    if end in ("ok", "unsupported"):
        return str(end)
    if _REJECTS_GPU.search(result["log"]):
        return "gpu-rejected"
    if end == "out-of-memory" or result.get("error", "").startswith("MemoryError"):
        return "out-of-memory"
    if stage in START_UP_STAGES or end == "disk" or _DISK_FULL.search(result["log"]):
        return "start-error"
    if end in ("timeout", "crash"):
        return str(end)
    if result["metrics"].get("other_gpu_processes") and _GPU_FULL.search(result["log"] + result["error"]):
        return "start-error"
    if end == "raised" and stage not in _ENGINE_STAGES:
        return "unsupported"
    return _BY_STAGE.get(stage, "infer-error")


def error_of(result: Result) -> str:
    """The first error is the cause; the later ones follow from it."""
    if result["end"] == "ok":
        return ""
    logged = [line for line in result["errors"] if not _MISLEADING.search(line)] or result["errors"]
    lines = [line for line in result["log"].splitlines() if line.strip()]
    telling = [line for line in (*logged, *lines) if _REJECTS_GPU.search(line) or _DISK_FULL.search(line)]
    own = {
        "timeout": f"still in its {result['stages'][-1]} stage at the time limit",
        "out-of-memory": "killed for lack of memory (SIGKILL)",
        "crash": f"killed by {result['signal']}" if "signal" in result else result.get("error"),
    }.get(result["end"], result.get("error"))
    if result["end"] == "crash":
        parts = [own, *(telling or logged or lines[-1:])[:1]]
    elif own and result["stages"][-1] == "parse":
        # Only the log names a file that the parser could not open.
        parts = [own, *[line for line in logged if "Failed to open file" in line][:1]]
    elif own and result["stages"][-1] not in START_UP_STAGES:
        parts = [own]
    else:
        parts = [*(telling or logged)[:1], own]
    return ": ".join(_trimmed(part) for part in parts if part)[:1000] or "it failed, and logged no reason"


def _trimmed(line: str) -> str:
    """The padding at a line's end can take the closing bracket of the message with it."""
    text = _PADDING.sub("", " ".join(line.split()))
    return text + ")" * (line.rstrip().endswith(")") and text.count("(") > text.count(")"))
