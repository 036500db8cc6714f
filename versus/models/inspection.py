"""Checks an ONNX file and its external data, and reads its inputs, outputs and types. That data is only streamed."""

import math
import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from versus.base.errors import InputError, raise_all
from versus.base.files import first_bytes, is_lfs_pointer, sha256, stamp
from versus.models import graph
from versus.models.dataflow import Dataflow
from versus.models.model import ModelFile
from versus.models.source_tracing import SourceTracer
from versus.models.tensors import NOT_A_TENSOR, Dimension, Input, Output
from versus.models.weights import external_entry, load_without_weights

_PULL = "fetch the real file with `git lfs pull`"
_EXPORT = "export the model to ONNX first"
_OTHER_FORMATS = {
    **dict.fromkeys([".pt", ".pth", ".ckpt", ".safetensors", ".bin"], ("a PyTorch file", _EXPORT)),
    **dict.fromkeys([".h5", ".keras", ".tflite"], ("a TensorFlow file", _EXPORT)),
    **dict.fromkeys([".engine", ".plan", ".trt"], ("a built engine", "give the ONNX file that it was built from")),
}
_PRECISIONS = {TensorProto.FLOAT16: "fp16", TensorProto.BFLOAT16: "bf16", TensorProto.FLOAT8E4M3FN: "fp8"}


def inspect(path: Path, fetch_data: Callable[[str], object] | None = None) -> ModelFile:
    """Checks a model's file and describes it. `fetch_data` is first called for each file of external data."""
    try:
        before, model = stamp([path]), _load(path)
        needed = _external_sizes(path, model)
        if fetch_data:
            for location in needed:
                fetch_data(location)
        problems = [_data_problem(path, location, size) for location, size in needed.items()]
        raise_all([problem for problem in problems if problem])
        checksum = sha256([path])
        digest = checksum
        if needed:
            digest = sha256([path, *(path.parent / location for location in sorted(needed))])
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or path}: {error.strerror}\n  check the path and its permissions"
        ) from None
    if stamp([path]) != before:
        raise InputError(f"{path} changed while it was being read\n  run versus once it has been written")
    for value in (*model.graph.input, *model.graph.output):
        names = [value.name, *(dim.dim_param for dim in value.type.tensor_type.shape.dim)]
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"{path}: a name in the tensor {value.name!r} is not UTF-8 text\n  rename it")
    if flaw := graph.flaw(model):
        raise InputError(f"{path} is not a valid ONNX model: {flaw}\n  export it again, or mend what edited it")
    flow = Dataflow(model)
    rounds_to = _reduced_types(model)
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)
    return ModelFile(
        path=str(path),
        digest=digest,
        sha256=checksum,
        external=sorted(needed),
        inputs=_inputs(model, flow),
        outputs=_outputs(model, flow),
        size=path.stat().st_size + sum(needed.values()),
        opset=opset,
        precisions=[name for name in rounds_to if name not in ("fp16", "bf16") or name == flow.compute_type()],
        rounds_to=rounds_to,
    )


def outline(path: Path) -> list[tuple[str, str]]:
    """The name and operator of each node of the main graph."""
    return [(graph.name_of(node), node.op_type) for node in _load(path).graph.node]


def layer_names(path: Path) -> set[str]:
    """The names that TensorRT gives to a model's layers, which are the names of the ONNX nodes and weights."""
    model = _load(path)
    return {graph.name_of(node) for node in graph.nodes(model)} | {str(name) for name, _ in graph.tensors(model)}


def operators(path: Path) -> set[str]:
    """The set of operators that a model uses, including those in its subgraphs and functions."""
    return {node.op_type for node in graph.nodes(_load(path))}


def _load(path: Path) -> ModelProto:
    """Loads an ONNX model without its external data. If the file is something else, the error says what it is."""
    start = first_bytes(path)
    if path.suffix.lower() in _OTHER_FORMATS and start[:1] != b"\x08":
        what, fix = _OTHER_FORMATS[path.suffix.lower()]
        raise InputError(f"{path} is {what}, not an ONNX model\n  {fix}")
    if not start:
        raise InputError(f"{path} is empty\n  export or download it again")
    if is_lfs_pointer(path):
        raise InputError(f"{path} is a Git LFS pointer, not the model\n  {_PULL}")
    if start.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<"):
        raise InputError(f"{path} is an HTML page, not a model\n  download it again, from the address of the raw file")
    if start.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a zip archive or a PyTorch file, not an ONNX model\n  unpack it, or {_EXPORT}")
    try:
        model = load_without_weights(path)
    except DecodeError:
        model = ModelProto()
    if not model.graph.output or (model.ir_version >= 3 and not model.opset_import):
        raise InputError(f"{path} is truncated, or is not an ONNX model\n  export or download it again")
    return model


