"""Classifies how a worker process ended, and picks the line of its log that explains a failure."""

import re

from versus.measure.failure_causes import cuda_failure, with_its_node, with_its_reason
from versus.measure.wire import End, Reply
from versus.store.sample import Stage, Status, had_gpu_neighbour
from versus.worker.journal import START_UP_STAGES
from versus.worker.logs import SURVIVED

_BY_STAGE = {
    Stage.PARSE: Status.PARSE_ERROR,
    Stage.SETTINGS: Status.BUILD_ERROR,
    Stage.BUILD: Status.BUILD_ERROR,
    Stage.LOAD: Status.LOAD_ERROR,
    Stage.CONTEXT: Status.LOAD_ERROR,
}
# An exception in these stages may be ours, and proves nothing. In any other it comes from the product's own call.
_OUR_STAGES = (Stage.SETTINGS, Stage.BUFFERS)
_REJECTS_GPU = re.compile(
    r"Unsupported SM|Target GPU SM \d+ is not supported|The engine cannot run on this GPU"
    # Releases from before Blackwell assert that a compute capability has one digit before its dot.
    r"|Assertion major >= 0 && major < 10 failed"
)
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded|Not enough free space")
_GPU_FULL = re.compile(r"out of memory|OutOfMemory|OUT_OF_MEMORY")
# With no GPU, TensorRT-RTX logs these after any error.
_MISLEADING = re.compile(r"Cuda Runtime \(In catchCudaError|CUDA driver version is insufficient")
# The builder's own call, and places in its source. The log keeps them.
_PADDING = re.compile(
    r"\s*\(?In \S+ at \S+:\d+\)?\s*$|^IBuilder::\w+: |Error Code \d+: Myelin \(|\[\w+\.(?:cpp|h):\d+: \w+\] "
)


def status_of(reply: Reply) -> Status:
    if reply.end in (End.OK, End.UNSUPPORTED):
        return Status(reply.end)
    if _REJECTS_GPU.search(reply.log):
        return Status.GPU_REJECTED
    if reply.end is End.OUT_OF_MEMORY or reply.error.startswith("MemoryError"):
        return Status.OUT_OF_MEMORY
    if reply.stage in START_UP_STAGES or reply.end is End.DISK or _DISK_FULL.search(reply.log + reply.error):
        return Status.START_ERROR
    if was_crowded_out(reply):
        return Status.START_ERROR
    if reply.end in (End.TIMEOUT, End.CRASH):
        return Status(reply.end)
    if reply.end is End.RAISED and reply.stage in _OUR_STAGES:
        return Status.UNSUPPORTED
    return _BY_STAGE.get(reply.stage, Status.INFER_ERROR)


def stages_of(reply: Reply) -> dict[Stage, Status]:
    """Returns the status of each stage that the worker entered. Only the last can have failed."""
    return dict.fromkeys(reply.stages, Status.OK) | {reply.stage: status_of(reply)}


def was_crowded_out(reply: Reply) -> bool:
    """Whether the GPU ran out of memory while another process was using it."""
    return had_gpu_neighbour(reply.metrics) and ran_out_of_gpu_memory(reply)


def ran_out_of_gpu_memory(reply: Reply) -> bool:
    """Whether TensorRT's log or the worker's own error says that the GPU's memory is full."""
    return bool(_GPU_FULL.search(reply.log + reply.error))


def error_of(reply: Reply) -> str:
    """Returns one line that says why the worker failed, or "" if it did not.

    If TensorRT logged several errors, the first that it did not survive is the cause, since the rest follow from it.
    """
    if reply.end is End.OK:
        return ""
    errors = [line for line in reply.errors if not _MISLEADING.search(line)]
    if not errors:
        errors = reply.errors
    log_lines = [line for line in reply.log.splitlines() if line.strip()]
    machine_causes = [line for line in errors + log_lines if _REJECTS_GPU.search(line) or _DISK_FULL.search(line)]
    if reply.stage in START_UP_STAGES and not machine_causes:
        cuda_cause = cuda_failure(reply.log)
        if cuda_cause:
            return cuda_cause

    # The logged lines that may be the cause, the best first.
    causes = machine_causes + errors
    worker_error = _worker_error(reply)
    if reply.end is End.CRASH:
        causes = [line for line in causes if not SURVIVED.search(line)] + log_lines[-1:]
        parts = [worker_error, *causes[:1]]
    elif worker_error and reply.stage is Stage.PARSE:
        # Only the log names a file that the parser could not open.
        missing_files = [line for line in errors if "Failed to open file" in line]
        parts = [worker_error, *missing_files[:1]]
    elif worker_error and reply.stage not in (*START_UP_STAGES, Stage.BUFFERS):
        parts = [worker_error]
    else:
        parts = [*causes[:1], worker_error]

    error = ": ".join(_trimmed(part) for part in parts if part)
    if reply.stage is Stage.BUILD:
        error = with_its_reason(error, errors)
    error = error[:1000]
    if not error:
        error = "it failed, and logged no reason"
    if reply.stage is Stage.PARSE:
        return with_its_node(error, reply.log)
    return error


def _worker_error(reply: Reply) -> str:
    """Returns the error that the worker or its supervisor reported, as opposed to one that TensorRT logged."""
    if reply.end is End.TIMEOUT:
        return f"still in its {reply.stage} stage at the time limit"
    if reply.end is End.DISK:
        return reply.error
    if reply.end is End.OUT_OF_MEMORY:
        return "killed for lack of memory (SIGKILL)"
    if reply.signal:
        return f"killed by {reply.signal}"
    return reply.error


def _trimmed(line: str) -> str:
    """Removes source locations and similar noise from a logged error, and puts back a closing bracket lost with it."""
    text = _PADDING.sub("", " ".join(line.split()))
    if line.rstrip().endswith(")") and text.count("(") > text.count(")"):
        return text + ")"
    return text


def as_outrun(reply: Reply, build_limit: float | None, timeout: float) -> Reply | None:
    """Returns the reply with its true time limit if `build_limit` ended the build, and otherwise None."""
    was_cut_in_build = reply.end is End.TIMEOUT and reply.stages[-1] is Stage.BUILD
    if not was_cut_in_build or build_limit is None or build_limit >= timeout:
        return None
    return reply.but(details=reply.details.but(limit_seconds=build_limit))
