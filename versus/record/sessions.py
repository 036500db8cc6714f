"""Turns a recorded session of ONNX Runtime's TensorRT provider into a draft of a `[[model]]` table."""

from collections.abc import Sequence
from pathlib import Path

from versus.base.errors import InputError
from versus.init.calls import name_variables, turns_tf32_off
from versus.init.draft import Draft, Findings
from versus.init.provider_options import VARIABLE_PREFIX, add_options, options_in
from versus.models.libraries import is_a_plugin
from versus.record.events import Event, Locator
from versus.record.python_builds import draft_of_model
from versus.targets.target import numbers

_NO_WORKSPACE_LIMIT_SINCE = (1, 19)
"""The version of ONNX Runtime whose provider no longer limits the workspace to 1 GiB by default."""


def add_session(session: Event, later: Sequence[Event], locator: Locator, findings: Findings) -> None:
    """Adds one session's draft to the findings. `later` are the events that its process wrote about it afterwards."""
    draft = draft_of_model(session, locator, findings)
    if not draft:
        return
    variables = dict(session["variables"])
    of_provider = {name: variables.pop(name) for name in sorted(variables) if name.startswith(VARIABLE_PREFIX)}
    if session["options"] and of_provider:
        draft.remarks.append(
            f"left out {', '.join(of_provider)}, since a provider that is given options reads no variables"
        )
    workspace = "1GiB"
    if numbers(session["version"]) >= _NO_WORKSPACE_LIMIT_SINCE:
        workspace = "native"
    add_options(draft, session["options"] or options_in(of_provider), Path(session["folder"]), workspace)

    if turns_tf32_off(variables):
        draft.keys["tf32"] = False
    name_variables(draft, variables)
    named = {path.resolve() for path in draft.keys.get("plugins", [])}
    for library in session["libraries"]:
        if Path(library) not in named and is_a_plugin(library):
            draft.keys.setdefault("plugins", []).append(Path(library))
    if _has_sizes_left_open(draft, findings):
        draft.not_carried.append("its profile, which the provider takes from the inputs of each run")
        draft.remarks.append("CHECK: add the sizes that you run it with, as `dims` or `shapes`")
    if not any(event["is_ok"] for event in later):
        draft.remarks.append("CHECK: this session did not get the TensorRT provider; the table has what it asked for")
    findings.drafts.append(draft)


def _has_sizes_left_open(draft: Draft, findings: Findings) -> bool:
    """Whether the model has dynamic inputs, and the provider's options gave no profile for them."""
    if "opt_shapes" in draft.keys or "profiles" in draft.keys:
        return False
    try:
        inputs = findings.inspected(draft.path).inputs
    except InputError:
        return False
    return not all(tensor.has_fixed_shape for tensor in inputs)
