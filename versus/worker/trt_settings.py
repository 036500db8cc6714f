"""Applies settings to a TensorRT builder and reads them back.

What a release offers is found by asking it, and members are looked up by name: their numbers move between releases.
"""

from typing import Any, Callable, Dict, List

from . import trt_types
from .journal import Json, Refused, Unsupported
from .lifetime import keep
from .trt_types import member, members, name_of

PRECISION_FLAGS = ("FP16", "BF16", "INT8", "FP8", "INT4", "FP4")
SWITCHES = ("previews", "tactics", "flags", "parser_flags")
NUMBERS = {
    "level": ("config", "builder_optimization_level"),
    "threads": ("builder", "max_threads"),
    "aux_streams": ("config", "max_aux_streams"),
    "max_tactics": ("config", "max_num_tactics"),
    "avg_timing": ("config", "avg_timing_iterations"),
}
"""Maps each integer setting to the TensorRT object that holds it, and to the name of its attribute."""
CHOICES = {
    "hardware_compatibility": ("HardwareCompatibilityLevel", "hardware_compatibility_level"),
    "profiling_verbosity": ("ProfilingVerbosity", "profiling_verbosity"),
    "tiling_level": ("TilingOptimizationLevel", "tiling_optimization_level"),
}
"""Maps each setting whose value is an enum member to the enum's name, and to the builder configuration's attribute."""


def default_settings() -> Json:
    """Every setting that the builder is given, each with the value that leaves the release's own default in force."""
    settings: Json = dict.fromkeys([*NUMBERS, *CHOICES, "workspace", "compute_capability"])
    settings.update(dict.fromkeys(["input_format", "output_format"]))
    settings.update(dict.fromkeys(["strongly_typed", "decomposable_attention", "warm_cache"], False))
    for name in (*SWITCHES, "layer_precision", "layer_output_type"):
        settings[name] = {}
    return settings


def new_network(trt: Any, builder: Any, request: Json) -> Any:
    """Creates an empty network with an explicit batch, strongly typed if that is asked for or the product is RTX."""
    creation = members(trt, "NetworkDefinitionCreationFlag")
    is_rtx = request["product"] == "rtx"
    mask = 0
    if "EXPLICIT_BATCH" in creation and not is_rtx:
        mask |= 1 << int(creation["EXPLICIT_BATCH"])
    if is_rtx or request["settings"]["strongly_typed"]:
        mask |= 1 << int(member(trt, "NetworkDefinitionCreationFlag", "STRONGLY_TYPED"))
    return keep(builder.create_network(mask))


def _needs_native_instance_norm(settings: Json) -> bool:
    """Whether the parser flag NATIVE_INSTANCENORM must be added to these settings.

    Before 10 the parser uses a plugin for InstanceNorm, which an engine for other releases or GPUs cannot hold.
    """
    is_portable = settings["flags"].get("VERSION_COMPATIBLE") or settings["hardware_compatibility"]
    return bool(is_portable) and "NATIVE_INSTANCENORM" not in settings["parser_flags"]


def new_parser(trt: Any, network: Any, logger: Any, settings: Json) -> Any:
    """Creates an ONNX parser for the network, with the parser flags of these settings."""
    parser, flags = keep(trt.OnnxParser(network, logger)), settings["parser_flags"]
    if _needs_native_instance_norm(settings) and "NATIVE_INSTANCENORM" in members(trt, "OnnxParserFlag"):
        flags = dict(flags, NATIVE_INSTANCENORM=True)
    _set_flags(trt, parser, "OnnxParserFlag", flags)
    return parser


def _set_flags(trt: Any, owner: Any, enum: str, flags: Dict[str, bool]) -> None:
    """Sets or clears each flag on a parser or a builder configuration. `enum` names TensorRT's enum of the flags."""
    for name, on in flags.items():
        if on:
            owner.set_flag(member(trt, enum, name))
        else:
            owner.clear_flag(member(trt, enum, name))


