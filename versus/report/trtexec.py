"""The trtexec line for a build, in the flags of its own release."""

import shlex

from versus.models.model import Model
from versus.plan.pairing import Build
from versus.report.commands import profile_shapes
from versus.spec.kinds.base import Trtexec, trtexec_release
from versus.targets.capabilities import Capabilities
from versus.targets.target import Product, Version

_PROFILES_SINCE = (9, 0)


def trtexec_line(
    build: Build,
    model: Model,
    offers: Capabilities,
    onnx: str,
    plugins: list[str],
    infer: bool,
    profile: str | None = None,
) -> str:
    """`profile` names the optimization profile to run."""
    is_rtx, release = offers.product is Product.RTX, trtexec_release(offers)
    words = ["tensorrt_rtx" if is_rtx else "trtexec", f"--onnx={onnx}"]
    if release < (8, 0):
        words.append("--explicitBatch")
    forms = [_profiles(model, build.settings.batch, release)]
    forms += [setting.trtexec(value, offers) for setting, value in build.settings.given()]
    words += [word for form in forms for word in form.words]
    for index, path in zip(build.plugins, plugins, strict=False):
        kind = "dynamicPlugins" if model.plugins[index].waits_to_be_asked else "staticPlugins"
        words.append(f"--{'plugins' if release < (8, 6) else kind}={path}")
    if build.is_calibrated:
        words.append("--calib=calibration.cache")
    if not is_rtx:
        # trtexec times each tactic eight times where the API does it once.
        words.append("--avgTiming=1")
    if infer and profile and release >= _PROFILES_SINCE:
        words.append(f"--useProfile={list(model.profiles).index(profile)}")
    line = shlex.join([*words, *_after_the_build(release, infer), "--verbose"])
    lacking = [name for form in forms for name in form.lacking]
    return f"{line}  # has no flag for {', '.join(lacking)}" if lacking else line


def _profiles(model: Model, batch: int | None, release: Version) -> Trtexec:
    def shapes(name: str) -> list[str]:
        ends = zip(("min", "opt", "max"), profile_shapes(model, batch, name), strict=True)
        return [f"--{end}Shapes={text}" for end, text in ends if text]

    first, *others = model.profiles
    if not others or release < _PROFILES_SINCE:
        return Trtexec(shapes(first), ["a second optimization profile"] if others else [])
    return Trtexec(
        [word for index, name in enumerate(model.profiles) for word in (f"--profile={index}", *shapes(name))]
    )


def _after_the_build(release: Version, infer: bool) -> list[str]:
    if not infer:
        return ["--buildOnly" if release < (8, 6) else "--skipInference"]
    if release >= (11, 0):
        return ["--noCudaGraph", "--noSpinWait", "--includeDataTransfers", "--dumpProfile"]
    return ["--dumpProfile", "--separateProfileRun"] if release >= (7, 2) else ["--dumpProfile"]
