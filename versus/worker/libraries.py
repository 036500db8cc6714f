"""Asks the TensorRT, CUDA and cuDNN libraries that this process has loaded for their versions."""

import ctypes
import os
import re
from typing import Any, List

from .journal import Json, Refused


def _paths(name: str) -> List[str]:
    """The paths of the loaded shared libraries `lib<name>.so`. The name is a regular expression."""
    with open("/proc/self/maps", "rb") as file:
        paths = re.findall(rb"/.*/lib" + name.encode() + rb"\.so[.0-9]*$", file.read(), re.MULTILINE)
    return sorted({os.fsdecode(path) for path in paths})


def _loaded(name: str) -> Any:
    """A ctypes handle on `lib<name>.so`, or None if this process has not loaded that library."""
    paths = _paths(name)
    if not paths:
        return None
    return ctypes.CDLL(paths[0])


def release_of(number: int) -> List[int]:
    """The major, minor and patch version in a number such as TensorRT's 8601 or 101401, or cuDNN's 90100."""
    if number >= 10000:
        major, rest = divmod(number, 10000)
    else:
        major, rest = divmod(number, 1000)
    minor, patch = divmod(rest, 100)
    return [major, minor, patch]


def _numbers_in(version: str) -> List[int]:
    """The numbers of a version such as `8.6.1.post1`, without those that follow letters."""
    return [int(number) for number in re.findall(r"(?:^|(?<=\.))\d+", version)]


def release_name(version: str) -> str:
    """A version without its build number, such as 8.6.1. An exported script builds only on the judged release."""
    numbers = [*_numbers_in(version), 0, 0]
    return ".".join(map(str, numbers[:3]))


def tensorrt_version(of_bindings: str) -> str:
    """The version of the loaded TensorRT library, which may differ from the version that its Python bindings report.

    Raises Refused if the two differ in more than the build number.
    """
    expected = _numbers_in(of_bindings)
    version = of_bindings
    for path in _paths("(?:nvinfer|tensorrt_rtx)"):
        library = ctypes.CDLL(path)
        loaded = release_of(library.getInferLibVersion())
        if hasattr(library, "getInferLibBuildVersion"):
            loaded.append(library.getInferLibBuildVersion())
        dotted = ".".join(map(str, loaded))
        if loaded[:3] != expected[:3]:
            raise Refused(f"its Python bindings are of {of_bindings}, and have loaded the library of {dotted}: {path}")
        if any(loaded_part != expected_part for loaded_part, expected_part in zip(loaded, expected)):
            version = dotted
    return version


def versions() -> Json:
    """The versions of the loaded CUDA and cuDNN libraries. A CUDA that is linked into TensorRT cannot be asked."""
    facts, cuda = {}, ctypes.c_int()
    runtime, cublas, cudnn = _loaded("cudart"), _loaded("cublas"), _loaded("cudnn")
    if hasattr(cublas, "cublasGetCudartVersion"):
        cuda.value = cublas.cublasGetCudartVersion()
    elif runtime:
        runtime.cudaRuntimeGetVersion(ctypes.byref(cuda))
    if cuda.value:
        facts["CUDA"] = f"{cuda.value // 1000}.{cuda.value % 1000 // 10}"
    if cudnn:
        facts["cuDNN"] = ".".join(map(str, release_of(cudnn.cudnnGetVersion())))
    return facts
