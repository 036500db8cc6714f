"""Reads a Triton repository: which versions of a model are served, and with which settings of TensorRT."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from versus.base.errors import InputError
from versus.config.read.lists import read_text
from versus.init.draft import Draft
from versus.init.provider_options import add_options
from versus.init.trtexec_flags import read_arguments

_LISTS_OF_NO_INTEREST = (
    "input output batch_input batch_output model_warmup parameters control_input control state "
    "initial_state step inputs agents graph_spec cpu_execution_accelerator priority_queue_policy resources "
    "secondary_devices input_map output_map metric_tags cc_model_filenames"
)
_LISTS = dict.fromkeys(_LISTS_OF_NO_INTEREST.split(), "Other[]")
_MESSAGES = {
    "Config": _LISTS
    | {"max_batch_size": "int64", "default_model_filename": "string", "version_policy": "Policy"}
    | {"optimization": "Optimization", "instance_group": "KeyGroup[]", "platform": "string", "backend": "string"}
    | dict.fromkeys(
        ["sequence_batching", "dynamic_batching", "ensemble_scheduling", "model_repository_agents"], "Other"
    ),
    "Other": _LISTS | {"rate_limiter": "Other"},
    "KeyGroup": _LISTS
    | {"count": "int64", "kind": "Kind", "gpus": "int64[]", "passive": "bool", "rate_limiter": "Other"},
    "Policy": {"latest": "Latest", "all": "Other", "specific": "Specific"},
    "Latest": {"num_versions": "int64"},
    "Specific": {"versions": "int64[]"},
    "Optimization": {"graph": "Graph", "cuda": "Other", "execution_accelerators": "Accelerators"},
    "Graph": {"level": "int64"},
    "Accelerators": _LISTS | {"gpu_execution_accelerator": "Accelerator[]"},
    "Accelerator": {"name": "string", "parameters": "Parameter[]"},
    "Parameter": {"key": "string", "value": "string"},
}
"""The fields of config.pbtxt that are read, with their types.

Before 6.31, protobuf cannot skip an unknown list of messages, so those are declared even where they are not needed.
"""
_OTHER_FIELDS = {
    "Config": "name runtime model_operations model_transaction_policy response_cache model_metrics",
    "Optimization": "priority input_pinned_memory output_pinned_memory gather_kernel_buffer_threshold eager_batching",
    "Accelerators": "",
    "KeyGroup": "name profile host_policy",
}
"""The fields that Triton has beside those that are read, in the messages where a misspelt field loses a setting."""
_KINDS = ("KIND_AUTO", "KIND_GPU", "KIND_CPU", "KIND_MODEL")
_PROVIDERS_NAMES = {
    "max_workspace_size_bytes": "trt_max_workspace_size",
    "int8_calibration_table_name": "trt_int8_calibration_table_name",
    "int8_use_native_calibration_table": "trt_int8_use_native_calibration_table",
}
"""The parameters of Triton's accelerator that ONNX Runtime's TensorRT provider knows by other names."""
_DEFAULT_WORKSPACE = "1GiB"


@cache
def _config_class() -> Any:
    """Builds a protobuf message class for the part of Triton's config.pbtxt that is read."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="triton.proto")
    kinds = file.enum_type.add(name="Kind")
    for number, name in enumerate(_KINDS):
        kinds.value.add(name=name, number=number)
    scalars = {"int64": field.TYPE_INT64, "string": field.TYPE_STRING, "bool": field.TYPE_BOOL}
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (key, written) in enumerate(fields.items(), 1):
            kind = written.removesuffix("[]")
            label = field.LABEL_REPEATED if written.endswith("[]") else field.LABEL_OPTIONAL
            if kind in scalars:
                message.field.add(name=key, number=number, label=label, type=scalars[kind])
            else:
                message.field.add(name=key, number=number, label=label, type_name=f".{kind}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Config"))


def _version_folder(path: Path) -> Path:
    # A model with external data is a folder called model.onnx, with the file inside it.
    if path.parent.name == "model.onnx":
        return path.parent.parent
    return path.parent


def _version(path: Path) -> int:
    """Returns the version number of a model file in a Triton repository, or -1 if it is in no version folder."""
    name = _version_folder(path).name
    if re.fullmatch("[0-9]{1,18}", name):
        return int(name)
    return -1


def triton_model(path: Path) -> Path | None:
    """Returns the folder NAME for a path like NAME/VERSION/model.onnx, or None if it is not in a Triton repository."""
    if _version(path) < 0:
        return None
    folder = _version_folder(path).parent
    if path.stem == "model" or (folder / "config.pbtxt").is_file():
        return folder
    return None


