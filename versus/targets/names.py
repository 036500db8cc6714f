"""Reads the names of targets, in every spelling that people use."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from versus.base.errors import InputError, raise_all
from versus.base.paths import absolute
from versus.targets import images
from versus.targets.target import Origin, Product, Target, Version, dotted, numbers
from versus.targets.wheel_table import pinned, requirement_for

_DIGITS = r"([0-9]{1,6}(?:\.[0-9]{1,6}){0,3})(?:\.x)*"
_RTX = re.compile(r"(?:(?:tensorrt|trt)[-_ ]?)?rtx[-_ ]?v?" + _DIGITS)
_ORT = re.compile(r"(?:ort|onnx ?runtime)[-_ ]?v?" + _DIGITS)
# Also as pip and dpkg print it: `tensorrt-cu12==10.8.0.43`, `Version: 8.6.1.post1`, `libnvinfer8 8.5.3-1+cuda11.8`.
_CLASSIC = re.compile(
    r"(?:(?:(?:nvidia[-_])?tensorrt(?:[-_]cu[0-9]+)?|trt|libnvinfer[0-9]*(?= )|version:)(?:[-_]|==| *))?v?"
    + _DIGITS
    + r"(?:\.post[0-9]+|-[0-9])?(?:\+cuda[0-9.]+)?[-_ ]?\(?(ga|ea)?\)?"
)
_TAG = re.compile(r"([2-9][0-9]\.(?:0[1-9]|1[0-2])(?:\.[0-9])?)(-py3(?:-[a-z]+)?)?")
_DEEPSTREAM = re.compile(r"(?:(?:nvidia )?deep ?stream(?:[-_ ]sdk)?|ds)[-_ ]?v?([0-9.]*)")
_TENSORRT_OF_DEEPSTREAM = {
    "5.1": "7.2.2",
    "6.0": "8.0.1",
    "6.0.1": "8.0.1",
    "6.1": "8.2.5",
    "6.1.1": "8.4.1",
    "6.2": "8.5.2",
    "6.3": "8.5.3",
    "6.4": "8.6.1",
    "7.0": "8.6.1",
    "7.1": "10.3",
    "8.0": "10.9",
    "9.0": "10.14",
}
"""The TensorRT release in each DeepStream release on x86. On a Jetson, it is that of the JetPack."""
_IMAGE = re.compile(r"[a-zA-Z0-9][\w.:/-]*(@sha256:[0-9a-f]{64})?", re.ASCII)
_FORMS = "8.5, 22.12, rtx-1.7, ort-1.23, registry/name:tag, pip:tensorrt-cu12==10.12.0.36 or python:/usr/bin/python3"


def read_targets(names: Sequence[str], registry: str | None = None, as_wheels: bool = False) -> list[Target]:
    """Parses the names of targets, and gives each a unique id.

    One error lists every name that cannot be read. With `as_wheels`, a version of TensorRT means its wheel, and not an
    NGC image.
    """
    targets, problems = [], []
    seen: Counter[str] = Counter()
    for name in names:
        try:
            target = read_target(name, registry, as_wheels)
        except InputError as error:
            problems.append(str(error))
            continue
        seen[target.id] += 1
        if seen[target.id] > 1:
            target = target.but(id=f"{target.id}#{seen[target.id]}")
        targets.append(target)
    raise_all(problems)
    return targets


def relative_to(folder: Path, name: str) -> str:
    """Makes any path in the name of a target absolute, starting from the folder of the file that names it."""
    return with_path(name, lambda path: str(absolute(path, folder)))


def local_wheel(requirement: str) -> str | None:
    """The path of the file that a requirement such as `name @ file:///path.whl` installs, or None for any other."""
    _, _, address = requirement.partition(" @ file://")
    if address.startswith("/") and address.endswith(".whl"):
        return unquote(address)
    return None


def with_path(name: str, change: Callable[[str], str]) -> str:
    """Applies `change` to the path in the name of a target, if it has one."""
    if name.strip().lower().endswith(".sif"):
        return change(name.strip())
    prefix, _, rest = name.strip().partition(":")
    is_interpreter_path = prefix == "python" and "/" in rest
    is_wheel_path = prefix == "pip" and rest.endswith(".whl") and "://" not in rest
    if is_interpreter_path or is_wheel_path:
        return f"{prefix}:{change(rest)}"
    if prefix == "pip" and (wheel := local_wheel(rest)) and change(wheel) != wheel:
        return f"pip:{change(wheel)}"
    return name


def read_target(name: str, registry: str | None = None, as_wheels: bool = False) -> Target:
    """Parses one name, such as `8.5`, `22.12`, `rtx-1.7`, an image, `pip:REQUIREMENT` or `python:PATH`."""
    asked = name.strip()
    typed = asked.lower()
    prefix, _, rest = asked.partition(":")
    if prefix == "pip":
        return _wheel(asked, rest)
    if prefix == "python":
        return _interpreter(asked, rest)
    if typed.endswith(".sif"):
        return _image_file(asked)
    if prefix == "docker":
        return _any_image(asked, rest, registry)
    if match := _RTX.fullmatch(typed):
        return _named_wheel(asked, Product.RTX, numbers(match[1]))
    if match := _ORT.fullmatch(typed):
        return _named_wheel(asked, Product.ORT, numbers(match[1]))
    if match := _TAG.fullmatch(typed):
        return _ngc(asked, match[1] + (match[2] or "-py3"), registry)
    if match := _CLASSIC.fullmatch(typed):
        return _classic(asked, match[1], match[2] == "ea", registry, as_wheels)
    if typed.endswith(".onnx"):
        raise InputError(f"{asked!r} is a model, not a version\n  put -m before each model, or quote the glob")
    if typed.startswith("jetpack"):
        raise InputError(f"{asked!r}: JetPack installs its own TensorRT\n  on the Jetson, use python:/usr/bin/python3")
    if match := _DEEPSTREAM.fullmatch(typed):
        raise InputError(_deepstream_message(asked, match[1]))
    if ":" in asked or "/" in asked:
        return _any_image(asked, asked, registry)
    raise InputError(f"cannot read {asked!r} as a version\n  write, for example: {_FORMS}")


def _deepstream_message(asked: str, version: str) -> str:
    """The error for a user who named a DeepStream release. It says which TensorRT to name instead."""
    on_a_jetson = "on a Jetson, use python:/usr/bin/python3"
    major, minor, patch = (*numbers(version), 0, 0, 0)[:3]
    deepstream = f"{major}.{minor}"
    if patch:
        deepstream += f".{patch}"
    release = _TENSORRT_OF_DEEPSTREAM.get(deepstream)
    if release is None:
        return (
            f"{asked!r}: DeepStream comes with a release of TensorRT, and it is that release which is compared\n"
            f"  `dpkg -l 'libnvinfer*'` in its container tells which to write; {on_a_jetson}"
        )
    return f"{asked!r}: on x86, that DeepStream comes with TensorRT {release}\n  write {release}; {on_a_jetson}"


def _classic(asked: str, digits: str, early_access: bool, registry: str | None, as_wheel: bool) -> Target:
    """The target for a version number of TensorRT: its NGC image, or its wheel."""
    readings = [numbers(digits)]
    if "." not in digits and len(digits) > 2:
        readings = _without_dots(digits, asked)
    if early_access and len(readings[0]) == 2:
        readings = [(*readings[0], 0)]
    if as_wheel:
        version = readings[0]
        if len(version) < 2 or version[0] < 7:
            raise InputError(f"{asked!r} does not say which release of TensorRT\n  give two numbers, as in 8.5")
        return _wheel(asked, requirement_for(version)).but(id=dotted(version))
    for version in readings:
        if image := images.newest_holding(version):
            return _ngc(asked, image.tag, registry).but(id=dotted(version))
    raise InputError(_no_image_message(readings[0]))


def _without_dots(digits: str, asked: str) -> list[Version]:
    """The versions that bare digits may mean, likeliest first: `8517` is 8.5.1.7, and `v100700` is 10.7.0."""
    if len(digits) >= 5:
        return [(int(digits[:-4]), int(digits[-4:-2]), int(digits[-2:]))]
    spelt = tuple(map(int, digits))
    if len(digits) == 3:
        # A leading 1 starts a major version of two digits: `108` is 10.8.
        if digits[0] == "1":
            return [(int(digits[:2]), spelt[2])]
        return [spelt]
    # trtexec's banner gives the patch two digits: `v8601` is 8.6.1.
    banner = (spelt[0], spelt[1], int(digits[2:]))
    if spelt[2] == 0 or "v" in asked.lower():
        return [banner, spelt]
    return [spelt, banner]


def _no_image_message(version: Version) -> str:
    known = images.releases()
    older = [image for image in known if image.version < version]
    newer = [image for image in known if image.version > version]
    near = older[-1:] + newer[:1]
    neighbours = " and ".join(f"{image.tensorrt} ({image.tag})" for image in near)
    wheel = f"'pip:{requirement_for(version)}'"
    if version[0] == 1:
        wheel = f"rtx-{dotted(version)} for TensorRT-RTX, or ort-{dotted(version)} for ONNX Runtime"
    return (
        f"no NGC image is known to hold TensorRT {dotted(version)}\n  nearest with an image: {neighbours}\n"
        f"  or use its wheel: {wheel}\n  or name a newer image by its tag, as in {known[-1].tag}"
    )


def _ngc(asked: str, tag: str, registry: str | None) -> Target:
    """The target for an NGC tag. Its TensorRT version and driver are filled in if the table has the tag."""
    target = Target(
        id=tag.removesuffix("-py3"),
        asked=asked,
        origin=Origin.IMAGE,
        source=images.reference(tag, registry),
        product=Product.TENSORRT,
    )
    for image in images.table():
        if image.tag == tag:
            return target.but(version=image.tensorrt, driver=image.driver)
    return target


def _any_image(asked: str, image: str, registry: str | None) -> Target:
    if not _IMAGE.fullmatch(image):
        raise InputError(f"{asked!r} is not the name of an image\n  write, for example: {_FORMS}")
    if match := re.fullmatch(r"nvcr\.io/nvidia/tensorrt:([\w.-]+)", image):
        return _ngc(asked, match[1], registry)
    return Target(id=image.rsplit("/", 1)[-1].split("@")[0], asked=asked, origin=Origin.IMAGE, source=image)


def _image_file(asked: str) -> Target:
    path = absolute(asked)
    if not os.path.isfile(path):
        raise InputError(f"there is no image file {path}\n  check the path; a version such as 8.5 is pulled for you")
    return Target(id=path.name, asked=asked, origin=Origin.SIF, source=str(path))


def _named_wheel(asked: str, product: Product, version: Version) -> Target:
    """The target for a short name such as `rtx-1.7` or `ort-1.23`."""
    source = pinned(product.package, version)
    if len(version) < 2:
        example = "rtx-1.7" if product is Product.RTX else "ort-1.23"
        raise InputError(f"{asked!r} does not say which release\n  give two numbers, as in {example}")
    name = f"{product}-{dotted(version)}"
    return Target(id=name, asked=asked, origin=Origin.WHEEL, source=source, product=product, version=dotted(version))


def _wheel(asked: str, text: str) -> Target:
    """The target for a pip requirement, or for the path of a `.whl` file."""
    if text.endswith(".whl") and "://" not in text:
        path = absolute(text)
        if not os.path.isfile(path):
            raise InputError(f"{asked!r}: there is no file {path}\n  check the path")
        text = f"{path.name.split('-')[0]} @ {path.as_uri()}"
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise InputError(
            f"{asked!r} is not a pip requirement\n  write, for example: pip:tensorrt-cu12==10.12.0.36"
        ) from None
    package = canonicalize_name(requirement.name)
    product = _product_of(package)
    pins = [dotted(numbers(spec.version)) for spec in requirement.specifier if spec.operator == "=="]
    version = None
    if pins and "." in pins[0]:
        version = pins[0]
    name = f"{package}{requirement.specifier}"
    return Target(id=name, asked=asked, origin=Origin.WHEEL, source=text.strip(), product=product, version=version)


def _product_of(package: str) -> Product | None:
    """The product that a pip package holds, going by its name."""
    # TensorRT comes last, since `tensorrt` is also a part of `tensorrt-rtx`.
    for product in (Product.RTX, Product.ORT, Product.TENSORRT):
        if product.package in package:
            return product
    return None


def _interpreter(asked: str, text: str) -> Target:
    """The target for an existing Python interpreter. One in a `bin` folder is named after its environment."""
    program = None
    if text and text.isprintable():
        program = shutil.which(os.path.expanduser(text))
    if not program:
        raise InputError(f"{asked!r}: there is no such program\n  name an interpreter, as in python:/usr/bin/python3")
    path = absolute(program)
    name = path.name
    if path.parent.name == "bin" and path.parent.parent.name:
        name = path.parent.parent.name
    return Target(id=f"python:{name}", asked=asked, origin=Origin.PYTHON, source=str(path))


def releases_between(first: Target, last: Target, registry: str | None) -> list[Target]:
    """The releases strictly between two targets, in order from `first` to `last`."""
    if not (first.version and last.version and first.product == last.product and first.origin == last.origin):
        raise InputError(
            f"the releases between {first.asked} and {last.asked} are not known\n"
            "  name two of one kind: 8.0 and 10.8, 22.12 and 24.05, rtx-1.4 and rtx-1.7, or ort-1.18 and ort-1.23"
        )
    parts = 3 if first.origin is Origin.IMAGE else 2
    low, high = sorted(numbers(version)[:parts] for version in (first.version, last.version))
    if low == high:
        raise InputError(f"{first.asked} and {last.asked} are the same release\n  use `versus compare` for these")
    if first.origin is Origin.IMAGE:
        names = [dotted(image.version[:3]) for image in images.releases() if low < image.version[:3] < high]
    elif first.product is Product.TENSORRT:
        names = _wheels_between(low, high, Requirement(first.source).name)
    else:
        names = [f"{first.product}-{low[0]}.{minor}" for minor in range(low[1] + 1, min(high[1], 100))]
    between = read_targets(names, registry)
    if numbers(first.version)[:parts] != low:
        between.reverse()
    return between


def _wheels_between(low: Version, high: Version, package: str) -> list[str]:
    """The `pip:` name of each minor release of TensorRT strictly between two versions, oldest first."""
    newest_minors = {image.version[0]: image.version[1] for image in images.table()}
    names = []
    for major, newest_minor in newest_minors.items():
        for minor in range(newest_minor + 1):
            release = (major, minor)
            if not low < release < high:
                continue
            # From 10.0 on, the package's name also chooses a CUDA, which should stay the same.
            if low >= (10,):
                names.append(f"pip:{pinned(package, release)}")
            else:
                names.append(f"pip:{requirement_for(release)}")
    return names
