"""The names of types and layouts, and the conversion of values from one type to another without NumPy."""

import array
import math
import struct
from typing import Sequence

DATA_TYPES = {
    "fp32": "FLOAT",
    "fp16": "HALF",
    "bf16": "BF16",
    "fp8": "FP8",
    "int8": "INT8",
    "uint8": "UINT8",
    "int32": "INT32",
    "int64": "INT64",
    "bool": "BOOL",
}
"""Maps trtexec's name of each data type to its name in TensorRT's `DataType`."""
TRTEXEC_NAMES = {in_tensorrt: in_trtexec for in_trtexec, in_tensorrt in DATA_TYPES.items()}
"""Maps TensorRT's name of each data type to trtexec's."""
LAYOUTS = {
    "chw": "LINEAR",
    "chw2": "CHW2",
    "chw4": "CHW4",
    "chw16": "CHW16",
    "chw32": "CHW32",
    "cdhw32": "CDHW32",
    "hwc": "HWC",
    "hwc8": "HWC8",
    "hwc16": "HWC16",
    "dhwc": "DHWC",
    "dhwc8": "DHWC8",
}
"""Maps trtexec's name of each memory layout to its name in TensorRT's `TensorFormat`."""
# TensorRT's own `nptype` needs NumPy, and fails with a recent one up to 8.5.
TYPES = {
    "FLOAT": ("float32", 4),
    "HALF": ("float16", 2),
    "BF16": ("bfloat16", 2),
    "INT8": ("int8", 1),
    "UINT8": ("uint8", 1),
    "BOOL": ("bool", 1),
    "INT32": ("int32", 4),
    "INT64": ("int64", 8),
}
"""Maps each TensorRT data type that versus can feed and read to its name in NumPy and its size in bytes."""
_FLOATS = {"float64": "d", "float32": "f", "float16": "e"}
_INTEGERS = {"int64": "q", "int32": "i"}
_ROUNDS_TO_INFINITY = 65520


def can_convert(source: str, wanted: str) -> bool:
    """Whether values keep their meaning when converted between two types. Float and integer would need a scale."""
    if source == wanted:
        return True
    if source in _FLOATS:
        return wanted in _FLOATS or wanted == "bfloat16"
    return source in _INTEGERS and wanted in _INTEGERS


def converted(data: bytes, source: str, wanted: str) -> bytes:
    """Converts packed values from the type `source` to the type `wanted`, both by their names in NumPy."""
    if source == wanted:
        return data
    if source in _INTEGERS:
        integers = array.array(_INTEGERS[source], data).tolist()
        return array.array(_INTEGERS[wanted], integers).tobytes()
    length = len(data) // struct.calcsize(_FLOATS[source])
    values = struct.unpack(f"{length}{_FLOATS[source]}", data)
    if wanted == "float16":
        return _as_float16(values)
    if wanted == "bfloat16":
        return _as_bfloat16(values)
    return array.array(_FLOATS[wanted], values).tobytes()


def _as_float16(values: Sequence[float]) -> bytes:
    """Packs values as FP16. A value that is too large becomes an infinity, since `struct` would refuse it."""
    in_range = []
    for value in values:
        if abs(value) >= _ROUNDS_TO_INFINITY:
            value = math.copysign(math.inf, value)
        in_range.append(value)
    return struct.pack(f"{len(values)}e", *in_range)


def _as_bfloat16(values: Sequence[float]) -> bytes:
    """Packs values as BF16, which is the upper half of each FP32 word, rounded to the nearest even."""
    words = array.array("I", array.array("f", values).tobytes())
    halves = array.array("H")
    for word in words:
        rounded = word + 0x7FFF + (word >> 16 & 1)
        halves.append(rounded >> 16 & 0xFFFF)
    return halves.tobytes()
