"""Drafts the model that DeepStream's nvinfer builds from the `[property]` group of its configuration file."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from versus.base.errors import InputError
from versus.init.deepstream.files import KeyGroup, read_groups
from versus.init.draft import Draft, Findings
from versus.init.file_lookup import Finder
from versus.init.reading import Call
from versus.models.libraries import has_function, is_a_plugin
from versus.models.model import ModelFile

BATCH_SIZES = range(1, 1025)
_PRECISION_OF_MODE = (None, "int8", "fp16", "fp16+int8")
_DEFAULT_WORKSPACE_MIB = 450
_OTHER_MODELS = {
    "tlt-encoded-model": "an encrypted TAO model",
    "uff-file": "a UFF model",
    "proto-file": "a Caffe model",
}
"""nvinfer takes any of these in preference to an ONNX file."""
_BUILDS_BY_ITSELF = rb"NvDsInferCudaEngineGet|NvDsInferCreateModelParser"
_SIZE_KEYS = {"infer-dims": 3, "input-dims": 4, "uff-input-dims": 4}
"""The keys that give the first input's channels, height and width, by preference, each with its count of numbers."""
_IS_READ = (
    *("onnx-file", "model-engine-file", "batch-size", "network-input-order", "network-mode", "int8-calib-file"),
    *("strongly-typed", "workspace-size", "layer-device-precision", "output-io-formats", "custom-lib-path"),
    *("engine-create-func-name", "enable-dla", "use-dla-core", "force-implicit-batch-dim", *_SIZE_KEYS),
)
_NO_PART_OF_THE_ENGINE = re.compile(
    r"(parse|classifier|segmentation|scaling|operate-on|input-object|dump|overwrite|uff-input|[io]p-tensor)-[\w-]+"
    r"|gie-unique-id|process-mode|interval|labelfile-path|gpu-id|secondary-reinfer-interval|output-tensor-meta"
    r"|disable-output-host-copy|auto-inc-mem|max-gpu-mem-per|raw-output-file-write|tensor-meta-pool-size"
    r"|output-blob-names|is-classifier|network-type|model-color-format|net-scale-factor|offsets|mean-file"
    r"|maintain-aspect-ratio|symmetric-padding|input-tensor-(from-)?meta|num-detected-classes|enable-dbscan"
    r"|cluster-mode|crop-objects-to-roi-boundary|warmup-engine|stabilize-buffer-count|output-instance-mask"
    r"|filter-out-class-ids|tlt-model-key|model-file|custom-network-config"
)


@dataclass(kw_only=True)
class Element:
    """One nvinfer element of a pipeline: its file, and the properties that the pipeline sets, which win over it."""

    file: Path
    origin: str
    batch_size: int | None = None
    engine: Path | None = None
    not_carried: list[str] = field(default_factory=list)


def add_element(element: Element, roots: Sequence[Path], findings: Findings) -> None:
    """Adds an element's draft to the findings, or the reason why it has none. `roots` are the folders of --models."""
    group = read_groups(element.file).get("property")
    if not group:
        raise InputError(f"{element.file} has no [property] group\n  name a configuration file of nvinfer")
    finder = Finder(Call(lines=range(0), arguments=[], folder=str(element.file.parent)), roots)

    def find(key: str) -> Path | None:
        if path := group.path(key):
            return finder.find(str(path))
        return None

    model = find("onnx-file")
    other_kinds = [kind for key, kind in _OTHER_MODELS.items() if group.path(key)]
    if other_kinds or not model:
        findings.unread.append(f"{element.origin}: {_why_no_model(group, other_kinds)}")
        return
    draft = Draft(model, origins=[element.origin], not_carried=list(element.not_carried))
    if engine := element.engine or group.path("model-engine-file"):
        draft.engine_places.append(engine)
    try:
        file = findings.inspected(model)
    except InputError:
        # The review file's own check of the model says what is wrong with it.
        file = None
    _add_profile(draft, group, file, element.batch_size or group.number("batch-size", 1, BATCH_SIZES))
    _add_precision(draft, group, find("int8-calib-file"))
    _add_pins(draft, group)
    _add_output_formats(draft, group, file)
    _add_workspace(draft, group, is_custom=_add_library(draft, group, find("custom-lib-path")))
    _name_the_rest(draft, group)
    draft.remarks += finder.remarks
    findings.drafts.append(draft)


