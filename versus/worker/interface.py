"""Describes an engine's input and output tensors.

Of a build, most facts are read from the network, since an engine cannot be loaded without its GPU.
"""

from typing import Any, List, NamedTuple, Optional

from .journal import Json
from .tensor_types import TYPES
from .trt_types import inputs_of, members, name_of, outputs_of


class Binding(NamedTuple):
    """One input or output of a loaded engine."""

    name: str
    is_input: bool
    data_type: Any


def of_network(trt: Any, network: Any) -> List[Json]:
    """Describes each of the network's inputs, and then each of its outputs."""
    inputs, outputs = inputs_of(network), outputs_of(network)
    ports = []
    for index, tensor in enumerate(inputs + outputs):
        port = _port(tensor.name, index < len(inputs), tensor.dtype, tensor.shape, _format(trt, tensor))
        ports.append(dict(port, index=index))
    return ports


def of_engine(trt: Any, engine: Any) -> List[Json]:
    """Describes each of a loaded engine's inputs, and then each of its outputs, as `of_network` does."""
    ports = []
    for position, (name, is_input, data_type) in enumerate(bindings_of(trt, engine)):
        if hasattr(engine, "num_io_tensors"):
            shape, layout = engine.get_tensor_shape(name), engine.get_tensor_format(name)
        else:
            shape, layout = engine.get_binding_shape(position), engine.get_binding_format(position)
        ports.append(_port(name, is_input, data_type, shape, name_of(layout).lower()))
    ports.sort(key=lambda port: not port["is_input"])
    return [dict(port, index=index) for index, port in enumerate(ports)]


def bindings_of(trt: Any, engine: Any) -> List[Binding]:
    """An engine's inputs and outputs, in binding order."""
    bindings = []
    for position, name in enumerate(binding_order(engine)):
        if hasattr(engine, "num_io_tensors"):
            is_input = engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
            bindings.append(Binding(name, is_input, engine.get_tensor_dtype(name)))
        else:
            bindings.append(Binding(name, engine.binding_is_input(position), engine.get_binding_dtype(position)))
    return bindings


def binding_order(engine: Any) -> List[str]:
    """The names of an engine's inputs and outputs in binding order, which may differ from the network's order."""
    if hasattr(engine, "num_io_tensors"):
        return [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
    # The bindings API has a copy of every binding for each further profile.
    count = engine.num_bindings // max(1, engine.num_optimization_profiles)
    return [engine.get_binding_name(index) for index in range(count)]


def _port(name: str, is_input: bool, data_type: Any, shape: Any, layout: str) -> Json:
    """Describes one input or output tensor. Its rank and sizes are None if the rank is unknown."""
    kind, sizes = name_of(data_type), _sizes(shape)
    dtype = kind.lower()
    if kind in TYPES:
        dtype, _ = TYPES[kind]
    rank = None
    if sizes is not None:
        rank = len(sizes)
    return {"name": name, "is_input": is_input, "dtype": dtype, "rank": rank, "sizes": sizes, "format": layout}


def _sizes(shape: Any) -> Optional[List[Optional[int]]]:
    """A tensor's shape, with None for each dynamic axis. Returns None if even the rank is unknown."""
    try:
        rank = len(shape)
    except ValueError:
        # TensorRT gives an unknown rank as -1, which `len` refuses.
        return None
    sizes: List[Optional[int]] = []
    for axis in range(rank):
        size = shape[axis]
        if size >= 0:
            sizes.append(size)
        else:
            sizes.append(None)
    return sizes


def _format(trt: Any, tensor: Any) -> str:
    """The tensor's allowed formats, joined by `+`. It is just `linear` if that is allowed, as it is by default."""
    formats = members(trt, "TensorFormat")
    allowed = []
    for name in sorted(formats):
        bit = 1 << int(formats[name])
        if tensor.allowed_formats & bit:
            allowed.append(name)
    if "LINEAR" in allowed or not allowed:
        return "linear"
    return "+".join(allowed).lower()
