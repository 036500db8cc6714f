"""Finds requests that would quietly build something other than what was asked, so that they can be refused."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from versus.base.limits import LARGEST_INPUT_BYTES, LARGEST_SAMPLE_BYTES, MOST_INPUT_ELEMENTS
from versus.base.units import count, listing, show_bytes
from versus.config.data_type_rows import formats_in
from versus.config.spec import Spec
from versus.models.model import Model, Profile
from versus.plan.case import Build
from versus.plan.side import as_found
from versus.targets.capabilities import Capabilities, Offers


def setting_problems(spec: Spec, offers: Offers) -> list[str]:
    """The error messages for builder settings that the releases cannot honour. `offers` must hold every target."""
    problems = _pointless_variations(spec, offers)
    distinct_terms = {id(terms): terms for terms in spec.all_terms()}
    for terms in distinct_terms.values():
        given = [*terms.variants, terms.own_settings]
        if terms.tuning:
            for listed in terms.tuning.listed.values():
                given += listed
        for settings in given:
            for setting, value in settings.respelt(offers).given():
                problems += setting.problems(value, offers)
    return problems


def _pointless_variations(spec: Spec, offers: Offers) -> list[str]:
    """The error messages for settings given with `--vs` that their release does not have."""
    problems = []
    for target in spec.targets:
        if not target.varies:
            continue
        for part in spec.variations[target.id].settings.respelt(offers).parts():
            if part.is_offered(offers[target.id]):
                continue
            for setting, value in part.given():
                problems.append(
                    f"--vs would change nothing: {target.varies} lacks {setting.name_of(value)}\n"
                    "  choose a release that has it, or another change"
                )
    return problems


def model_problems(spec: Spec, models: Sequence[Model]) -> list[str]:
    """The error messages for inputs that are too large, and for batch sizes that a model cannot take."""
    problems = []
    for model in models:
        if not model.file.is_checked:
            continue
        terms = spec.terms_for(model.name)
        variants = terms.variants
        problems += _size_problems(model, {variant.batch for variant in variants}, terms.sampling.infer)
        if any(variant.batch for variant in variants):
            for profile in model.profiles.values():
                problems += _batch_problems(model, profile)
    return problems


def build_problems(build: Build, model: Model, offers: Capabilities) -> list[str]:
    """The error messages for builder settings that do not suit one build's release or ONNX file."""
    settings, file, problems = build.settings, build.file(model), []
    if settings.flags.get("WEIGHT_STREAMING") and not (offers.strongly_typed or settings.strongly_typed):
        problems.append(f"weight streaming needs a strongly typed network on {build.target}\n  add --strongly-typed")
    for port, text, ports in (
        ("input", settings.input_format, file.inputs),
        ("output", settings.output_format, file.outputs),
    ):
        if file.is_checked and len(formats_in(text)) not in (0, 1, len(ports)):
            problems.append(
                f"{model.name} has {count(len(ports), port)}, and {text} is {len(formats_in(text))} formats\n"
                f"  give one for all, or one each for {listing([tensor.name for tensor in ports], 12)}"
            )
    return problems


def engine_file_problems(spec: Spec, builds: Sequence[Build], offers: Offers) -> list[str]:
    """The error messages for sides that are to load an engine file where that would give a false result."""
    problems = []
    precisions: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    for build in builds:
        if not build.is_loaded:
            continue
        where = f"{build.model} has an engine file for {build.target}"
        precisions[build.model, build.target].add(build.settings.precision)
        if not offers[build.target].product.makes_engines:
            problems.append(f"{where}, which loads no engines\n  name the release that built it in the key of engines")
        elif spec.goal:
            problems.append(f"{where}, and tuning weighs builds against a build\n  take engines out of its table")
        elif len(precisions[build.model, build.target]) > 1:
            problems.append(
                f"{where}, and several precisions, of which the file has one\n"
                "  give that side the precision that the engine was built with, under by_target"
            )
    return problems


def _batch_problems(model: Model, profile: Profile) -> list[str]:
    """The error messages for a model whose batch axis is missing or ambiguous, so that `--batch` cannot set it."""
    described = "\n  ".join(item.describe() for item in model.file.inputs)
    if not any(sizes.batch_axes for sizes in profile.values()):
        return [
            f"{model.name} has a fixed batch size, or no axis that is known to be the batch, "
            "so --batch cannot change it\n"
            f"  {described}\n  export it with a dynamic axis called batch"
        ]
    problems = []
    for name, sizes in profile.items():
        for axis in sizes.doubtful_axes:
            problems.append(
                f"{model.name}: axis {axis} of {name} may be the batch too, and --batch cannot tell\n  {described}\n"
                "  export it with that axis named, or make one run per batch size with --shapes"
            )
    return problems


def _size_problems(model: Model, batches: set[int | None], is_fed: bool) -> list[str]:
    """The error messages for inputs past the size limits. The limits in bytes apply only if the engine is run."""
    problems, fix = [], "give smaller sizes"
    item_bytes = {item.name: item.element_bytes for item in model.file.inputs}
    for batch, profile_name in product(batches, model.profiles):
        profile = model.sizes_at(batch, profile_name)
        fed = {name: math.prod(sizes.run_shape) * item_bytes[name] for name, sizes in profile.items() if is_fed}
        for name, sizes in profile.items():
            if math.prod(sizes.shapes[2]) > MOST_INPUT_ELEMENTS:
                problems.append(
                    f"{model.name}: {name} at {sizes.shapes[2]} has over {MOST_INPUT_ELEMENTS:,} elements\n  {fix}"
                )
            elif fed.get(name, 0) > LARGEST_INPUT_BYTES:
                size, most = show_bytes(fed[name]), show_bytes(LARGEST_INPUT_BYTES)
                problems.append(
                    f"{model.name}: {name} at {sizes.run_shape} takes {size}, and at most {most} is fed\n  {fix}"
                )
        if not problems and sum(fed.values()) > LARGEST_SAMPLE_BYTES:
            problems.append(f"{model.name}: its inputs take over {show_bytes(LARGEST_SAMPLE_BYTES)} together\n  {fix}")
    return problems


def plugin_problems(spec: Spec, offers: Offers) -> list[str]:
    """The error messages for `--plugin` flags that name a release outside the run. `offers` must hold every target."""
    targets = [as_found(target, offers[target.id]) for target in spec.targets]
    keys: set[str] = set()
    for model in spec.models:
        keys.update(plugin.target for plugin in model.plugins if plugin.from_flag)
    problems = []
    for key in sorted(keys):
        if not any(target.is_called(key) for target in targets):
            problems.append(
                f"--plugin names the target {key!r}, which is not in this run\n"
                f"  use one of: {', '.join(target.id for target in targets)}"
            )
    return problems
