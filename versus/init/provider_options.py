"""Turns the options of ONNX Runtime's TensorRT provider into the keys of a `[[model]]` table."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from versus.init.draft import Draft
from versus.init.trtexec_flags import read_arguments

VARIABLE_PREFIX = "ORT_TENSORRT_"
_ON, _OFF = ("1", "true"), ("0", "false")
_ON_OR_OFF = {
    "trt_fp16_enable": "--fp16",
    "trt_bf16_enable": "--bf16",
    "trt_int8_enable": "--int8",
    "trt_sparsity_enable": "--sparsity=enable",
    "trt_build_heuristics_enable": "--heuristic",
    "trt_cuda_graph_enable": "--useCudaGraph",
    "trt_timing_cache_enable": "--timingCacheFile=timing.cache",
    "trt_engine_hw_compatible": "--hardwareCompatibilityLevel=ampere+",
}
_WITH_A_VALUE = {
    "trt_builder_optimization_level": "--builderOptimizationLevel",
    "trt_auxiliary_streams": "--maxAuxStreams",
    "trt_tactic_sources": "--tacticSources",
}
_SHAPES = {f"trt_profile_{end}_shapes": f"--{end}Shapes" for end in ("min", "opt", "max")}
_TABLE, _TABLE_IS_NATIVE = "trt_int8_calibration_table_name", "trt_int8_use_native_calibration_table"
_ONLY_WITH = {
    _TABLE: "trt_int8_enable",
    "trt_layer_norm_fp32_fallback": "trt_fp16_enable",
    "trt_engine_hw_compatible": "trt_engine_cache_enable",
    "trt_dla_core": "trt_dla_enable",
}
"""The options that the provider ignores unless another is on."""
_NO_PART_OF_THE_ENGINE = re.compile(
    r"(trt_(engine_cache_\w+|timing_cache_path|force_timing_cache|dump_\w+|detailed_build_log|ep_context_\w+"
    r"|engine_decryption_\w+|force_sequential_engine_build|context_memory_sharing_enable|onnx_model_folder_path"
    rf"|onnx_bytestream\w*)|{_TABLE_IS_NATIVE}|device_id|(has_)?user_compute_stream)=.*"
    r"|trt_min_subgraph_size=1|trt_max_partition_iterations=1000",
    re.DOTALL,
)
_OPTION_OF_VARIABLE = {
    "CACHE_PATH": "trt_engine_cache_path",
    "GLOBAL_CACHE_PATH": "trt_timing_cache_path",
    "FORCE_TIMING_CACHE_ENABLE": "trt_force_timing_cache",
    "DETAILED_BUILD_LOG_ENABLE": "trt_detailed_build_log",
}
"""The variables that are not named after their options."""
_TIMING_CACHES = "TensorrtExecutionProvider_cache_sm*.timing"


def options_in(variables: Mapping[str, str]) -> dict[str, str]:
    """The options that ORT_TENSORRT_ variables stand for. The provider reads them only if it is given no options."""
    options = {}
    for variable, value in variables.items():
        name = variable.removeprefix(VARIABLE_PREFIX)
        # A variable takes 0 or 1, but not `true` or `false`. It keeps its own name, to be listed as not carried.
        if value.lower() in ("true", "false"):
            options[variable] = value
        elif value:
            options[_OPTION_OF_VARIABLE.get(name, f"trt_{name.lower()}")] = value
    return options


def add_options(draft: Draft, given: Mapping[str, str], folder: Path, default_workspace: str) -> None:
    """Adds the provider's options to a draft. Relative paths start at `folder`, where the provider runs."""
    options = {key: value for key, value in given.items() if value}
    for key, switch in _ONLY_WITH.items():
        if not _is_on(options, switch):
            options.pop(key, None)
    _keep_added_tactics(draft, options)
    arguments = _shape_arguments(draft, options)
    workspace, cache_folder = default_workspace, folder / options.get("trt_engine_cache_path", "")
    for key, value in options.items():
        if key in _SHAPES or _NO_PART_OF_THE_ENGINE.fullmatch(f"{key}={value}"):
            continue
        if key == "trt_max_workspace_size" and re.fullmatch("[0-9]{1,18}", value):
            workspace = f"{value}B" if int(value) else "native"
        elif key == "trt_extra_plugin_lib_paths":
            draft.keys["plugins"] = [folder / library for library in value.split(";") if library]
        elif key == _TABLE and _is_on(options, _TABLE_IS_NATIVE):
            draft.keys["calibration"] = cache_folder / value
        else:
            flags = _as_arguments(key, value)
            if flags is None or read_arguments(flags).not_carried:
                draft.not_carried.append(f"{key}={value}")
            else:
                arguments += flags
    translation = read_arguments(arguments)
    draft.keys |= translation.keys | {"workspace": workspace}
    draft.not_carried += translation.not_carried
    if "timing_cache" in draft.keys:
        if "trt_timing_cache_path" in options:
            cache_folder = folder / options["trt_timing_cache_path"]
        draft.timing_cache = str(_timing_cache_in(cache_folder))
    draft.remarks.append(
        "ONNX Runtime builds only the subgraphs that its TensorRT provider takes, and the review builds the whole model"
    )


def _is_on(options: Mapping[str, str], key: str) -> bool:
    return options.get(key, "").lower() in _ON


def _as_arguments(key: str, value: str) -> list[str] | None:
    """Translates an option to trtexec's flags. Returns None if it has no such flag."""
    if key in _WITH_A_VALUE:
        return [f"{_WITH_A_VALUE[key]}={value}"]
    if key.endswith(("_enable", "_fallback", "_compatible")) and value.lower() in _OFF:
        return []
    if key in _ON_OR_OFF and value.lower() in _ON:
        return [_ON_OR_OFF[key]]
    return None


def _keep_added_tactics(draft: Draft, options: dict[str, str]) -> None:
    """Drops the tactic sources that the options turn off, since the provider only ever adds to TensorRT's own."""
    sources = [source.strip() for source in options.pop("trt_tactic_sources", "").split(",")]
    if removed := [source for source in sources if source.startswith("-")]:
        draft.remarks.append(f"left out {','.join(removed)}, since the provider can only add tactic sources")
    if added := [source for source in sources if source and source not in removed]:
        options["trt_tactic_sources"] = ",".join(added)


def _shape_arguments(draft: Draft, options: Mapping[str, str]) -> list[str]:
    """Translates the profiles to trtexec's flags. An input that is named again starts the next profile."""
    by_profile: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    counts = []
    for key, flag in _SHAPES.items():
        seen: Counter[str] = Counter()
        for item in filter(None, options.get(key, "").split(",")):
            name = item.rpartition(":")[0].strip()
            by_profile[seen[name]][flag].append(item)
            seen[name] += 1
        counts.append(seen)
    arguments = []
    for number, flags in by_profile.items():
        if len(by_profile) > 1:
            arguments.append(f"--profile={number}")
        arguments += [f"{flag}={','.join(items)}" for flag, items in flags.items()]
    if counts[0] == counts[1] == counts[2] and not read_arguments(arguments).not_carried:
        return arguments
    draft.not_carried += [f"{key}={options[key]}" for key in _SHAPES if key in options]
    draft.remarks.append("CHECK: the provider ignores its shapes, unless min, opt and max all give the same inputs")
    return []


def _timing_cache_in(folder: Path) -> Path:
    """The timing cache that all models with this folder share. The provider names it after the kind of GPU."""
    caches = list(folder.glob(_TIMING_CACHES))
    if len(caches) == 1:
        return caches[0]
    return folder / _TIMING_CACHES
