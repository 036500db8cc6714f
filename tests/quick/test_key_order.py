"""Tables that are keyed by target, and pins: the order in which they are written never matters."""

import random
import sys
from pathlib import Path

import pytest

from tests.support.reviews import builds, plan_of, written
from tests.support.scripted_models import scripted
from versus.base import toml_text
from versus.base.errors import InputError
from versus.config.options import Options
from versus.config.read.command import read_spec
from versus.targets.keys import covers, most_exact

KEYS = ["*", "8", "8.x", "8.5", "8.5.x", "8.5.1", "22.12", "8.6", "10", "10.8", "rtx", "rtx-1.7", "RTX1.7"]


def test_a_major_version_wins_over_a_star_in_either_order():
    tables = ['by_target."*" = { precision = "fp32" }\n', 'by_target."8" = { precision = "fp16" }\n']
    for order in (tables, tables[::-1]):
        review = written('[[model]]\npath = "a.onnx"\n' + "".join(order))
        assert builds("8.5", "8.6", review) == {("a", "8.5"): ["fp16"], ("a", "8.6"): ["fp16"]}


@pytest.mark.parametrize(
    ("keys", "winner"),
    [(["*", "8"], "8"), (["8.x", "8.5"], "8.5"), (["8.5.1.7", "22.12"], "22.12"), (["8.6.3", "8.6#2"], "8.6#2")],
)
def test_the_most_exact_key_wins(keys, winner):
    assert most_exact(keys) == most_exact(keys[::-1]) == winner


def test_a_key_covers_the_versions_that_start_with_it_however_they_are_spelt():
    assert [key for key in KEYS if covers("8.x", key)] == ["8", "8.x", "8.5", "8.5.x", "8.5.1", "8.6"]
    assert [key for key in KEYS if covers("rtx", key)] == ["rtx", "rtx-1.7", "RTX1.7"]
    assert not covers("10.1", "10.16")


def test_a_models_wider_key_overrides_the_top_of_the_file_for_caches_as_for_settings():
    keys_of = {}
    for place, level in (("top", 1), ("own", 2)):
        Path(f"{place}.cache").write_text("TRT-8601-EntropyCalibration2\n")
        Path(f"{place}.timings").write_bytes(b"\0" + place.encode())
        keys_of[place] = f'{{ opt_level = {level}, calibration = "{place}.cache", timing_cache = "{place}.timings" }}'
    review = written(
        f'precision = "int8"\nby_target."10.8" = {keys_of["top"]}\n'
        f'[[model]]\npath = "a.onnx"\nby_target."10" = {keys_of["own"]}\n'
    )
    plan = plan_of("8.6", "10.8", review)
    build, model = plan.cases[0].candidate, plan.run.models[0]
    assert build.settings.level == 2
    assert Path(plan.run.cache_choice(build).path).name == "own.timings"
    assert Path(build.calibration(model).path).name == "own.cache"


def shuffled(value, dice):
    """The same tables, with the keys of each in another order."""
    if not isinstance(value, dict):
        return value
    return {key: shuffled(value[key], dice) for key in dice.sample(list(value), len(value))}


def drawn_model(dice):
    by_target = {}
    for key in dice.sample(KEYS, 6):
        own = {"workspace": f"{dice.randint(1, 64)}GiB", "margin": f"{dice.randint(5, 90)}%"}
        own |= {"precision": dice.choice(["fp16", "int8"]), "calibration": f"{KEYS.index(key)}.cache"}
        by_target[key] = {name: own[name] for name in dice.sample(list(own), 3)}
    return {
        "path": "net.onnx",
        "precision": "int8",
        "by_target": by_target,
        "files": {key: f"{KEYS.index(key)}.onnx" for key in dice.sample(KEYS, 5)},
        "plugins": {key: f"{KEYS.index(key)}.so" for key in dice.sample(KEYS, 5)},
    }


def plan_for(table):
    Path("review.toml").write_text(f"model = {toml_text.value([table])}\n")
    planned = plan_of("22.12", "8.6", "10.8", "rtx-1.7", "review.toml")
    rules = [planned.run.terms_for("net", target.id).rules for target in planned.run.targets]
    return planned.cases, rules


@pytest.mark.parametrize("seed", range(12))
def test_reordering_the_keys_of_a_review_file_never_changes_the_plan(seed):
    scripted(Path("net.onnx"))
    for number in range(len(KEYS)):
        scripted(Path(f"{number}.onnx"), {"*": {"bytes": number}})
        Path(f"{number}.cache").write_text(f"TRT-8601-EntropyCalibration2\nx: 3c010a{number:02}\n")
        Path(f"{number}.so").write_bytes(b"\x7fELF" + bytes([number]))
    dice = random.Random(seed)
    table = drawn_model(dice)
    first = plan_for(table)
    for _ in range(3):
        assert plan_for(shuffled(table, dice)) == first


def test_a_key_that_is_given_with_and_without_quotes_is_refused():
    text = '[[model]]\npath = "a.onnx"\nby_target.10.8.opt_level = 1\nby_target."10.8".opt_level = 2\n'
    with pytest.raises(InputError, match="twice"):
        plan_of("8.6", "10.8", written(text))


def by_target(**tables):
    return written(f'[[model]]\npath = "a.onnx"\nby_target = {toml_text.value(tables)}\n')


@pytest.mark.parametrize(
    ("targets", "wider", "name"),
    [
        (["8.0", "22.12"], "8.5", "22.12"),
        (["10.8", "22.12"], "8", "22.12"),
        (["8.6", "8.6"], "8.6", "8.6#2"),
        (["22.12", "22.12"], "22.12", "22.12#2"),
    ],
)
def test_a_targets_own_name_builds_on_every_other_key_that_fits_it(targets, wider, name):
    tables = {name: {"workspace": "1GiB"}, wider: {"workspace": "2GiB", "precision": "fp16"}, "11": {"avg_timing": 3}}
    settings = plan_of(*targets, by_target(**tables)).cases[0].candidate.settings
    assert (settings.precision, settings.workspace, settings.avg_timing) == ("fp16", 1 << 30, None)


@pytest.mark.parametrize(("found", "level"), [("8.6.1", 1), ("10.0.1", 2), ("10.8.0", 4), ("11.0.0", None)])
def test_an_interpreter_inherits_from_the_version_that_it_turns_out_to_have(found, level):
    name = f"python:{sys.executable}"
    tables = {name: {"precision": "fp16"}, "8": {"opt_level": 1}, "10": {"opt_level": 2}, "10.8": {"opt_level": 4}}
    spec = read_spec(["8.6", name, by_target(**tables)], Options())
    settings = spec.terms_for("a", spec.targets[1].but(product="tensorrt", version=found)).own_settings
    assert (settings.precision, settings.level) == ("fp16", level)


@pytest.mark.parametrize("table", ["files", "engines", "plugins"])
@pytest.mark.parametrize("key", ["v10.8", "trt10", "10.*", "10.8 ", "10,8"])
def test_a_file_under_a_misspelt_version_is_not_passed_over(table, key):
    review = written(f'[[model]]\npath = "a.onnx"\n{table} = {{ "{key}" = "b.onnx" }}\n')
    with pytest.raises(InputError, match=r"model 1 \(a.onnx\): no target is called"):
        read_spec(["8.6", "10.8", review], Options())
