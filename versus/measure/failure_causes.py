"""Finds the cause of a failure where TensorRT only logs it, or gives it only as a CUDA error number."""

import re

_CUDA_FAILURE = re.compile(r"CUDA initialization failure with error:? (\d+)")
_CUDA_ERRORS = {
    "2": "cudaErrorMemoryAllocation: the GPU's memory is full",
    "3": "cudaErrorInitializationError: the driver could not start",
    "34": "cudaErrorStubLibrary: a stub of libcuda was loaded in place of the driver",
    "35": "cudaErrorInsufficientDriver: the driver is missing, or older than this release's CUDA",
    "46": "cudaErrorDevicesUnavailable: another process has the GPU to itself",
    "100": "cudaErrorNoDevice: no GPU is visible",
    "222": "cudaErrorUnsupportedPtxVersion: the driver is older than this release's CUDA",
    "802": "cudaErrorSystemNotReady: the fabric manager is not running",
    "803": "cudaErrorSystemDriverMismatch: the driver's library and its kernel module differ",
    "804": "cudaErrorCompatNotSupportedOnDevice: the image needs a newer driver on this GPU",
    "999": "cudaErrorUnknown: reload the nvidia_uvm module, or restart",
}
_NODE = re.compile(r'While parsing node number (\d+) \[(\S+?)(?: -> "(.*?)")?\]')
_NODE_NAME = re.compile(r"^Node name: (.+)", re.MULTILINE)
_NODE_DUMP_LENGTH = 1000
_UNKNOWN_OPERATOR = re.compile(
    r"Plugin not found|No importer registered|Cannot find plugin|UNSUPPORTED_NODE:|Unsupported op", re.I
)
_NO_TACTIC_LEFT = "Could not find any implementation"
_WHY_SKIPPED = re.compile(r"Skipping tactic \S+ (due to .*)")
_ASKS_FOR_THE_GPU = "Cuda Runtime (In generateForCurrent"


def cuda_failure(log: str) -> str | None:
    """Explains the CUDA initialization failure in a log, or returns None if the log has none.

    TensorRT 8.5 and 8.6 log the failure only as a warning, and then raise an unrelated pybind11 error.
    """
    match = _CUDA_FAILURE.search(log)
    if not match:
        return None
    code = match[1]
    message = f"CUDA initialization failure with error {code}"
    if code in _CUDA_ERRORS:
        message += f" ({_CUDA_ERRORS[code]})"
    return message


def with_its_reason(error: str, logged_errors: list[str]) -> str:
    """Adds the reason to a builder's error that gives none, if the errors that were logged with it show one."""
    for logged in logged_errors:
        skipped = _WHY_SKIPPED.search(logged)
        if skipped and _NO_TACTIC_LEFT in error:
            return f"{error} The last tactic was skipped {skipped[1].strip()}"
        if _ASKS_FOR_THE_GPU in logged and error.endswith("Cuda Runtime"):
            return f"{error}, when the builder asked for the machine's GPU: this build needs one"
    return error


def with_its_node(error: str, log: str) -> str:
    """Adds the failing node to an ONNX parser error. Up to 8.6, that error is the same for every unknown operator."""
    node = _NODE.search(log)
    if node:
        number, operator, output = node.groups()
        name = _NODE_NAME.search(log, node.end(), node.end() + _NODE_DUMP_LENGTH)
        where = f"node {number}"
        if name:
            where += f", called {name[1]}"
        elif output:
            where += f", which gives {output}"
        error = f"operator {operator} ({where}): {error}"
    if _UNKNOWN_OPERATOR.search(error):
        return f"{error}; if it is a custom operator, give its library with --plugin"
    return error
