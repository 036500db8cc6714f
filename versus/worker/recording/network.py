"""Compares a network at its build with the network as it was parsed, to find its pins, formats and other changes."""

from typing import Any, Dict, List, Optional

from ..journal import Json
from ..tensor_types import LAYOUTS, TRTEXEC_NAMES
from ..trt_types import inputs_of, members, name_of, outputs_of

UNDERSTOOD = (
    *("precision", "set_output_type", "dtype", "allowed_formats", "shape", "name", "metadata"),
    *("mark_output", "unmark_output", "error_recorder"),
)
"""The changes to a network, a layer or a tensor that `Parsed.changes` finds by itself, or that change no engine."""


def _type(data_type: Any) -> str:
    return TRTEXEC_NAMES.get(name_of(data_type), name_of(data_type).lower())


def _shape(tensor: Any) -> Optional[List[int]]:
    try:
        return list(tensor.shape)
    except ValueError:
        # Its rank is unknown.
        return None


def _port(tensor: Any) -> Json:
    return {"name": tensor.name, "type": _type(tensor.dtype), "formats": tensor.allowed_formats}


def _layer(layer: Any) -> Json:
    precision = None
    if getattr(layer, "precision_is_set", False):
        precision = _type(layer.precision)
    outputs: List[Optional[str]] = []
    for index in range(layer.num_outputs):
        if hasattr(layer, "output_type_is_set") and layer.output_type_is_set(index):
            outputs.append(_type(layer.get_output_type(index)))
        else:
            outputs.append(None)
    return {"name": layer.name, "precision": precision, "outputs": outputs}


def _state(network: Any) -> Json:
    return {
        "input": [dict(_port(tensor), shape=_shape(tensor)) for tensor in inputs_of(network)],
        "output": [_port(tensor) for tensor in outputs_of(network)],
        "layers": [_layer(network.get_layer(index)) for index in range(network.num_layers)],
    }


class Parsed:
    """A network as the ONNX parser left it."""

    def __init__(self, network: Any, model: Json, parser_flags: Dict[str, bool], had_layers: bool) -> None:
        self.model, self.parser_flags = model, parser_flags
        self.edits: List[str] = []
        """The changes that were seen being made, and that a review cannot make."""
        if had_layers:
            self.edits.append("layers that the network had before this model was parsed into it")
        self._then = _state(network)

    def changes(self, trt: Any, network: Any) -> Json:
        """The settings that the program has given the network, the input shapes that it fixed, and all other edits."""
        then, now = self._then, _state(network)
        settings: Json = _pins(then["layers"], now["layers"])
        edits = list(self.edits)
        added = len(now["layers"]) - len(then["layers"])
        if added:
            edits.append(f"layers added after parsing ({added})")
        for port in ("input", "output"):
            old_names, new_names = [tensor["name"] for tensor in then[port]], [tensor["name"] for tensor in now[port]]
            if old_names != new_names:
                edits.append(f"{port}s changed after parsing, to {', '.join(new_names)}")
            else:
                settings[f"{port}_format"] = _formats(trt, then[port], now[port], edits)
        fixed = {}
        for old, new in zip(then["input"], now["input"]):
            if old["shape"] == new["shape"]:
                continue
            if _only_fixes_sizes(old["shape"], new["shape"]):
                fixed[old["name"]] = new["shape"]
            else:
                edits.append(f"the shape of {old['name']} changed after parsing, to {new['shape']}")
        return {"settings": settings, "fixed_shapes": fixed, "edits": list(dict.fromkeys(edits))}


def _only_fixes_sizes(old: Optional[List[int]], new: Optional[List[int]]) -> bool:
    if old is None or new is None or len(old) != len(new):
        return False
    return all(before in (-1, after) for before, after in zip(old, new))


def _pins(then: List[Json], now: List[Json]) -> Json:
    """The precisions and output types that were set after parsing, by the names that the parser gave the layers."""
    precisions, output_types = {}, {}
    for old, new in zip(then, now):
        if new["precision"] and new["precision"] != old["precision"]:
            precisions[old["name"]] = new["precision"]
        kinds = [kind for kind in new["outputs"] if kind]
        if not kinds or new["outputs"] == old["outputs"]:
            continue
        output_types[old["name"]] = "+".join(kinds)
        if len(set(kinds)) == 1:
            output_types[old["name"]] = kinds[0]
    return {"layer_precision": precisions, "layer_output_type": output_types}


def _formats(trt: Any, then: List[Json], now: List[Json], edits: List[str]) -> Optional[str]:
    """The types and layouts of the inputs or the outputs, as in `fp16:chw,fp32:hwc`, or None if none was changed."""
    if all((old["type"], old["formats"]) == (new["type"], new["formats"]) for old, new in zip(then, now)):
        return None
    known = members(trt, "TensorFormat")
    items = []
    for old, new in zip(then, now):
        layouts = ["chw"]
        if new["formats"] != old["formats"]:
            bits = {name: 1 << int(known[theirs]) for name, theirs in LAYOUTS.items() if theirs in known}
            layouts = [name for name, bit in bits.items() if new["formats"] & bit]
            if sum(bits[name] for name in layouts) != new["formats"] or not layouts:
                edits.append(f"allowed_formats = {new['formats']} for {new['name']}")
                layouts = layouts or ["chw"]
        items.append(f"{new['type']}:{'+'.join(layouts)}")
    if len(set(items)) == 1:
        return items[0]
    return ",".join(items)
