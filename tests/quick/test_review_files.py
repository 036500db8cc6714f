"""A review file gives each model its own terms, and says all that is wrong with it."""

import os
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from tests.support.command_line import in_process, report, samples
from tests.support.fake_runtime import Behaviour, World, by_side, faked, files
from tests.support.reviews import builds, compared, plan_of, written
from versus.base.errors import InputError
from versus.config.metrics import BUILD, LATENCY, SIZE
from versus.config.options import Options
from versus.config.read.command import read_bisection, read_checkup, read_spec
from versus.config.read.review import read_accepted

FLEET = """\
targets = ["8.6", "10.8"]  # café
infer = true
opt_level = 2
rounds = 3
margin = { build = "30%", latency = "5%" }

[[model]]
path = "a.onnx"
dims = { batch = "1:8:32" }
precision = "fp16"
opt_level = 5
margin = { size = "10%" }
outputs = { y = "cosine:0.999" }
by_target = { "10" = { opt_level = 4 } }

[[model]]
path = "b.onnx"
infer = false
"""


def test_each_model_is_built_once_per_target_and_round_as_it_ships():
    assert compared(World(), written(FLEET)) == 0
    assert len(samples()) == 2 * 2 * 3
    assert builds("review.toml") == {
        ("a", "8.6"): ["fp16, level 5"],
        ("a", "10.8"): ["fp16, level 4"],
        ("b", "8.6"): ["level 2"],
        ("b", "10.8"): ["level 2"],
    }
    assert {each["model"] for each in samples() if "latency_seconds" in each["metrics"]} == {"a"}
    assert report()["verdicts"][0]["not_tested"] == ["inference and outputs of b"]


def test_margins_add_up_metric_by_metric():
    rules = read_spec([written(FLEET)], Options(margin="latency=1%")).terms_for("a").rules
    assert [rules.margin(metric) for metric in (BUILD, SIZE, LATENCY)] == [0.3, 0.1, 0.01]


def test_flags_override_every_table():
    assert builds("10.0", "10.8", written(FLEET), opt_level=["0"], precision=["fp32"]) == {
        (model, target): ["level 0"] for model in "ab" for target in ("10.0", "10.8")
    }
    assert not read_spec(["review.toml"], Options(infer=False)).infers
    assert plan_of("review.toml", dim=["batch=2"]).run.model("a").sizes_at(None)["x"].shapes == ([2, 8],) * 3


def test_a_longer_target_key_builds_on_a_shorter_one_and_a_model_overrides_the_top():
    text = """targets = [8.6, 10.8, 10.10]
        timing_cache = "warm"
        [by_target.10]
        opt_level = 1
        timing_cache = "cold"
        [by_target.10.10]
        threads = 4
        [[model]]
        path = "a.onnx"
        [[model]]
        path = "b.onnx"
        opt_level = 2"""
    found = builds(written(text))
    assert [found["a", target] for target in ("8.6", "10.8", "10.10")] == [
        ["a warm timing cache"],
        ["level 1"],
        ["level 1, 4 threads"],
    ]
    assert found["b", "10.10"] == ["level 2, 4 threads"]


def test_a_candidate_is_judged_by_its_own_margin():
    text = 'targets = ["8.6", "10.0", "10.8"]\n[[model]]\npath = "a.onnx"\nby_target."10.8".margin = "200%"'
    slow = Behaviour({"build_seconds": 2})
    assert compared(by_side({("10.0", "a"): slow, ("10.8", "a"): slow}), written(text)) == 1
    assert [each["verdict"] for each in report()["verdicts"]] == ["no-go", "go"]


def test_paths_are_relative_to_the_file_and_each_model_has_its_own_inputs():
    Path("team/data").mkdir(parents=True)
    files("team/a", "team/b")
    for name in "ab":
        np.savez(f"team/data/{name}", x=np.ones((1, 8), "f"))
    tables = "".join(f'[[model]]\npath = "{name}.onnx"\ninputs = "data/{name}*"\n' for name in "ab")
    Path("team/review.toml").write_text(f'targets = ["8.6", "10.8"]\ninfer = true\njunit = "j.xml"\n{tables}')
    run = plan_of("team/review.toml").run
    assert [[os.path.relpath(file.path) for file in model.input_files] for model in run.models] == [
        ["team/data/a.npz"],
        ["team/data/b.npz"],
    ]
    assert os.path.relpath(run.spec.junit) == "team/j.xml"


