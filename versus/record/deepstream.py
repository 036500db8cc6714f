"""Reads the DeepStream files that a recorded program was given, since its build in C++ cannot be watched."""

import os
from pathlib import Path

from versus.base.errors import InputError
from versus.config.read.lists import read_text
from versus.init.deepstream import pipelines
from versus.init.deepstream.files import is_configuration
from versus.init.draft import Findings
from versus.record.processes import Program


def add_configurations(program: Program, findings: Findings) -> bool:
    """Adds the models of the DeepStream files on a program's command line, and returns whether it names any."""
    name, drafts_before = program.name, len(findings.drafts)
    is_launcher = name.startswith("gst-launch")
    # A program that only copies or edits such a file has not loaded TensorRT.
    if program.is_in_a_container or not (is_launcher or name.startswith("deepstream") or program.libraries):
        return False
    try:
        if is_launcher:
            elements = pipelines.launched_elements(program.words[1:], Path(program.folder))
            for element in elements:
                pipelines.add_or_name(element, (), findings)
            return bool(elements)
        paths = _configurations(program)
        for path in paths:
            pipelines.add_file(path, path.name, (), findings)
    except InputError as error:
        findings.unread.append(f"{name}: {pipelines.in_one_line(error)}")
        return True
    if name != "deepstream-app":
        for draft in findings.drafts[drafts_before:]:
            draft.not_carried.append(f"whatever {name} sets in its own code, such as nvinfer's batch-size")
    return bool(paths)


def _configurations(program: Program) -> list[Path]:
    paths = []
    for word in program.words[1:]:
        if word.startswith("-"):
            word = word.partition("=")[2]
        path = Path(program.folder, word)
        try:
            if os.path.isfile(path) and is_configuration(path, read_text(path)):
                paths.append(path)
        except (InputError, OSError):
            # It is no text, or too large to be a configuration, such as a video.
            continue
    return paths
