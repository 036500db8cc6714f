"""Writes an export's `build.sh`: the functions of `shell/` that it needs, its checks, and a paragraph for each build.

`versus init` can read the builds back, so the script keeps to the subset of bash that it follows.
"""

from collections.abc import Sequence
from pathlib import Path

from versus.config.cache_kinds import SHARED_CACHE
from versus.export.build_line import BuildLine
from versus.export.choice import LeftOutBuild, Shipped
from versus.export.files import Files
from versus.export.shell_text import array, command, comment, flags_and_lists, message, quoted
from versus.export.sources import sources_of
from versus.export.variables import BuildVariables
from versus.models.model import Attachment
from versus.report.trtexec import ERROR_ON_MISS
from versus.targets.capabilities import Capabilities
from versus.targets.target import Product, numbers
from versus.worker.libraries import release_name

_HEAD = """\
#!/usr/bin/env bash
{purpose}\
# Each engine is replaced only by a whole new one. The status is 0 if all were built, and else 1.
# Written by `versus export`. manifest.json says what was measured. The models are at the end.
# shellcheck disable=SC1003,SC1112,SC2016 # Names are text, whatever they hold.
set -euo pipefail
unset CDPATH
"""
_FINDS_A_PROGRAM = """
# Set {variable} to use another program.
{name}=${{{variable}:-{default}}}
if [[ ${name} == [!/]*/* ]]; then {name}=$PWD/${name}; fi
"""
_ENTERS_ITS_FOLDER = """
# Paths start from this file's folder.
cd -- "$(dirname -- "$(readlink -f -- "$0")")"
"""
_GIVEN_BY_THE_SCRIPT = ("--saveEngine=", "--timingCacheFile=")
_BANNER_SINCE = (8, 0)


def script(
    shipped: Sequence[Shipped],
    lines: Sequence[BuildLine],
    left_out: Sequence[LeftOutBuild],
    files: Files,
    variables: BuildVariables,
) -> str:
    """The text of `build.sh`."""
    offers = shipped[0].offers.candidate
    with_a_line = [build for build, line in zip(shipped, lines, strict=True) if line.words]
    program = next((line.words[0] for line in lines if line.words), None)
    needs_python = offers.product.makes_engines and len(with_a_line) < len(shipped)

    purpose = f"Builds the engines that passed on {offers.full_name}. Run it on the GPU that you deploy on."
    head = _HEAD.format(purpose=comment(purpose))
    functions, checks = ["common"], f"count={len(shipped)}\n"
    if program:
        default = f"$(command -v {program} || echo /usr/src/tensorrt/bin/{program})"
        head += _FINDS_A_PROGRAM.format(name="trtexec", variable="TRTEXEC", default=default)
        functions.append("trtexec")
        checks += _release_check(offers)
    if any(_cache_commands(build, files) for build in with_a_line):
        functions.append("caches")
        checks += "find_gpu\n"
    if needs_python:
        head += _FINDS_A_PROGRAM.format(name="python", variable="PYTHON", default="python3")
        functions.append("python")
        checks += "check_python\n"

    parts = [head + _ENTERS_ITS_FOLDER]
    parts += [(Path(__file__).parent / "shell" / f"{name}.sh").read_text() for name in functions]
    parts.append(f"# What was judged\n{_environment(variables)}{checks}{_file_checks(shipped, files)}")
    parts += [_paragraph(build, line, files) for build, line in zip(shipped, lines, strict=True)]
    parts.append("".join(message(omitted.sentence) for omitted in left_out) + "finish\n")
    return "\n".join(parts)


def _environment(variables: BuildVariables) -> str:
    """The commands that set the variables with which the builds were judged, and warn of those that they cannot."""
    text = "".join(f"export {name}={quoted(value)}\n" for name, value in variables.known.items())
    for name in variables.to_unset:
        text += f"if [[ -n ${{{name}:-}} ]]; then\n"
        text += "  " + message(f"{name} is set aside, since the builds were judged without it")
        text += f"fi\nunset {name}\n"
    return text + "".join(map(message, variables.cautions()))


def _release_check(offers: Capabilities) -> str:
    """The commands that refuse the trtexec of another release. The source of TensorRT-RTX's tool is not public."""
    has_banner = "no"
    if offers.product is Product.TENSORRT and numbers(offers.version) >= _BANNER_SINCE:
        has_banner = "yes"
    product = quoted(offers.product.full_name)
    return f"product={product} release={release_name(offers.version)} has_banner={has_banner}\ncheck_release\n"


def _file_checks(shipped: Sequence[Shipped], files: Files) -> str:
    """The commands that refuse a file of a model that is not the judged one, or a place that cannot be written."""
    checks = []
    for build in shipped:
        checks += [command("require", [source.sha256, *source.files]) for source in sources_of(build, files)]
    checks += [command("require_place", [build.engine_path]) for build in shipped]
    return "".join(dict.fromkeys(checks))


def _paragraph(shipped: Shipped, line: BuildLine, files: Files) -> str:
    """The lines of `build.sh` for one build: a comment with its name, its warnings, and its commands."""
    title = f"Model {shipped.name}"
    if shipped.remedy:
        title += f", with the remedy: {shipped.remedy}"
    text = comment(title)
    for caution in (*shipped.cautions, *line.cautions):
        text += message(f"{shipped.name}: {caution}")
    name_and_place = [shipped.name, shipped.engine_path]
    if not shipped.offers.candidate.product.makes_engines:
        return text + command("fail", [*name_and_place, "there is no engine to build"])
    if not line.words:
        return text + command("build_in_python", name_and_place)

    flags, lists = flags_and_lists([word for word in line.words[1:] if not word.startswith(_GIVEN_BY_THE_SCRIPT)])
    if ERROR_ON_MISS in flags and shipped.build.settings.warm_cache:
        # The build that fills an empty cache would fail with it.
        flags[flags.index(ERROR_ON_MISS)] = f"${{cache:+{ERROR_ON_MISS}}}"
    text += _cache_commands(shipped, files) + lists + array("flags", flags)
    return text + command("build", name_and_place, last='"${flags[@]}"')


def _cache_commands(shipped: Shipped, files: Files) -> str:
    """The commands that offer a build its exported timing caches, and let it keep one if the team builds with one."""
    text = ""
    for cache in shipped.distinct_timing_caches:
        # The machines of a run may have had different patches. A cache whose GPU has no known name fits none.
        if release_name(cache.release) == release_name(shipped.offers.candidate.version):
            text += command("offer_cache", [cache.path, cache.gpu or "", cache.sha256])
    if shipped.keeps_a_cache(shipped.build):
        name = files.stems[shipped.name]
        if isinstance(choice := files.timing_cache(shipped.build), Attachment) or choice == SHARED_CACHE:
            name = SHARED_CACHE
        text += command("keep_cache", [name])
    return text