def _attentions(trt: Any, network: Any) -> List[Any]:
    """The network's `IAttention` objects. Each is reached through the layer that takes its inputs."""
    attentions = []
    for layer in map(network.get_layer, range(network.num_layers)):
        if name_of(layer.type) == "ATTENTION_INPUT":
            # The bindings give every layer as an ILayer, and this is their way to cast one.
            layer.__class__ = trt.IAttentionInputLayer
            attentions.append(layer.attention)
    return attentions


def _read_if_asked(trt: Any, network: Any, config: Any, settings: Json) -> Json:
    """Reads back some settings only if the request gives them, since RTX warns when asked for one that it lacks."""
    read_back: Json = {}
    for name, (_, attribute) in CHOICES.items():
        if settings[name]:
            read_back[name] = name_of(getattr(config, attribute))
    if settings["strongly_typed"]:
        read_back["strongly_typed"] = network.get_flag(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    if settings["decomposable_attention"]:
        read_back["decomposable_attention"] = all(attention.decomposable for attention in _attentions(trt, network))
    return read_back


def new_config(trt: Any, builder: Any, network: Any, parser: Any, request: Json, report: Callable[..., object]) -> Any:
    """Creates a builder configuration with the request's settings and optimization profiles.

    `report` is called with the settings as they read back. Raises Unsupported if one is not as it was set.
    """
    config, settings = keep(builder.create_builder_config()), request["settings"]
    if request["prime"]:
        # Every tactic misses the cache that is still to be made.
        settings["flags"].pop("ERROR_ON_TIMING_CACHE_MISS", None)
    _apply(trt, builder, config, settings)
    if settings["decomposable_attention"]:
        for attention in _attentions(trt, network):
            attention.decomposable = True
    read_back = dict(read(trt, builder, config), parser_flags=parser_flags(trt, parser))
    read_back.update(_read_if_asked(trt, network, config, settings))
    types = trt_types.apply(trt, network, settings)
    flags_on = {name: on for name, on in read_back["flags"].items() if on or name in settings["flags"]}
    cache = "cold"
    if settings["warm_cache"]:
        cache = "warm"
    report(read_back=dict(read_back, flags=flags_on, timing_cache=cache, **types))
    mismatches = _mismatches(settings, read_back)
    if mismatches:
        raise Unsupported("; ".join(mismatches))
    for profile in request["profiles"]:
        _add_profile(builder, network, config, profile, request["needs_profile"] or len(request["profiles"]) > 1)
    return config


def read(trt: Any, builder: Any, config: Any) -> Json:
    """Reads every setting from the builder and its configuration. A setting the release lacks is None."""
    settings: Json = {}
    owners = {"builder": builder, "config": config}
    for name, (owner, attribute) in NUMBERS.items():
        settings[name] = getattr(owners[owner], attribute, None)

    settings["previews"] = {}
    for name, feature in members(trt, "PreviewFeature").items():
        settings["previews"][name] = config.get_preview_feature(feature)
    settings["tactics"] = _tactic_sources(trt, config)
    settings["flags"] = {name: config.get_flag(flag) for name, flag in members(trt, "BuilderFlag").items()}

    if hasattr(config, "get_memory_pool_limit"):
        settings["workspace"] = config.get_memory_pool_limit(trt.MemoryPoolType.WORKSPACE)
    else:
        settings["workspace"] = config.max_workspace_size
    settings["compute_capability"] = None
    if getattr(config, "num_compute_capabilities", 0):
        settings["compute_capability"] = int(config.get_compute_capability(0))
    return settings


def parser_flags(trt: Any, parser: Any) -> Dict[str, bool]:
    """Whether each flag of the ONNX parser is set, by name."""
    return {name: parser.get_flag(flag) for name, flag in members(trt, "OnnxParserFlag").items()}


def _tactic_sources(trt: Any, config: Any) -> Dict[str, bool]:
    """Whether each tactic source of this release is enabled, by name."""
    mask = 0
    if hasattr(config, "get_tactic_sources"):
        mask = config.get_tactic_sources()
    enabled = {}
    for name, source in members(trt, "TacticSource").items():
        bit = 1 << int(source)
        enabled[name] = bool(mask & bit)
    return enabled


def _apply(trt: Any, builder: Any, config: Any, settings: Json) -> None:
    """Writes the settings to the builder and to its configuration."""
    _set_flags(trt, config, "BuilderFlag", settings["flags"])
    for name, on in settings["previews"].items():
        feature = member(trt, "PreviewFeature", name)
        config.set_preview_feature(feature, on)
    for name, on in settings["tactics"].items():
        bit = 1 << int(member(trt, "TacticSource", name))
        if on:
            config.set_tactic_sources(config.get_tactic_sources() | bit)
        else:
            config.set_tactic_sources(config.get_tactic_sources() & ~bit)
    owners = {"builder": builder, "config": config}
    for name, (owner, attribute) in NUMBERS.items():
        if settings[name] is not None:
            setattr(owners[owner], attribute, settings[name])
    for name, (enum, attribute) in CHOICES.items():
        if settings[name]:
            setattr(config, attribute, member(trt, enum, settings[name]))
    if settings["workspace"] is not None:
        if hasattr(config, "set_memory_pool_limit"):
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings["workspace"])
        else:
            config.max_workspace_size = settings["workspace"]
    if settings["compute_capability"] is not None:
        config.num_compute_capabilities = 1
        config.set_compute_capability(member(trt, "ComputeCapability", f"SM{settings['compute_capability']}"), 0)


