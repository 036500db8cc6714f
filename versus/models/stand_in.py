"""Makes a model that can be shared: the same graph, with random weights and neutral names."""

from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, TensorProto, numpy_helper

from versus.errors import InputError
from versus.models import graph
from versus.models.dataflow import Dataflow
from versus.models.inputs.files import Array

_LARGEST_FILE = 1800 << 20
_NAMED_CONSTANTS = ("value_floats", "value_string", "value_strings", "sparse_value")


def write_stand_in(source: Path, destination: Path) -> dict[str, str]:
    """Writes the stand-in, and returns the new name of each tensor."""
    model = onnx.load_model(source, format="protobuf", load_external_data=False)
    odd = any(attribute.name in _NAMED_CONSTANTS for node in graph.nodes(model) for attribute in node.attribute)
    if odd or model.functions or any(part.sparse_initializer for part in graph.graphs(model.graph)):
        raise InputError(
            f"{source.name} has functions, sparse weights or constants in attributes, "
            "which a stand-in would give away\n"
            "  inline and fold them first, for example with `polygraphy surgeon sanitize --fold-constants`"
        )
    size = _randomize(model, source.parent)
    names = _rename(model)
    neutral = ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, graph=model.graph)
    onnx.save_model(neutral, destination, save_as_external_data=size > _LARGEST_FILE, location="weights.bin")
    return names


def _randomize(model: ModelProto, folder: Path) -> int:
    """Keeps scalars, indices and whatever decides a shape. Returns the bytes that the tensors take."""
    random, shaping, size = np.random.RandomState(0), Dataflow(model).shaping_values(), 0
    for name, tensor in graph.tensors(model):
        values = _read(tensor, folder)
        is_index = values.dtype.name in ("int32", "int64", "bool")
        if values.size > 1 and not is_index and not (name in shaping and values.size <= 64):
            values = _random_like(values, random)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        size += values.nbytes
    return size


def _read(tensor: TensorProto, folder: Path) -> Array:
    if tensor.data_location == TensorProto.EXTERNAL:
        # onnx's own loader refuses the links of a Hugging Face cache. Inspection has checked the location.
        fields = {entry.key: entry.value for entry in tensor.external_data}
        with (folder / fields["location"]).open("rb") as file:
            file.seek(int(fields.get("offset") or 0))
            tensor.raw_data = file.read(int(fields.get("length") or -1))
        tensor.data_location = TensorProto.DEFAULT
    return numpy_helper.to_array(tensor)


def _random_like(values: Array, random: np.random.RandomState) -> Array:
    """All zeros (zero points) stay zeros, and what is all positive (scales, variances) stays positive."""
    if values.dtype == object:
        return np.full(values.shape, b"", object)
    if not values.astype(bool).any():
        return values
    if "int" in values.dtype.name:
        return random.randint(0, 8, values.shape).astype(values.dtype)
    if values.min() > 0:
        return random.uniform(0.5, 1.5, values.shape).astype(values.dtype)
    fan_in = values.size // max(values.shape[0], 1) if values.ndim > 1 else 100
    return np.asarray(random.standard_normal(values.shape) * fan_in**-0.5).astype(values.dtype)


def _rename(model: ModelProto) -> dict[str, str]:
    names = {"": ""}
    dims: dict[str, str] = {}

    def neutral(name: str) -> str:
        return names.setdefault(name, f"t{len(names)}")

    for number, part in enumerate(graph.graphs(model.graph)):
        part.name = f"graph{number}"
        del part.quantization_annotation[:]
        for item in (*part.input, *part.output, *part.value_info, *part.initializer):
            item.name = neutral(item.name)
        for value in (*part.input, *part.output, *part.value_info):
            for dim in value.type.tensor_type.shape.dim:
                dim.ClearField("denotation")
                if dim.dim_param:
                    dim.dim_param = dims.setdefault(dim.dim_param, f"d{len(dims)}")
        for position, node in enumerate(part.node):
            node.name = f"n{number}_{position}"
            node.input[:] = map(neutral, list(node.input))
            node.output[:] = map(neutral, list(node.output))
            for attribute in node.attribute:
                attribute.ClearField("doc_string")
                if attribute.HasField("t"):
                    attribute.t.name = ""
        for described in (part, *part.input, *part.output, *part.value_info, *part.node):
            described.ClearField("doc_string")
            described.ClearField("metadata_props")
    return names
