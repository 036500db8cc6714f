"""The command, and the lines of code, that repeat a case."""

import shlex
from typing import Any

from versus.analysis.comparison import Case
from versus.models.model import Model
from versus.models.shape_text import show_shapes
from versus.plan.rules import METRICS, Rules
from versus.plan.settings import Settings, signed
from versus.store.records import Run
from versus.units import show_share

_PASSED_ON = ("run_in", "gpu", "registry", "base_image", "docker_runtime", "memory_limit", "sample_timeout", "inputs")


def settings_options(settings: Settings) -> dict[str, Any]:
    """The builder options that give exactly these settings."""

    def one(value: object) -> tuple[str, ...]:
        return () if value in (None, "") else (str(value),)

    return {
        "precision": one(settings.precision),
        "opt_level": one(settings.level),
        "preview": one(signed(settings.previews)),
        "tactic_sources": one(signed(settings.tactics)),
        "builder_flag": one(signed(settings.flags)),
        "threads": one(settings.threads),
        "timing_cache": one("warm" if settings.warm_cache else None),
        "batch": one(settings.batch),
    }


def profile_shapes(model: Model, batch: int | None) -> list[str]:
    """The minimum, optimum and maximum of the dynamic inputs and shape tensors, in trtexec's syntax."""
    fixed = {
        item.name for item in model.file.inputs if item.dims is not None and all(isinstance(d, int) for d in item.dims)
    }
    sized = {
        name: sizes.values or sizes.shapes
        for name, sizes in model.sizes_at(batch).items()
        if sizes.values or name not in fixed
    }
    return [show_shapes({name: ends[end] for name, ends in sized.items()}) for end in range(3)]


def repeat_command(run: Run, rules: Rules, case: Case, model: Model) -> str:
    pairing, options = case.pairing, run.options
    words = ["versus", "compare", *(run.target(build.target).asked for build in (pairing.baseline, pairing.candidate))]
    words += ["-m", model.source]
    low, best, high = profile_shapes(model, None)
    flags: dict[str, Any] = {"min_shapes": low != best and low, "shapes": best, "max_shapes": high != best and high}
    flags |= {name: value[0] for name, value in settings_options(pairing.settings).items() if value}
    flags |= {
        "workspace": options.workspace != "4GiB" and options.workspace,
        "compute_capability": options.compute_capability,
    }
    margins = [
        f"{METRICS[name].key}={show_share(value)}"
        for name, value in rules.margins.items()
        if value != METRICS[name].margin
    ]
    flags |= {
        "margin": ",".join(margins),
        "gate": options.gate,
        "tolerance": options.tolerance,
        "host": case.slot.address,
    }
    flags |= {name: getattr(options, name) for name in _PASSED_ON}
    words += [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value]
    words += [f"--plugin={'' if p.target == '*' else p.target + '='}{p.path}" for p in model.plugins if p.from_flag]
    return shlex.join(words + ["--infer"] * options.infer)


def python_lines(settings: Settings) -> list[str]:
    """What to add to a build script, given its `trt`, `builder` and `config`."""
    lines = [
        f"config.{'set' if on else 'clear'}_flag(trt.BuilderFlag.{name})"
        for name, on in settings.builder_flags().items()
    ]
    lines += [f"config.set_preview_feature(trt.PreviewFeature.{name}, {on})" for name, on in settings.previews.items()]
    lines += [
        (
            f"config.set_tactic_sources(config.get_tactic_sources() {'| ' if on else '& ~'}(1 << "
            f"int(trt.TacticSource.{name})))"
        )
        for name, on in settings.tactics.items()
    ]
    lines += [f"config.builder_optimization_level = {settings.level}"] * (settings.level is not None)
    lines += [f"builder.max_threads = {settings.threads}"] * (settings.threads is not None)
    if settings.compute_capability:
        lines += [
            "config.num_compute_capabilities = 1",
            f"config.set_compute_capability(trt.ComputeCapability.SM{settings.compute_capability}, 0)",
        ]
    if settings.warm_cache:
        lines += [
            'saved = open("timing.cache", "rb").read() if os.path.exists("timing.cache") else b""',
            "cache = config.create_timing_cache(saved)",
            "config.set_timing_cache(cache, False)  # after the build, save cache.serialize() to timing.cache",
        ]
    return lines


def cpp_lines(settings: Settings) -> list[str]:
    lines = [f"config->{'set' if on else 'clear'}Flag(BuilderFlag::k{name});" for name, on in settings.flags.items()]
    lines += [
        f"config->setPreviewFeature(PreviewFeature::k{name}, {str(on).lower()});"
        for name, on in settings.previews.items()
    ]
    lines += [
        (
            f"config->setTacticSources(config->getTacticSources() {'| ' if on else '& ~'}(1U << "
            f"static_cast<uint32_t>(TacticSource::k{name})));"
        )
        for name, on in settings.tactics.items()
    ]
    lines += [f"config->setBuilderOptimizationLevel({settings.level});"] * (settings.level is not None)
    lines += [f"builder->setMaxThreads({settings.threads});"] * (settings.threads is not None)
    if settings.warm_cache:
        lines += [
            "ITimingCache* cache = config->createTimingCache(saved.data(), saved.size());",
            "config->setTimingCache(*cache, false);  // after the build, save cache->serialize()",
        ]
    return lines


def change_of(alternative: Case, case: Case) -> Settings:
    """The tuning settings in which an alternative differs from its case."""
    change = Settings()
    for label, part in alternative.pairing.settings.tuning().items():
        change = change if label in case.pairing.settings.tuning() else change.plus(part)
    return change