def test_minus_m_chooses_among_its_models_or_brings_another():
    written(FLEET, "a", "b", "c")
    assert builds("review.toml", model=["a"]).keys() == {("a", "8.6"), ("a", "10.8")}
    assert builds("review.toml", model=["a.onnx", "c.onnx"]) == {
        **builds("review.toml", model=["a"]),
        ("c", "8.6"): ["level 2"],
        ("c", "10.8"): ["level 2"],
    }
    assert builds("8.6", "10.8", model=["review.toml"]) == builds("review.toml")


def test_the_top_of_a_list_is_for_its_own_models_only():
    written('opt_level = 1\ndims = { batch = 4 }\n[[model]]\npath = "a.onnx"', name="inner.toml")
    written('targets = ["8.6", "10.8"]\nthreads = 2\ninclude = "inner.toml"\n[[model]]\npath = "b.onnx"')
    found = builds("review.toml")
    assert (found["a", "8.6"], found["b", "8.6"]) == (["level 1, 2 threads"], ["2 threads"])
    assert [model.sizes_at(None)["x"].run_shape for model in plan_of("review.toml").run.models] == [[4, 8], [1, 8]]


def test_bisect_and_doctor_take_the_file():
    spec = read_bisection([written(FLEET)], Options())
    assert [target.id for target in spec.targets][:3] == ["8.6", "10.0.1", "10.1.0"]
    assert spec.terms_for("a").variants[0].level == 5
    targets, _, infer = read_checkup(["review.toml"], Options())
    assert ([target.id for target in targets], infer) == (["8.6", "10.8"], True)


@pytest.mark.parametrize("option", [field.name for field in fields(Options) if field.name != "model"])
def test_every_flag_is_a_key(option):
    with pytest.raises(InputError, match=rf"review.toml: {option} cannot be 2020-01-01"):
        read_spec([written(f'targets = ["8.6", "10.8"]\n{option} = 2020-01-01\ninclude = "a.onnx"')], Options())


SAVED = {
    "bom": FLEET.encode("utf-8-sig"),
    "crlf": FLEET.replace("\n", "\r\n").encode(),
    "utf-16": FLEET.replace("\n", "\r\n").encode("utf-16"),
    "ansi": FLEET.encode("cp1252"),
    "numbers in quotes": FLEET.replace("= 5", '= "5"').replace("= 3", '= " 3"').replace("= 4", "= '4'").encode(),
    "truth in quotes": FLEET.replace("true", '"True"').replace("false", '"no"').encode(),
    "bare versions": FLEET.replace('"8.6", "10.8"', "8.6, 10.8").replace('"10" =', "10 =").encode(),
    "as for the flags": FLEET.replace('dims = { batch = "1:8:32" }', 'dim = "batch=1:8:32"')
    .replace('{ size = "10%" }', '"size=10%"')
    .encode(),
    "lists": FLEET.replace('"1:8:32"', "[1, 8, 32]").replace('"fp16"', '["FP16"]').replace('"30%"', "0.3").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_it_gives_the_same_plan_however_it_was_saved(how):
    clean = plan_of(written(FLEET))
    Path("review.toml").write_bytes(SAVED[how])
    saved = plan_of("review.toml")
    assert (saved.cases, saved.run.spec) == (clean.cases, clean.run.spec)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("opt-level = 3", "model 1 (a.onnx): unknown key 'opt-level'; did you mean opt_level?"),
        ("opt_level = 7", "opt_level '7' is not a whole number from 0 to 5"),
        ("opt_level = 7", "for example: opt_level = [1, 3]"),
        ('precision = "fp61"', "precision 'fp61' is not known; did you mean fp16?"),
        ("rounds = true", "rounds cannot be true\n  write, for example: rounds = 3"),
        ('workspace = ["1G", "2G"]', "workspace takes one value"),
        ('margin = { bild = "5%" }', "did you mean build?"),
        ("margin = 25", "could be a percentage or a factor"),
        ('targets = ["8.6"]', "targets is about the whole run\n  move it to the top"),
        ('tolerance = "1%"', "only measured with infer = true"),
        ("batch = [1, 2]", "batch is about inference\n  add infer = true"),
        ('by_target."10".opt_level = [1, 2]', "target 10: a target takes one value"),
        ('by_target."10".batch = 2', "batch cannot differ by target"),
        ("by_target.ten.opt_level = 1", "no target is called 'ten'"),
        ("by_target = { opt_level = 1 }", "by_target holds a table under each name"),
        ("profiles.a.opt_level = 1", "profile a: opt_level cannot differ"),
        ("profiles.a.dims = { bach = 1 }", "did you mean batch?"),
        ('[[accept]]\nmodel = "c"\nmetric = "build"\nreason = "x"', "no model is called 'c'"),
        ('[[accept]]\nmodel = "a"\nmetric = "bild"\nreason = "x"', "accept 1: there is no metric 'bild'"),
        ('[[accept]]\nmodel = "a"\nmetric = "build"', "it has no reason"),
        ('[[accept]]\nmodel = "a"\nmetric = "build"\nreason = "x"\nup_to = "50%"', 'up_to = "2.5x"'),
        ('[[accept]]\nmodel = "a"\nmetric = "status"\nreason = "x"\nup_to = 2', "drop up_to"),
        ('[[accept]]\nmodel = "a"\nmetric = "size"\nreason = "x"\nuntil = "1/3/2027"', "until = 2027-03-01"),
        ("precision = “fp16”", "'“' (left double quotation mark) in this line: precision = “fp16”"),
        ("infer\u00a0= true", "(no-break space) in this line: infer"),
        ("```", "(grave accent) in this line: ```\n"),
        ("url = https://me:token@host/m.onnx?key=1", "in this line: url = https://host/m.onnx\n"),
        ('precision = ["fp16"', "every quote and bracket is closed"),
        ("opt_level = 1\nopt_level = 2\n", "its key is given twice"),
        ('margin = {\n  build = "5%"\n}', "stays on one line"),
        ("infer = True", "in small letters"),
        (r'save_engine = "built\net.plan"', r"as \t and \n are in TOML's double quotes"),
        ('[[model]]\npath = "models\\best.onnx"', "write it with / between its folders"),
        (r"save_engine = 'C:\built\a.plan'", "on a drive of Windows"),
    ],
)
def test_a_wrong_key_or_value_names_the_file_the_model_and_the_right_form(lines, message):
    with pytest.raises(InputError) as raised:
        plan_of(written(f'targets = ["8.6", "10.8"]\n[[model]]\npath = "a.onnx"\n{lines}'))
    assert message in str(raised.value)
    assert "review.toml" in str(raised.value)


