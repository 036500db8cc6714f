"""Files that name a model, and are given to -m in its place."""

import re
from pathlib import Path

from versus.errors import InputError

_KINDS = {
    "a trtexec log": rb"&&&& RUNNING TensorRT\.trtexec",
    "a DeepStream nvinfer configuration": rb"(?m)^\[property\]\s*$",
    "a Triton model configuration": rb"(?m)^\s*(platform|backend|max_batch_size)\s*:\s",
}
_HEAD_BYTES = 8192


def refuse_if_neither_model_nor_list(path: Path) -> None:
    if path.suffix.lower() in (".onnx", ".toml"):
        return
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    for kind, sign in _KINDS.items():
        if re.search(sign, head):
            raise InputError(
                f"{path} is {kind}, not a model or a list of models\n  give -m the ONNX file that it is about"
            )
