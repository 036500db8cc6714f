"""Writes an export's `review.toml`, with which the shipped builds can be compared with the baseline again."""

from collections.abc import Iterator, Sequence

from versus.base import toml_text
from versus.config.metrics import METRICS, STATUS
from versus.config.read.review_document import FORMAT
from versus.config.write import Keys
from versus.export.choice import LeftOutBuild, Shipped
from versus.export.files import Files
from versus.export.held_back import as_reviewed
from versus.export.keys import run_keys, shape_keys, terms_keys
from versus.export.sides import Sides
from versus.models.model import ONLY_PROFILE
from versus.store.run import Run
from versus.targets.names import with_path

_HEAD = """\
# What build.sh builds, held against the baseline. To judge it again: versus compare review.toml
# Written by `versus export`. manifest.json says what was measured.
"""


def review(
    run: Run, shipped: Sequence[Shipped], left_out: Sequence[LeftOutBuild], files: Files, cautions: list[str]
) -> str:
    """The text of `review.toml`. Its comments give the `cautions`, and name the builds that were left out."""
    sides = Sides.of(run, shipped[0].planned)
    targets = [with_path(name, files.path_to) for name in sides.names]
    top = {"format": FORMAT, "targets": targets, **run_keys(run.spec)}
    omissions = [build.sentence for build in left_out]
    parts = [_HEAD + toml_text.comments(cautions + omissions) + _lines(top)]
    for build in shipped:
        notes = list(build.cautions)
        if build.remedy:
            notes.insert(0, f"With the remedy: {build.remedy}")
        parts.append(f"{toml_text.comments(notes)}[[model]]\n{_lines(_table(run, build, sides, files))}")
    for build in shipped:
        parts += [f"[[accept]]\n{_lines(entry)}" for entry in _accepted(run, build, sides)]
    return "\n".join(parts)


def _lines(keys: Keys) -> str:
    """A TOML line for each key that has a value. The tables under `by_target` and `profiles` become dotted keys."""
    flat: Keys = {}
    for key, value in keys.items():
        if key in ("by_target", "profiles"):
            for name, table in value.items():
                path = f"{key}.{toml_text.key(name)}"
                if not table:
                    flat[path] = {}
                for inner_key, inner_value in table.items():
                    flat[f"{path}.{inner_key}"] = inner_value
        elif value not in (None, [], {}):
            flat[key] = value
    return "".join(f"{key} = {toml_text.value(value)}\n" for key, value in flat.items())


def _table(run: Run, shipped: Shipped, sides: Sides, files: Files) -> Keys:
    """The keys of the `[[model]]` table for one shipped build."""
    model = shipped.model
    old, new = (as_reviewed(run.terms_for(model.name, build.target)) for build in shipped.planned.builds)
    profiles = {name: shape_keys(model, name) for name in model.profiles}
    sampling = new.sampling.but(timeout_seconds=max(old.sampling.timeout_seconds, new.sampling.timeout_seconds))
    if model.score_script:
        sampling = sampling.but(score=files.score(model))
    input_files = [file.but(path=files.path(file)) for file in model.input_files]
    return {
        "name": shipped.name,
        "path": files.path(model.file),
        "sha256": model.file.sha256,
        "save_engine": shipped.engine_path if shipped.has_the_teams_place else None,
        **sides.file_keys(shipped, files),
        **profiles.pop(ONLY_PROFILE, {}),
        "profiles": profiles,
        **sides.setting_keys(shipped, files, old.may_drop_workspace and new.may_drop_workspace),
        **terms_keys(new.but(sampling=sampling), model.but(input_files=input_files)),
    }


def _accepted(run: Run, shipped: Shipped, sides: Sides) -> Iterator[Keys]:
    """The `[[accept]]` entries that apply to a shipped build, with the exported review's names for model and target."""
    candidate = run.as_found(shipped.build.target)
    for entry in run.spec.accepted:
        if not entry.is_about(shipped.model.name, candidate):
            continue
        keys: Keys = {"model": shipped.name, "metric": METRICS.get(entry.metric, STATUS).key}
        if entry.target:
            keys["target"] = sides.keys.candidate
        keys["profile"] = entry.profile
        if entry.up_to:
            keys["up_to"] = f"{entry.up_to}x"
        if entry.until:
            keys["until"] = entry.until.isoformat()
        keys["reason"] = entry.reason
        yield keys