def test_every_path_may_have_the_backslashes_of_windows():
    text = """
        targets = ["8.6", "10.8"]
        infer = true
        junit = 'new/junit.xml'
        [[model]]
        path = 'm/a.onnx'
        files = { "10" = 'm/a.onnx' }
        engines = { "8" = 'm/a.plan' }
        save_engine = 'new/1/model.plan'
        plugins = ['m/a.so']
        precision = "int8"
        calibration = 'm/a.cache'
        timing_cache = 'm/a.timing'
        inputs = 'm/*.npz'
        score = 'm/a.py:accuracy'
    """
    Path("m").mkdir()
    for name in ("a.onnx", "a.npz", "a.py"):
        Path("m", name).touch()
    clean = read_spec([written(text)], Options())
    assert read_spec([written(text.replace("/", "\\"))], Options()) == clean
    assert clean.models[0].save_engine == str(Path("new/1/model.plan").absolute())


@pytest.mark.parametrize("header", ["[[acept]]", "[[Accept]]", "", "[[model]]\n[[model.accept]]"])
def test_a_file_of_accept_entries_with_a_wrong_header_is_not_taken_for_an_empty_one(header):
    Path("known.toml").write_text(f'{header}\nmodel = "a"\nmetric = "build"\nreason = "cached"\n')
    with pytest.raises(InputError, match=r"unknown key|no key of a model"):
        read_accepted(Path("known.toml"))


def test_all_problems_come_at_once():
    text = FLEET.replace("rounds", "round").replace("fp16", "fp61").replace("= 5", "= 9").replace("b.onnx", "c.onnx")
    with pytest.raises(InputError, match="4 problems"):
        plan_of(written(text))


def test_a_missing_size_is_asked_for_as_a_key(inputs):
    with pytest.raises(InputError, match=r"in its table: dims = \{ height = 128, width = 128 \}"):
        plan_of(written(f'targets = ["8.6", "10.8"]\n[[model]]\npath = "{inputs}/dynamic_hw.onnx"'))


def test_the_dry_run_and_the_report_show_each_model_as_resolved(capsys):
    with faked(World()):
        assert in_process("compare", written(FLEET), "--dry-run") == 0
    printed = capsys.readouterr().out
    compared(World(), "review.toml")
    for text in (printed, Path("run/report.html").read_text()):
        for cell in ("a.onnx", "x [1:8:32 × 8]", ": fp16, level 4", "generated", "not run", "y=cosine:0.999"):
            assert cell in text
