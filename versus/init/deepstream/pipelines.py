"""Finds the nvinfer elements in DeepStream's configuration files, and in a pipeline that gst-launch is given."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from versus.base.errors import InputError
from versus.config.read.lists import read_text
from versus.init.deepstream.files import INFERENCE_GROUP, KeyGroup, read_groups
from versus.init.deepstream.nvinfer import BATCH_SIZES, Element, add_element
from versus.init.draft import Findings

_TRACKERS_MODEL = re.compile(r"(?m)^\s*(onnxFile|tltEncodedModel|uffFile)\s*:")


def add_file(path: Path, name: str, roots: Sequence[Path], findings: Findings) -> None:
    """Adds the models of an nvinfer file, or of an application's configuration. `name` stands for it in messages."""
    for element in _elements_of(path, name, findings):
        if element.file == path:
            add_element(element, roots, findings)
        else:
            add_or_name(element, roots, findings)


def add_folder(paths: Sequence[Path], folder: Path, roots: Sequence[Path], findings: Findings) -> None:
    """Adds the models of a folder's configuration files. An nvinfer file that an application names is read there."""
    in_applications, alone = [], []
    for path in paths:
        name = str(path.relative_to(folder))
        try:
            elements = _elements_of(path, name, findings)
        except InputError as error:
            findings.unread.append(f"{name}: {in_one_line(error)}")
            continue
        alone += [element for element in elements if element.file == path]
        in_applications += [element for element in elements if element.file != path]
    named = {element.file.resolve() for element in in_applications}
    for element in in_applications + [element for element in alone if element.file.resolve() not in named]:
        add_or_name(element, roots, findings)


def add_or_name(element: Element, roots: Sequence[Path], findings: Findings) -> None:
    """Adds an element's model. If its file cannot be read, that is reported, and other elements are still read."""
    try:
        add_element(element, roots, findings)
    except InputError as error:
        findings.unread.append(f"{element.origin}: {in_one_line(error)}")


def in_one_line(error: InputError) -> str:
    return error.problems[0].replace("\n  ", "; ")


def _elements_of(path: Path, name: str, findings: Findings) -> list[Element]:
    """The nvinfer elements that a file configures. Whatever else in it builds an engine is named in the findings."""
    groups = read_groups(path)
    inference = {title: group for title, group in groups.items() if re.fullmatch(INFERENCE_GROUP, title)}
    if not inference:
        return [Element(file=path, origin=name)]
    elements = []
    for title, group in inference.items():
        place = f"{name}, [{title}]"
        # DeepStream's sample programs have the other key, and no switch.
        file = group.path("config-file") or group.path("config-file-path")
        if not group.number("enable", int("config-file-path" in group.values)):
            findings.no_builds.append(f"{place}: it is not enabled, which takes `enable` set to 1")
        elif group.number("plugin-type", 0):
            findings.unread.append(f"{place}: Triton serves its model; give init that model repository")
        elif not file:
            findings.unread.append(f"{place}: it has no config-file; give init the file of its nvinfer")
        else:
            element = _element(file, f"{file.name}, as {place} sets it", group, group.path("model-engine-file"))
            if element.batch_size and "source-list" in groups:
                element.not_carried.append("the batch size that [source-list] sets in place of batch-size")
            elements.append(element)
    if _tracker_has_a_model(groups.get("tracker")):
        findings.unread.append(f"{name}, [tracker]: it may build a model of its own; add that as a [[model]] table")
    return elements


def _element(file: Path, origin: str, properties: KeyGroup, engine: Path | None) -> Element:
    batch_size = properties.number("batch-size", 0, BATCH_SIZES)
    return Element(file=file, origin=origin, batch_size=batch_size or None, engine=engine)


def _tracker_has_a_model(tracker: KeyGroup | None) -> bool:
    if not tracker or not tracker.number("enable", 1):
        return False
    file = tracker.path("ll-config-file")
    return bool(file and os.path.isfile(file) and _TRACKERS_MODEL.search(read_text(file)))


def launched_elements(words: Sequence[str], folder: Path) -> list[Element]:
    """The nvinfer elements in the arguments of gst-launch, whose relative paths start at its working folder."""
    # gst-launch allows spaces around an equals sign, so a property may be spread over three arguments.
    pipeline = re.sub(r"\0?=\0?", "=", "\0".join(words))
    pipeline = re.sub(r"\0?!\0?", "\0!\0", pipeline)
    properties_by_element: list[dict[str, str]] = []
    properties: dict[str, str] = {}
    for word in pipeline.split("\0"):
        key, equals_sign, value = word.partition("=")
        if equals_sign:
            properties[key.replace("_", "-")] = value.strip("\"'")
            continue
        properties = {}
        if word in ("nvinfer", "nvinferbin"):
            properties_by_element.append(properties)
    elements = []
    for properties in properties_by_element:
        if "config-file-path" not in properties:
            continue
        file, engine = folder / properties["config-file-path"], None
        if properties.get("model-engine-file"):
            engine = folder / properties["model-engine-file"]
        elements.append(_element(file, f"{file.name}, as gst-launch sets it", KeyGroup(file, properties), engine))
    return elements
