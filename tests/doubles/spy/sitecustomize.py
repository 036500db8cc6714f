"""Records all that a builder holds when it is asked to build, as a line of JSON in the file SPY_RECORD.

It watches the module SPY_MODULE, which is the double or a real TensorRT, in any Python that has this folder on its
path. It shares no code with the worker.
"""

import importlib
import json
import os
import re

trt = importlib.import_module(os.environ["SPY_MODULE"])
calls = []


def members(enum):
    return getattr(getattr(trt, enum, None), "__members__", {})


def before(owner, method, watch):
    original = getattr(getattr(trt, owner), method, None)

    def watched(*arguments):
        watch(*arguments)
        return original(*arguments)

    if original:
        setattr(getattr(trt, owner), method, watched)


def attributes(thing):
    """Every public attribute that can be read and is no method, as text without addresses."""
    values = {}
    for name in dir(thing):
        try:
            value = getattr(thing, name)
        except Exception:
            continue
        if not name.startswith("_") and not callable(value):
            values[name] = re.sub(r"<.* object at 0x\w+>", "an object", str(value))
    return values


def layer_state(layer):
    outputs = range(layer.num_outputs)
    state = {"name": layer.name, "outputs": [attributes(layer.get_output(index)) for index in outputs]}
    if getattr(layer, "precision_is_set", False):
        state["precision"] = str(layer.precision)
    if hasattr(layer, "output_type_is_set"):
        state["types"] = [layer.output_type_is_set(index) and str(layer.get_output_type(index)) for index in outputs]
    if hasattr(layer, "attention"):
        state["decomposable"] = layer.attention.decomposable
    return state


def record(builder, network, config):
    state = {
        "calls": calls,
        "threads": getattr(builder, "max_threads", None),
        "config": attributes(config),
        "flags": [name for name, flag in members("BuilderFlag").items() if config.get_flag(flag)],
        "previews": [name for name, flag in members("PreviewFeature").items() if config.get_preview_feature(flag)],
        "tactics": hasattr(config, "get_tactic_sources") and config.get_tactic_sources(),
        "inputs": [attributes(network.get_input(index)) for index in range(network.num_inputs)],
        "outputs": [attributes(network.get_output(index)) for index in range(network.num_outputs)],
        "layers": [layer_state(network.get_layer(index)) for index in range(network.num_layers)],
        "tf32_override": os.environ.get("NVIDIA_TF32_OVERRIDE"),
    }
    if hasattr(config, "get_memory_pool_limit"):
        state["workspace"] = config.get_memory_pool_limit(trt.MemoryPoolType.WORKSPACE)
    if getattr(config, "num_compute_capabilities", 0):
        state["compute_capability"] = str(config.get_compute_capability(0))
    with open(os.environ["SPY_RECORD"], "a") as file:
        print(json.dumps({"process": os.getpid(), "given": state}), file=file)


def new_network(builder, flags):
    calls[:] = [["create_network", flags]]


def parsing(parser, _):
    calls[1:] = [["parse", [name for name, flag in members("OnnxParserFlag").items() if parser.get_flag(flag)]]]


before("Builder", "create_network", new_network)
before("Builder", "build_engine", record)
before("Builder", "build_serialized_network", record)
before("OnnxParser", "parse", parsing)
before("OnnxParser", "parse_from_file", parsing)
before("IOptimizationProfile", "set_shape", lambda _, *given: calls.append(["set_shape", *given]))
before("IOptimizationProfile", "set_shape_input", lambda _, *given: calls.append(["set_shape_input", *given]))
before("IBuilderConfig", "add_optimization_profile", lambda *_: calls.append(["add_optimization_profile"]))
