"""Puts together all that a recording saw, as the findings from which `versus init` writes a review file."""

from collections import defaultdict
from pathlib import Path

from versus.init.draft import Findings
from versus.init.sources import tidied
from versus.record import deepstream, programs
from versus.record.events import Event, Locator, read_events
from versus.record.processes import ProcessWatch
from versus.record.python_builds import add_build
from versus.record.sessions import add_session

_ABOUT_A_BUILD = ("built", "engine", "cache")


def findings_of(folder: Path, watch: ProcessWatch, review: Path) -> Findings:
    """Drafts a model for each recorded build, and names each build that could not be recorded."""
    events, findings = read_events(folder), Findings()
    locator = Locator(folder, events, review)
    later: dict[tuple[str, int | str], list[Event]] = defaultdict(list)
    for event in events:
        if event["kind"] in _ABOUT_A_BUILD:
            later[event["process"], event["build"]].append(event)
    for event in events:
        if event["kind"] == "build":
            add_build(event, later[event["process"], event["build"]], locator, findings)
        elif event["kind"] == "session":
            add_session(event, later[event["process"], event["build"]], locator, findings)
        elif event["kind"] == "rtx_session":
            cause = "the options of ONNX Runtime's provider for TensorRT-RTX are not read"
            findings.unread.append(f"{event['origin']}: {cause}; {programs.BY_HAND}")
        elif event["kind"] == "unparsed":
            findings.unread.append(f"{event['origin']}: {_why_unparsed(event)}")
        elif event["kind"] == "fault":
            findings.unread.append(f"the recorder failed {event['doing']}, and may have missed it: {event['error']}")
    programs.add_trtexec_calls(watch.programs, findings)
    watched, building = _commands(events, "imported"), _commands(events, "builder") | _commands(events, "session")
    for program in watch.programs:
        if deepstream.add_configurations(program, findings):
            building.add(tuple(program.words))
    findings.unread += programs.name_unrecorded(watch.programs, watched, building)
    findings.unread += programs.name_unfinished(watch.running)
    if watch.fault:
        findings.unread.append(f"the recorder stopped watching for trtexec: {watch.fault}")
    return tidied(findings)


def _commands(events: list[Event], kind: str) -> set[tuple[str, ...]]:
    return {tuple(event["command"]) for event in events if event["kind"] == kind}


def _why_unparsed(event: Event) -> str:
    if not event["has_config"]:
        return f"it builds with build_cuda_engine, whose settings cannot be read back; {programs.BY_HAND}"
    return "its network was made layer by layer, with no ONNX file; export the model to ONNX to review it"
