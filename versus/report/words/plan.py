"""Sentences on how the baseline and the candidate had to be built differently, such as when one lacks a setting."""

from collections import defaultdict
from collections.abc import Iterable

from versus.base import toml_text
from versus.base.record import short_hash
from versus.base.units import show_bytes
from versus.config.spec import DEFAULT_WORKSPACE
from versus.explain.caveats import without_its_target
from versus.plan.case import PlanNote, Quirk
from versus.report.words.copies import of_a_copy, of_a_simulation
from versus.report.words.sentence import Names, release
from versus.report.words.wording import filled

QUIRKS = {
    Quirk.LACKS_SETTING: "{release} lacks {setting}, and {was} built without it.",
    Quirk.TIMING_CACHE_DOES_NOTHING: "A timing cache does nothing on TensorRT-RTX, so none {was} used.",
    Quirk.OWN_SETTINGS: "{target:name} has settings of its own, and {was} built with {setting}.",
    Quirk.VARIATION_CHANGES_NOTHING: (
        "{target:name} is what the baseline is built with anyway, so the two sides are the same."
    ),
    Quirk.NEEDS_OWN_WORKSPACE: (
        f"{{target:name}} failed within the workspace of {show_bytes(DEFAULT_WORKSPACE)} that versus sets by default, "
        "so the case was built again with each release's own, and is judged so."
    ),
    Quirk.CACHE_OF_ANOTHER_RELEASE: (
        "{target:name} was given a calibration cache that another release wrote, and NVIDIA does not promise that "
        "one carries over. To give it its own, put calibration under by_target in a review file."
    ),
    Quirk.FILES_DIFFER: "The files differ: each side builds its own, so the model itself may explain a difference.",
    Quirk.ONE_SIDE_STRONGLY_TYPED: (
        "Only one side takes FP16 from the model's types: add --precision fp16 to compare like with like."
    ),
    Quirk.NO_PRECISION_FLAG: (
        "{release} has no {setting:upper} flag, and takes precision from the model's types: {more}"
    ),
    Quirk.CONVERTED: (
        "{releases:list} {releases:has} no FP16 flag, and build{releases:s} an FP16 copy of the file.{more}"
    ),
    Quirk.OWN_FILE_SIMULATED: "{releases:list} build{releases:s} your FP16 file, and its engine is not run. {more}",
    Quirk.OWN_FILE_IS_WRONG: "your FP16 file for {target:name} is wrong, and was not built. {more}",
    Quirk.ONE_BUILD: (
        "The side of {target:name} is ONE build, loaded from an engine file. Each sample runs it in a fresh process, "
        "and none tells how another build would do. Its precision is taken to be what the model's settings say."
    ),
    Quirk.CONVERSION_FAILED: "the FP16 copy for {target:name} was not built, since {more}",
    Quirk.PRECISION_FLAG_DROPPED: (
        "A strongly typed build takes no {setting:upper} flag, so it {was} dropped, as trtexec drops it. "
        "The engines have the file's types."
    ),
    Quirk.IO_TYPES_FROM_FILE: (
        "{release} takes the types of inputs and outputs from the file, so of {setting} it gets only the layout."
    ),
    Quirk.NO_CALIBRATION: (
        "{releases:list} build{releases:s} INT8 with made-up scales, as trtexec does with no cache. The timings hold, "
        "and the outputs are not tested: give a cache with --calibration, or a file with Q/DQ nodes."
    ),
    Quirk.MODEL_IS_NOT_FP32: (
        "{release} takes precision from the model's types, which are not FP32: give an FP32 model"
    ),
    Quirk.NO_SUCH_COMPUTE_CAPABILITY: "{release} cannot build for {setting}: choose another --compute-capability",
}


_QUANTIZED = ("int8", "fp8", "int4")


def _modelopt_command(precisions: list[str]) -> str:
    """The command of NVIDIA's ModelOpt that converts an ONNX file to these precisions."""
    if "bf16" in precisions:
        half = "bf16"
    elif "fp16" in precisions:
        half = "fp16"
    else:
        half = "fp32"
    modes = [precision for precision in precisions if precision in _QUANTIZED]
    if modes:
        return (
            f"python -m modelopt.onnx.quantization --onnx_path model.onnx --quantize_mode {modes[0]} "
            f"--high_precision_dtype {half} --calibration_data_path samples.npz --output_path converted.onnx"
        )
    return (
        f"python -m modelopt.onnx.autocast --onnx_path model.onnx --low_precision_type {half} --keep_io_types "
        "--output_path converted.onnx"
    )


def _by_hand(precisions: list[str], target: str) -> str:
    """Tells the user how to convert a model with ModelOpt, and give the result to one target."""
    files = f"files = {toml_text.value({target: 'converted.onnx'})}"
    return f"run `{_modelopt_command(precisions)}`, and give the model {files} in a review file"


def _more(note: PlanNote) -> str:
    """The text for `{more}` in a note's wording: how to convert the model, or how its FP16 file fared."""
    precisions, target = note.setting.reduced_precisions(), str(note.target)
    if note.quirk is Quirk.NO_PRECISION_FLAG:
        by_hand = _by_hand(precisions, target)
        if precisions == ["fp16"]:
            return f"add --convert; or {by_hand}"
        return by_hand
    if note.converted and note.converted.problem:
        return f"{note.converted.problem}: pin more nodes with --layer-precision, or {_by_hand(['fp16'], target)}"
    if note.quirk is Quirk.OWN_FILE_IS_WRONG and note.simulated:
        return f"{of_a_simulation(note.simulated)} Make one with `versus convert`, or judge its engine with --infer"
    if note.simulated:
        return of_a_simulation(note.simulated)
    if note.converted:
        return f" {of_a_copy(note.converted)}"
    return ""


def plan_note(note: PlanNote, names: Names) -> str:
    """The sentence for one note on how a side was built."""
    return plan_notes([note], names)[0]


def plan_notes(notes: Iterable[PlanNote], names: Names, is_dry_run: bool = False) -> list[str]:
    """Sentences for notes on how the sides were built. Notes that differ only in their target share a sentence."""
    groups: dict[str, list[PlanNote]] = defaultdict(list)
    for note in notes:
        groups[short_hash(without_its_target(note))].append(note)
    was = "would be" if is_dry_run else "was"
    sentences = [_sentence(alike, names, was) for alike in groups.values()]
    return list(dict.fromkeys(sentences))


def _sentence(alike: list[PlanNote], names: Names, was: str) -> str:
    releases = list(dict.fromkeys(release(names, str(note.target)) for note in alike))
    note = alike[0]
    return filled(
        QUIRKS[note.quirk],
        names,
        target=note.target,
        release=releases[0],
        releases=releases,
        setting=note.setting.label() or "its defaults",
        was=was,
        more=_more(note),
    )