def _mismatches(settings: Json, read_back: Json) -> List[str]:
    """A message for each setting that the builder reports with another value than was asked for."""
    compared = []
    for name in read_back:
        if name not in SWITCHES:
            compared.append((name, settings[name], read_back[name]))
    for kind in SWITCHES:
        for name, on in settings[kind].items():
            compared.append((name, on, read_back[kind][name]))
    messages = []
    for name, asked, actual in compared:
        if asked is not None and asked != actual:
            messages.append(f"{name} was set to {asked} and reads back {actual}")
    return messages


def _check_rank(tensor: Any, given: Json) -> None:
    """Refuses an input of another rank than was asked for, as when the parser takes one with no shape for a scalar."""
    parsed = tuple(tensor.shape)
    if not given:
        return
    asked = given["shapes"][1]
    if asked is None:
        return
    is_scalar_parsed_as_vector = not asked and parsed == (1,)
    if len(asked) != len(parsed) and not is_scalar_parsed_as_vector:
        raise Unsupported(
            f"{tensor.name} was parsed with {len(parsed)} axes, and {len(asked)} were asked for: "
            "export the model with the input's rank"
        )


def _may_be_dynamic(output: Any) -> bool:
    """Whether an output of the network has a dynamic axis or an unknown rank."""
    try:
        return -1 in tuple(output.shape)
    except ValueError:
        # An unknown rank is -1, which `tuple` refuses. Whether such a network builds is for the builder to say.
        return True


def _add_profile(builder: Any, network: Any, config: Any, inputs: Json, needed: bool) -> None:
    """Adds an optimization profile with the given shapes of dynamic inputs and values of shape tensors, guessing none.

    A static network gets a profile only if it is `needed`. An engine with data-dependent shapes cannot create a context
    without a profile, so it gets one even if that is empty.
    """
    profile = builder.create_optimization_profile()
    for index in range(network.num_inputs):
        tensor = network.get_input(index)
        given = inputs.get(tensor.name, {})
        _check_rank(tensor, given)
        if tensor.is_shape_tensor:
            if not given.get("values"):
                raise Unsupported(
                    f"{tensor.name} is a shape tensor: give its values, as in --shapes {tensor.name}:2x12"
                )
            profile.set_shape_input(tensor.name, *given["values"])
            needed = True
        if -1 in tuple(tensor.shape):
            if not given.get("shapes"):
                raise Unsupported(f"{tensor.name} is dynamic: give its shape with --shapes")
            profile.set_shape(tensor.name, *given["shapes"])
            needed = True
    if not needed:
        needed = any(_may_be_dynamic(network.get_output(index)) for index in range(network.num_outputs))
    if needed and config.add_optimization_profile(profile) == -1:
        raise Refused("")
