"""Turns a build that was recorded in Python into a draft of a `[[model]]` table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from versus.base.errors import InputError
from versus.base.units import count
from versus.config.cache_kinds import OWN_CACHE
from versus.config.settings import Settings
from versus.config.write import setting_keys
from versus.init.calls import name_after_engine, name_variables, target_name, turns_tf32_off
from versus.init.draft import Draft, Findings
from versus.models.libraries import is_a_plugin
from versus.record.events import Event, Locator
from versus.targets.capabilities import expected
from versus.targets.names import read_target
from versus.targets.target import numbers
from versus.worker.trt_settings import PRECISION_FLAGS

_CONSTRAINTS = {"OBEY_PRECISION_CONSTRAINTS": "OBEY", "PREFER_PRECISION_CONSTRAINTS": "PREFER"}
_SHAPE_KEYS = ("min_shapes", "opt_shapes", "max_shapes")


def add_build(build: Event, later: Sequence[Event], locator: Locator, findings: Findings) -> None:
    """Adds one build's draft to the findings. `later` are the events that its process wrote about it afterwards."""
    release = numbers(build["version"])[:2]
    target = target_name(release)
    findings.targets.add(target)
    draft = draft_of_model(build, locator, findings)
    if not draft:
        return
    draft.release = release
    draft.not_carried = build["edits"] + build["others"]
    if build["edits"]:
        draft.remarks.append("CHECK: the network was changed after parsing, and the review builds it as parsed")
    draft.keys = _shape_keys(build)
    for key, value in setting_keys(_settings(build, target, draft)).items():
        if not draft.carry(key, value):
            draft.not_carried.append(f"{key} = {value}")
    if plugins := [Path(path) for path in build["libraries"] if is_a_plugin(path)]:
        draft.keys["plugins"] = plugins
    name_variables(draft, build["variables"])
    _add_files(build, later, locator, draft)
    findings.drafts.append(draft)


def draft_of_model(build: Event, locator: Locator, findings: Findings) -> Draft | None:
    """Starts a draft with the file of a build's model. If it has none, the findings say so."""
    model = build["model"]
    if path := locator.find(model):
        return Draft(path, origins=[build["origin"]])
    stem = Path(build["origin"].partition(",")[0]).stem
    if model["paths"]:
        stem = Path(model["paths"][0]).stem
    path = locator.save(model, stem, ".onnx")
    if not path:
        findings.unread.append(f"{build['origin']}: its model is in no file, and there was no room to keep a copy")
        return None
    remark = f"no file holds the model that was parsed, so it was saved as {path.parent.name}/{path.name}"
    return Draft(path, name=stem, origins=[build["origin"]], remarks=[remark])


def _shape_keys(build: Event) -> dict[str, Any]:
    """The keys for the optimization profiles. An input whose sizes were fixed in the network has them in each."""
    fixed = {name: [shape] * 3 for name, shape in build["fixed_shapes"].items() if -1 not in shape}
    profiles = []
    for recorded in build["profiles"] or [{}]:
        keys: dict[str, dict[str, list[int]]] = {key: {} for key in _SHAPE_KEYS}
        for name, ends in (fixed | recorded).items():
            for key, shape in zip(_SHAPE_KEYS, ends, strict=True):
                keys[key][name] = shape
        profiles.append({key: shapes for key, shapes in keys.items() if shapes})
    if len(profiles) == 1:
        return profiles[0]
    return {"profiles": {f"profile{index}": keys for index, keys in enumerate(profiles)}}


def _settings(build: Event, target: str, draft: Draft) -> Settings:
    """The recorded settings as a review has them, with the precision and its constraints apart from the flags."""
    fields = dict(build["settings"])
    flags = dict(fields["flags"])
    if turns_tf32_off(build["variables"]):
        flags["TF32"] = False
    precisions = [name.lower() for name in PRECISION_FLAGS if flags.pop(name, False)]
    for flag, constraints in _CONSTRAINTS.items():
        if flags.pop(flag, False):
            fields.setdefault("precision_constraints", constraints)
    defaults = _default_parser_flags(target)
    parser_flags = {name: is_on for name, is_on in fields["parser_flags"].items() if is_on != defaults.get(name, False)}
    fields |= {"flags": flags, "parser_flags": parser_flags, "precision": "+".join(precisions) or None}
    settings = Settings(**fields)
    if not settings.pinned_names() or settings.precision_constraints:
        return settings
    if flags.get("STRICT_TYPES"):
        draft.remarks.append(
            "CHECK: its pins rest on STRICT_TYPES, and the review also sets OBEY_PRECISION_CONSTRAINTS"
        )
        return settings
    pins = count(len(settings.pinned_names()), "layer")
    draft.remarks.append(f"it sets the type of {pins}, which has no effect without precision constraints")
    return settings.with_pins_changed(lambda _: {})


def _default_parser_flags(target: str) -> dict[str, bool]:
    try:
        offers = expected(read_target(target, as_wheels=True))
    except InputError:
        return {}
    if not offers:
        return {}
    return offers.switches.get("parser_flags", {})


def _add_files(build: Event, later: Sequence[Event], locator: Locator, draft: Draft) -> None:
    """Adds the places of the engine, the timing cache and the calibration cache, and says if the build failed."""
    by_kind: dict[str, list[Event]] = {"built": [], "engine": [], "cache": []}
    for event in later:
        by_kind[event["kind"]].append(event)
    if not any(event["is_ok"] for event in by_kind["built"]):
        draft.remarks.append("CHECK: this build did not give an engine")
    for event in by_kind["engine"]:
        if place := locator.find(event["content"]):
            draft.engine_places.append(place)
            draft.name = name_after_engine(place, draft.path) or draft.name
            break

    # A cache that is neither read from a file nor written to one saves no later build any time.
    places = [locator.find(event["content"]) for event in by_kind["cache"]]
    if build["timing_cache"]:
        places += map(Path, build["timing_cache"]["paths"])
    if cache_place := next(filter(None, places), None):
        draft.timing_cache, draft.keys["timing_cache"] = str(cache_place), OWN_CACHE

    calibrations = [event["calibration"] for event in by_kind["built"] if event["calibration"]]
    if calibrations:
        path = locator.find(calibrations[0]) or locator.save(calibrations[0], draft.path.stem, ".cache")
        if path:
            draft.keys["calibration"] = path
    if build["has_calibrator"] and "calibration" not in draft.keys and "int8" in draft.keys.get("precision", ""):
        draft.not_carried.append("its INT8 calibrator, which gave no cache")