def drafts_of(folder: Path, files: list[Path], was_named: bool) -> list[Draft]:
    """Drafts a table for each version of a model that Triton serves. With `was_named`, every file given is served."""
    path = folder / "config.pbtxt"
    try:
        text = read_text(path) if path.is_file() else ""
        config = text_format.Parse(text, _config_class()(), allow_unknown_field=True)
    except (text_format.ParseError, RecursionError) as error:
        raise InputError(
            f"{path} is no configuration that Triton reads: {error}\n"
            "  mend that line; if none is named, look for a field that is misspelt or misplaced"
        ) from None
    name = config.default_model_filename or "model.onnx"
    default_files = [file for file in files if name in (file.name, file.parent.name)]
    if default_files:
        files = default_files
    present = sorted({_version(file) for file in files})
    served = present
    if not was_named:
        served = _served(config.version_policy, present)
    missing = sorted(set(served) - set(present))
    if missing:
        raise InputError(
            f"{path} serves version {missing[0]}, which has no ONNX file\n  add it, or name another's file"
        )
    drafts = []
    for file in files:
        if _version(file) not in served:
            continue
        draft = Draft(file, folder.name)
        if len(served) > 1:
            draft.name = f"{folder.name}-v{_version(file)}"
        draft.engine_places.append(_version_folder(file) / _engine_name(config))
        _add_settings(draft, config)
        draft.not_carried += [f"{name}, which is no known field of config.pbtxt" for name in _unknown_fields(text)]
        drafts.append(draft)
    return drafts


def _unknown_fields(text: str) -> list[str]:
    """Returns the fields that protobuf has skipped since they are misspelt, misplaced or of a newer Triton."""
    tokenizer = text_format.Tokenizer(text.split("\n"))
    unknown, open_messages, field, previous = [], ["Config"], "", ""
    fields_around: list[str] = []
    while not tokenizer.AtEnd():
        token, message = tokenizer.token, open_messages[-1]
        fields = _MESSAGES.get(message, {})
        if token in ("{", "<"):
            open_messages.append(fields.get(field, "").removesuffix("[]"))
            fields_around.append(field)
        elif token in ("}", ">"):
            open_messages.pop()
            # The next item of a list belongs to the same field.
            field = fields_around.pop()
        elif token.isidentifier() and previous != ":":
            field = token
            if message in _OTHER_FIELDS and field not in (*fields, *_OTHER_FIELDS[message].split()):
                unknown.append(field)
        previous = token
        tokenizer.NextToken()
    return list(dict.fromkeys(unknown))


def _engine_name(config: Any) -> str:
    """Returns the name under which Triton looks for a TensorRT engine in the folder of a version."""
    name: str = config.default_model_filename
    is_for_tensorrt = config.platform == "tensorrt_plan" or config.backend == "tensorrt"
    if name and (is_for_tensorrt or name.endswith(".plan")):
        return name
    return "model.plan"


def _served(policy: Any, present: list[int]) -> list[int]:
    """Returns the versions that Triton's `version_policy` serves. By default that is only the latest."""
    if policy.HasField("all"):
        return present
    if policy.specific.versions:
        return list(policy.specific.versions)
    latest_count = max(1, policy.latest.num_versions)
    return present[-latest_count:]


def _add_settings(draft: Draft, config: Any) -> None:
    """Adds the TensorRT settings, the batch size and the number of instances in a config.pbtxt to a draft."""
    accelerators = config.optimization.execution_accelerators.gpu_execution_accelerator
    tensorrt = [accelerator for accelerator in accelerators if accelerator.name == "tensorrt"]
    if tensorrt:
        add_options(draft, _provider_options(tensorrt), Path(), _DEFAULT_WORKSPACE)
    for accelerator in accelerators:
        if accelerator.name not in ("tensorrt", "cuda"):
            draft.not_carried.append(f"the accelerator {accelerator.name!r}")
    stream_count = max(1, _instances_on_one_gpu(config.instance_group))
    translation = read_arguments([f"--infStreams={stream_count}"])
    draft.keys |= translation.keys
    draft.not_carried += translation.not_carried
    if config.max_batch_size > 0 and not draft.keys.keys() & {"opt_shapes", "profiles"}:
        draft.set_largest_batch(config.max_batch_size)
    if config.optimization.graph.HasField("level"):
        draft.not_carried.append(f"optimization.graph.level={config.optimization.graph.level}")


def _instances_on_one_gpu(groups: Any) -> int:
    """Returns the most instances of the model that share one GPU. A group that names no GPU has its count on each."""
    on_every_gpu = 0
    by_gpu: Counter[int] = Counter()
    for group in groups:
        if _KINDS[group.kind] == "KIND_CPU" or group.passive:
            continue
        instances = max(1, group.count)
        if not group.gpus:
            on_every_gpu += instances
        for gpu in set(group.gpus):
            by_gpu[gpu] += instances
    return on_every_gpu + max(by_gpu.values(), default=0)


def _provider_options(accelerators: list[Any]) -> dict[str, str]:
    """Returns the parameters of Triton's TensorRT accelerator as the options that it gives ONNX Runtime."""
    options = {}
    for accelerator in accelerators:
        for parameter in accelerator.parameters:
            precision = parameter.value.lower()
            if parameter.key != "precision_mode" or precision not in ("fp32", "fp16", "int8"):
                options[_PROVIDERS_NAMES.get(parameter.key, parameter.key)] = parameter.value
            elif precision != "fp32":
                options[f"trt_{precision}_enable"] = "1"
    return options
