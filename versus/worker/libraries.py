"""The CUDA and cuDNN that this process has loaded, as they tell it themselves."""

import ctypes
import os
import re
from typing import Any

from .journal import Json


def _loaded(name: str) -> Any:
    with open("/proc/self/maps", "rb") as file:
        found = re.search(rb"/.*/lib" + name.encode() + rb"\.so[.0-9]*$", file.read(), re.MULTILINE)
    return found and ctypes.CDLL(os.fsdecode(found.group()))


def versions() -> Json:
    """TensorRT has a CUDA runtime linked into it, which tells nothing, so there may be none to report."""
    facts, cuda = {}, ctypes.c_int()
    runtime, cublas, cudnn = _loaded("cudart"), _loaded("cublas"), _loaded("cudnn")
    if hasattr(cublas, "cublasGetCudartVersion"):
        cuda.value = cublas.cublasGetCudartVersion()
    elif runtime:
        runtime.cudaRuntimeGetVersion(ctypes.byref(cuda))
    if cuda.value:
        facts["CUDA"] = f"{cuda.value // 1000}.{cuda.value % 1000 // 10}"
    if cudnn:
        number = cudnn.cudnnGetVersion()
        major, rest = divmod(number, 10000 if number >= 90000 else 1000)
        facts["cuDNN"] = f"{major}.{rest // 100}.{rest % 100}"
    return facts