def _why_no_model(group: KeyGroup, other_kinds: Sequence[str]) -> str:
    if other_kinds:
        return f"nvinfer builds {other_kinds[0]} here; export it to ONNX to review it"
    if group.values.get("engine-create-func-name"):
        return "a library in C++ makes its network, with no ONNX file; export the model to ONNX to review it"
    return "it names no ONNX file, so nvinfer only loads an engine; give init whatever builds that engine"


def _first_input_sizes(group: KeyGroup) -> tuple[str, list[int]] | None:
    """The key that gives the first input's sizes, and those sizes in the model's order, without the batch."""
    for key, length in _SIZE_KEYS.items():
        if key not in group.values:
            continue
        items = group.items(key)
        if len(items) != length or not all(re.fullmatch("[0-9]{1,9}", item) for item in items):
            raise group.refusal(key, f"{length} numbers between semicolons, starting with channels, height and width")
        channels, height, width = map(int, items[:3])
        if not (channels and height and width):
            return None
        if group.number("network-input-order", 0, range(2)):
            return key, [height, width, channels]
        return key, [channels, height, width]
    return None


def _add_profile(draft: Draft, group: KeyGroup, file: ModelFile | None, batch_size: int) -> None:
    """Adds nvinfer's profile, in which the first axis of every input runs from 1 to the batch size, its optimum."""
    given = _first_input_sizes(group)
    if not file or not all(item.dims for item in file.inputs):
        draft.set_largest_batch(batch_size)
        if given:
            draft.not_carried.append(group.entry(given[0]))
        return
    smallest, largest = {}, {}
    for position, item in enumerate(file.inputs):
        first, *sizes = item.dims or []
        if given and position == 0:
            key, wanted = given
            fits = len(sizes) == len(wanted) and all(
                size == own or not isinstance(own, int) for size, own in zip(wanted, sizes, strict=True)
            )
            if fits:
                sizes = list(wanted)
            else:
                draft.not_carried.append(group.entry(key))
                draft.remarks.append(f"CHECK: {group.entry(key)} does not fit the model's input {item.name}")
        if not all(isinstance(size, int) for size in sizes):
            draft.set_largest_batch(batch_size)
            draft.remarks.append(f"CHECK: nvinfer has no sizes for the input {item.name}, and cannot build it")
        elif not isinstance(first, int):
            smallest[item.name], largest[item.name] = [1, *sizes], [batch_size, *sizes]
        else:
            if sizes != (item.dims or [])[1:]:
                smallest[item.name] = largest[item.name] = [first, *sizes]
            if (first, batch_size) != (1, 1):
                draft.not_carried.append(f"batch-size={batch_size} for {item.name}, whose batch is fixed at {first}")
    if largest:
        draft.keys |= {"min_shapes": smallest, "opt_shapes": largest, "max_shapes": largest}


def _add_precision(draft: Draft, group: KeyGroup, calibration: Path | None) -> None:
    precision = _PRECISION_OF_MODE[group.number("network-mode", 0, range(len(_PRECISION_OF_MODE)))]
    if group.is_on("strongly-typed"):
        draft.keys["strongly_typed"] = True
    elif precision and "int8" in precision and calibration:
        draft.keys |= {"precision": precision, "calibration": calibration}
        if not os.path.exists(calibration):
            draft.remarks.append("CHECK: where its calibration cache is missing, nvinfer builds FP16 and not INT8")
    elif precision:
        draft.keys["precision"] = "fp16"
        if precision != "fp16":
            draft.remarks.append("CHECK: with no int8-calib-file, nvinfer builds FP16 and not INT8")