def _external_sizes(path: Path, model: ModelProto) -> dict[str, int]:
    """The number of bytes that the model needs in each file of external data, by that file's relative path."""
    needed: dict[str, int] = {}
    for name, tensor in graph.tensors(model):
        if tensor.data_location != TensorProto.EXTERNAL:
            continue
        entry = external_entry(tensor)
        location = PurePosixPath(entry["location"])
        if location.is_absolute() or ".." in location.parts or not location.parts or "\0" in str(location):
            raise InputError(
                f"{path} keeps {name} outside its own folder, at {str(location)!r}\n  save it with its data beside it"
            )
        try:
            element = helper.tensor_dtype_to_np_dtype(tensor.data_type)
            least = math.prod(tensor.dims) * element.itemsize
            if element.isbuiltin != 1:
                # Without a length, types that pack several values into a byte are only known to be this long.
                least //= 4
            end = int(entry.get("offset") or 0) + int(entry.get("length") or least)
        except (ValueError, KeyError):
            raise InputError(
                f"{path}: the external data entry of {name} is damaged\n  export the model again"
            ) from None
        needed[str(location)] = max(end, needed.get(str(location), 0))
    return needed


def _data_problem(path: Path, location: str, size: int) -> str | None:
    """An error message if a file of external data is missing, a Git LFS pointer, or shorter than `size` bytes."""
    data = path.parent / location
    if not os.path.isfile(data):
        return f"{path} needs its external data {location}, which is missing\n  put that file in {data.parent}"
    if is_lfs_pointer(data):
        return f"{data}, the external data of {path.name}, is a Git LFS pointer\n  {_PULL}"
    if data.stat().st_size < size:
        return (
            f"{data} is short: {data.stat().st_size:,} bytes where {path.name} needs {size:,}\n"
            "  copy or download it again"
        )
    return None


def _inputs(model: ModelProto, flow: Dataflow) -> list[Input]:
    """Describes the model's inputs. Optional inputs are left out, and so are never fed."""
    weights = {tensor.name for tensor in model.graph.initializer}
    shaping, branching = flow.shape_values(), flow.branching_values()
    limits, telling = flow.index_limits(), flow.telling_values()
    inputs = []
    for value in model.graph.input:
        if value.name in weights or value.type.HasField("optional_type"):
            continue
        if value.type.tensor_type.elem_type not in helper.get_all_tensor_dtypes():
            inputs.append(Input(name=value.name, dtype=NOT_A_TENSOR, dims=[]))
            continue
        item = Input(
            name=value.name,
            dtype=helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name,
            dims=_dims(value),
            index_limit=limits.get(value.name),
            picks_a_branch=value.name in branching,
            telling_values=telling.get(value.name, []),
        )
        if value.name in shaping and item.could_be_shape_tensor:
            item = item.but(is_shape_tensor=True)
        inputs.append(item)
    return inputs


def _outputs(model: ModelProto, flow: Dataflow) -> list[Output]:
    """Describes the model's outputs, with what the graph tells of how rounding can change each."""
    selected, random, varying = flow.selected_values(), flow.random_values(), flow.varying_values()
    tracer, listed, fed_back = SourceTracer(flow), flow.listed_values(), flow.fed_back_values()
    outputs = []
    for value in model.graph.output:
        name = value.name
        output = Output(
            name=name,
            is_selected=name in selected,
            keeps_its_order=name in selected and name not in listed,
            is_fed_back=name in fed_back,
            is_random=name in random,
            is_fixed=name not in varying,
            sources=sorted(tracer.sources(name)),
        )
        outputs.append(output)
    return outputs


def _dims(value: ValueInfoProto) -> list[Dimension] | None:
    """The size or the name of each axis of a tensor, with None for an unnamed one. Returns None for an unknown rank."""
    if not value.type.tensor_type.HasField("shape"):
        return None
    dims: list[Dimension] = []
    for dim in value.type.tensor_type.shape.dim:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            dims.append(dim.dim_value)
        elif dim.dim_param in ("", "?", "-1", "None"):
            dims.append(None)
        else:
            dims.append(dim.dim_param)
    return dims


def _reduced_types(model: ModelProto) -> list[str]:
    """The names of the reduced precisions that occur anywhere in the model."""
    types = {tensor.data_type for _, tensor in graph.tensors(model)}
    types |= {value.type.tensor_type.elem_type for value in model.graph.input}
    for node in graph.nodes(model):
        if node.op_type == "Cast":
            types.update(attribute.i for attribute in node.attribute if attribute.name == "to")
    precisions = {name for kind, name in _PRECISIONS.items() if kind in types}
    if any(node.op_type.endswith("DequantizeLinear") for node in graph.nodes(model)):
        if types & {TensorProto.INT4, TensorProto.UINT4}:
            precisions.add("int4")
        # Where no zero point tells the type, it is 8-bit.
        if TensorProto.INT8 in types or not precisions & {"fp8", "int4"}:
            precisions.add("int8")
    return sorted(precisions)
