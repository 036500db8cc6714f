"""Gives a parsed network's layers, inputs and outputs the types that were asked for, as trtexec does."""

import difflib
from typing import Any, Callable, Dict, List

from .journal import Json, Unsupported
from .pins import deciding_pins, named_by
from .tensor_types import DATA_TYPES, LAYOUTS, TRTEXEC_NAMES

_NOT_ACTIVATIONS = ("INT32", "INT64", "BOOL", "UINT8")


def members(trt: Any, enum: str) -> Dict[str, Any]:
    """The members of one of TensorRT's enums, by name. The result is empty if this release lacks the enum."""
    if not hasattr(trt, enum):
        return {}
    return dict(getattr(trt, enum).__members__)


def member(trt: Any, enum: str, name: str) -> Any:
    """Looks up a member of one of TensorRT's enums by name. Raises Unsupported if this release lacks it."""
    if name not in members(trt, enum):
        raise Unsupported(f"this release has no {enum}.{name}")
    return members(trt, enum)[name]


def name_of(value: Any) -> str:
    """The name of a member of one of TensorRT's enums."""
    return str(value).split(".")[-1]


def inputs_of(network: Any) -> List[Any]:
    return [network.get_input(index) for index in range(network.num_inputs)]


def outputs_of(network: Any) -> List[Any]:
    return [network.get_output(index) for index in range(network.num_outputs)]


def apply(trt: Any, network: Any, settings: Json) -> Json:
    """Sets the network's I/O formats, layer precisions and layer output types. Returns each as it reads back."""
    read_back: Json = {}
    if settings["input_format"]:
        read_back["input_format"] = _set_formats(trt, inputs_of(network), settings["input_format"], "input")
    if settings["output_format"]:
        read_back["output_format"] = _set_formats(trt, outputs_of(network), settings["output_format"], "output")
    if settings["layer_precision"]:
        read_back["layer_precision"] = _pin_layers(trt, network, settings["layer_precision"], _pin_precision)
    if settings["layer_output_type"]:
        read_back["layer_output_type"] = _pin_layers(trt, network, settings["layer_output_type"], _pin_outputs)
    return read_back


def _set_formats(trt: Any, tensors: List[Any], text: str, port: str) -> str:
    """Gives tensors the types and formats in `text`, such as `fp16:chw,fp32:hwc`, and returns `text` if they hold.

    A single item applies to all the tensors. `port` is `input` or `output`, for the message.
    """
    items = text.split(",")
    if len(items) not in (1, len(tensors)):
        raise Unsupported(f"{len(items)} {port} formats were given, and the network has {len(tensors)} {port}s")
    for tensor, item in zip(tensors, items * len(tensors)):
        kind, _, layouts = item.rpartition(":")
        mask = 0
        for name in layouts.split("+"):
            mask |= 1 << int(member(trt, "TensorFormat", LAYOUTS[name]))
        if kind:
            tensor.dtype = member(trt, "DataType", DATA_TYPES[kind])
        tensor.allowed_formats = mask
        if tensor.allowed_formats != mask or (kind and name_of(tensor.dtype) != DATA_TYPES[kind]):
            raise Unsupported(f"{tensor.name} was set to {item}, and does not read back so")
    return text


def _pin_layers(
    trt: Any, network: Any, pins: Dict[str, str], set_types: Callable[[Any, Any, List[str]], List[str]]
) -> Dict[str, str]:
    """Calls `set_types` on each layer that a name or pattern in `pins` matches. Returns the types by layer name.

    Raises Unsupported if a pin matches no layer, or if a layer's types do not read back as they were set.
    """
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    names = dict.fromkeys(layer.name for layer in layers)
    for pin in pins:
        if not named_by(pin, names):
            nearest = ", ".join(difflib.get_close_matches(pin, list(names), cutoff=0))
            raise Unsupported(f"the pin {pin} matches no layer of this release's network; the nearest are {nearest}")
    deciding = deciding_pins(pins, names)
    pinned = {}
    for layer in layers:
        if layer.name in pins or (layer.name in deciding and _computes_activations(layer)):
            asked = pins[deciding[layer.name]]
            type_names = set_types(trt, layer, asked.split("+"))
            actual = [TRTEXEC_NAMES.get(name, name) for name in type_names]
            if "+".join(actual) != asked and set(actual) != {asked}:
                raise Unsupported(f"{layer.name} was pinned to {asked}, and reads back {'+'.join(actual)}")
            pinned[layer.name] = asked
    return pinned


def _computes_activations(layer: Any) -> bool:
    """Whether a layer works on activations. Wildcard pins skip the other layers, which work on integers or shapes."""
    first_input = None
    if layer.num_inputs:
        first_input = layer.get_input(0)
    outputs = [layer.get_output(index) for index in range(layer.num_outputs)]
    for tensor in (first_input, *outputs):
        if tensor is not None and tensor.is_shape_tensor:
            return False
    ends = [tensor for tensor in (first_input, *outputs[:1]) if tensor is not None]
    has_floats = any(name_of(tensor.dtype) not in _NOT_ACTIVATIONS for tensor in ends)
    return has_floats and name_of(layer.precision) not in _NOT_ACTIVATIONS


def _pin_precision(trt: Any, layer: Any, kinds: List[str]) -> List[str]:
    """Sets a layer's precision to the first of these types, and returns the name of the precision that reads back."""
    layer.precision = member(trt, "DataType", DATA_TYPES[kinds[0]])
    if not layer.precision_is_set:
        return ["nothing"]
    return [name_of(layer.precision)]


def _pin_outputs(trt: Any, layer: Any, kinds: List[str]) -> List[str]:
    """Sets a layer's output types, from one type for all or one for each. Returns the names that read back."""
    outputs = range(layer.num_outputs)
    if len(kinds) not in (1, len(outputs)):
        raise Unsupported(f"{layer.name} has {len(outputs)} outputs, and {len(kinds)} types were given")
    for index, kind in zip(outputs, kinds * len(outputs)):
        layer.set_output_type(index, member(trt, "DataType", DATA_TYPES[kind]))
    read_back = []
    for index in outputs:
        if layer.output_type_is_set(index):
            read_back.append(name_of(layer.get_output_type(index)))
        else:
            read_back.append("nothing")
    return read_back