def _triples(group: KeyGroup, key: str, form: str) -> list[list[str]]:
    """Splits each item of a list into a name, which may have colons of its own, and two values."""
    triples = [item.rsplit(":", 2) for item in group.items(key)]
    if any(len(triple) != 3 for triple in triples):
        raise group.refusal(key, f"{form}, with semicolons between the items")
    return triples


def _add_pins(draft: Draft, group: KeyGroup) -> None:
    key = "layer-device-precision"
    triples = _triples(group, key, "LAYER:PRECISION:DEVICE")
    if not triples:
        return
    pins: dict[str, str] = {}
    for layer, precision, _ in triples:
        # nvinfer keeps the first item for a layer.
        pins.setdefault(layer, precision)
    is_carried = "strongly_typed" not in draft.keys and draft.carry("layer_precision", pins)
    if is_carried:
        draft.keys["precision_constraints"] = "prefer"
        draft.remarks.append(
            "CHECK: nvinfer holds its pins with STRICT_TYPES, for which the review prefers them. "
            "Its newest releases do not hold them; if you run one, remove them"
        )
    if not is_carried or any(device != "gpu" for _, _, device in triples):
        draft.not_carried.append(group.entry(key))


def _add_output_formats(draft: Draft, group: KeyGroup, file: ModelFile | None) -> None:
    """Carries the outputs' formats if every output has one, since a review file gives them for all or for none."""
    key = "output-io-formats"
    formats = {name: f"{kind}:{layout}" for name, kind, layout in reversed(_triples(group, key, "OUTPUT:TYPE:FORMAT"))}
    if not formats:
        return
    if file and formats.keys() == {output.name for output in file.outputs}:
        in_order = ",".join(formats[output.name] for output in file.outputs)
        if draft.carry("output_format", in_order):
            return
    draft.not_carried.append(group.entry(key))


def _add_library(draft: Draft, group: KeyGroup, library: Path | None) -> bool:
    """Adds the custom library if it has plugins, and returns whether it builds the engine in place of nvinfer.

    Most such libraries only parse the outputs, which is no part of the build.
    """
    if not library:
        return False
    if not os.path.isfile(library):
        draft.not_carried.append(group.entry("custom-lib-path"))
        draft.remarks.append(f"CHECK: there is no file {library}; if it has plugins, add it to `plugins`")
    elif is_a_plugin(str(library)):
        draft.keys["plugins"] = [library]
    if group.values.get("engine-create-func-name"):
        draft.not_carried.append(group.entry("engine-create-func-name"))
    elif has_function(library, _BUILDS_BY_ITSELF):
        draft.not_carried.append(f"the build in {library.name}")
    else:
        return False
    draft.remarks.append(
        f"CHECK: {library.name} builds the engine in C++, which cannot be read. "
        "The table has what nvinfer itself would build; compare it with that code"
    )
    return True


def _add_workspace(draft: Draft, group: KeyGroup, is_custom: bool) -> None:
    mebibytes = max(group.number("workspace-size", 0), 0)
    if is_custom and not mebibytes:
        draft.keys["workspace"] = "native"
        return
    draft.keys["workspace"] = f"{mebibytes or _DEFAULT_WORKSPACE_MIB}MiB"
    draft.remarks.append('the newest releases of nvinfer set no workspace; if you run one, write workspace = "native"')


def _name_the_rest(draft: Draft, group: KeyGroup) -> None:
    """Lists as not carried each switch that a review has no key for, and each key that is not known here."""
    if group.is_on("enable-dla"):
        draft.not_carried += [group.entry(key) for key in ("enable-dla", "use-dla-core") if key in group.values]
    if group.is_on("force-implicit-batch-dim"):
        draft.not_carried.append(group.entry("force-implicit-batch-dim"))
    for key in group.values:
        if key not in _IS_READ and key not in _OTHER_MODELS and not _NO_PART_OF_THE_ENGINE.fullmatch(key):
            draft.not_carried.append(group.entry(key))
