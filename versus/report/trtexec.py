"""The trtexec line for a build, in the flags of its own release."""

import shlex

from versus.models.model import Model
from versus.plan.planner import Build
from versus.plan.settings import signed
from versus.report.commands import profile_shapes
from versus.targets.capabilities import Capabilities, switches
from versus.targets.target import numbers
from versus.units import MIB


def trtexec_line(build: Build, model: Model, offers: Capabilities, onnx: str, plugins: list[str], infer: bool) -> str:
    rtx, settings = offers.engine == "rtx", build.settings
    release = (10, 16) if rtx else numbers(offers.version)[:2]
    names = {row.name: row.trtexec for row in switches() if row.is_in(offers.engine, offers.version) and row.trtexec}
    words = ["tensorrt_rtx" if rtx else "trtexec", f"--onnx={onnx}"] + ["--explicitBatch"] * (release < (8, 0))
    shapes = profile_shapes(model, settings.batch)
    words += [f"--{end}Shapes={text}" for end, text in zip(("min", "opt", "max"), shapes, strict=True) if text]
    if settings.workspace:
        # A bare number of MiB is the one form that every release reads alike.
        words.append(
            ("--workspace=" if release < (8, 4) else "--memPoolSize=workspace:") + str(settings.workspace // MIB)
        )
    lacking = ["the number of threads"] * (settings.threads is not None)
    for name, on in settings.builder_flags().items():
        if flag := "--noTF32" if (name, on) == ("TF32", False) else on and names.get(name):
            words.append(flag)
        else:
            lacking.append(name)
    lacking += [name for name in settings.previews if name not in names]
    if previews := {names[name]: on for name, on in settings.previews.items() if name in names}:
        words.append(f"--preview={signed(previews)}")
    words += [f"--tacticSources={signed(settings.tactics)}"] * bool(settings.tactics)
    words += [f"--builderOptimizationLevel={settings.level}"] * (settings.level is not None)
    words += [f"--computeCapabilities={settings.compute_capability}"] * bool(settings.compute_capability)
    words += ["--timingCacheFile=timing.cache"] * settings.warm_cache
    words += [f"--{'plugins' if release < (8, 6) else 'staticPlugins'}={path}" for path in plugins]
    # trtexec times each tactic eight times where the API does it once.
    words += ["--avgTiming=1"] * (not rtx)
    if not infer:
        words.append("--buildOnly" if release < (8, 6) else "--skipInference")
    elif release >= (11, 0):
        words += ["--noCudaGraph", "--noSpinWait", "--includeDataTransfers", "--dumpProfile"]
    else:
        words += ["--dumpProfile"] + ["--separateProfileRun"] * (release >= (7, 2))
    return shlex.join([*words, "--verbose"]) + (f"  # has no flag for {', '.join(lacking)}" if lacking else "")
