"""The spec, its tables, and what the architecture page says about adding to them."""

import ast
import json
from dataclasses import fields, replace
from pathlib import Path

import pytest
from pydantic import ValidationError

import versus
from tests.support.command_line import in_process
from tests.support.fake_runtime import Behaviour, World, files, measure
from tests.support.made_up_runs import judged, model, planned, reported, samples_of
from tests.support.released import FOLDERS
from versus.base.errors import InputError
from versus.config.metrics import BUILD, METRICS
from versus.config.options import Options
from versus.config.read.command import read_spec
from versus.config.read.sections import read_terms
from versus.config.settings import SETTINGS, Settings
from versus.config.spec import Override, Spec
from versus.explain.analysis import analyse
from versus.report import commands
from versus.store.folder import RunFolder
from versus.store.join import joined
from versus.store.run import KeptEngine
from versus.worker import trt_settings

EVERY_SETTING = Settings(
    workspace=(1 << 30) + 5,
    precision="fp16+int8",
    batch=4,
    level=0,
    previews={"FASTER_DYNAMIC_SHAPES_0805": True, "PROFILE_SHARING_0806": False},
    tactics={"CUDNN": False},
    flags={"REFIT": True},
    strongly_typed=True,
    layer_precision={"a, b": "fp32", "c*": "fp16"},
    layer_output_type={"a": "fp32+fp16", 'say "a"': "fp16"},
    precision_constraints="PREFER",
    input_format="fp16:chw+chw4,int32:chw",
    output_format="hwc8",
    parser_flags={"NATIVE_INSTANCENORM": False},
    decomposable_attention=True,
    max_tactics=2,
    tiling_level="MODERATE",
    avg_timing=8,
    aux_streams=0,
    hardware_compatibility="AMPERE_PLUS",
    profiling_verbosity="DETAILED",
    threads=2,
    warm_cache=True,
    compute_capability=75,
)


def test_each_setting_has_a_row_a_field_and_a_flag_and_the_worker_knows_it():
    assert [setting.name for setting in SETTINGS] == list(Settings.model_fields)
    assert {setting.key for setting in SETTINGS} <= {field.name for field in fields(Options)}
    tuning = {setting.name for setting in SETTINGS if setting.tuning}
    of_types = {"strongly_typed", "layer_precision", "layer_output_type", "precision_constraints"}
    of_types |= {"input_format", "output_format", "decomposable_attention"}
    assert tuning == {*trt_settings.NUMBERS, *trt_settings.SWITCHES, *trt_settings.CHOICES, *of_types, "warm_cache"}


def test_settings_read_back_as_they_are_written():
    typed = {setting.key: setting.text(value) for setting, value in EVERY_SETTING.given()}
    assert read_terms(Options(**typed, infer=True)).variants == [EVERY_SETTING]
    assert Settings.together(EVERY_SETTING.parts()) == EVERY_SETTING
    assert ast.parse("\n".join(commands.python_lines(EVERY_SETTING))).body


def test_a_spec_is_stored_whole_and_holds_no_flags_text():
    options = Options(model=files("net"), opt_level=["0,3"], dim="batch=1:2:4", margin="10%", memory_limit="1G")
    spec = read_spec(["8.6", "10.0"], options)
    assert Spec.model_validate_json(spec.model_dump_json()) == spec
    assert not any(text in spec.model_dump_json() for text in ("0,3", "1:2:4", "10%", "1G"))


@pytest.mark.parametrize("change", [{"eror": "typo"}, {"segments": "many"}])
def test_a_misspelt_field_or_a_wrong_type_is_an_error(change):
    with pytest.raises(ValidationError):
        planned().slots[0].but(**change)


def test_a_model_and_a_target_can_have_terms_of_their_own():
    lenient = read_terms(Options(opt_level="5", margin="200%"))
    overrides = [
        Override(model="b", terms=lenient),
        Override(model="b", target="10", terms=lenient.but(own_settings=Settings(level=1))),
    ]
    run = planned(["8.6", "10.0"], [model("a"), model("b")], overrides)
    levels = [[build.settings.level for build in case.builds] for case in run.slots[0].pairings]
    assert levels == [[None, None], [5, 1]]
    analysis = analyse(run, samples_of(run, lambda build: [1 if build.target == "8.6" else 2] * 3))
    assert {each.case.planned.model: each.case.outcome for each in analysis.cases} == {
        "a": "regressed",
        "b": "within-margin",
    }


def test_a_metric_that_is_added_to_the_table_is_judged_and_leaves_old_folders_alone(monkeypatch):
    added = replace(BUILD, name="tactics_tried", key="tactics", title="tactics", verb="time", worse="{} more tactics")
    monkeypatch.setitem(METRICS, added.name, added)
    assert [versus.load_run(FOLDERS[name]).verdict for name in ("example-h200-inference", "slower-build")] == [
        "go",
        "no-go",
    ]
    folder = measure(World(lambda target, *_: Behaviour(more={added.name: 9 if target == "8.5" else 3})))
    assert versus.load_run(folder.path).report()["verdicts"][0]["reason"].startswith("net times 3.00× more tactics")


def test_a_migrated_run_holds_no_sentence_of_the_plan():
    in_process("report", FOLDERS["interrupted-slurm"], "--out", "slurm")
    copy, original = (RunFolder.open(path).run for path in ("slurm", FOLDERS["interrupted-slurm"]))
    assert copy.but(place=original.place, spec=copy.spec.but(out=original.spec.out)) == original
    in_process("report", FOLDERS["shard-1"], "--out", "run")
    assert "timing cache does nothing" in " ".join(versus.load_run("run").report()["caveats"])
    assert "does nothing" not in Path("run/run.json").read_text()
    assert json.loads(Path("run/run.json").read_text())["format"] == 4


def test_a_comparisons_key_names_its_case_and_metric_in_any_run():
    def keys(**options):
        return [row["key"] for row in reported(judged([1] * 3, [1] * 3, **options))["comparisons"]]

    assert keys(names=("8.6", "10.0")) == keys(names=("10.0", "10.8"), margin="5%")
    assert len(set(keys())) == len(keys())
    assert not set(keys(names=("8.6", "10.0"))) & set(keys(names=("8.6", "10.0"), opt_level="1"))


@pytest.mark.parametrize("name", FOLDERS)
def test_every_sentence_of_report_json_has_its_code(name):
    report = versus.load_run(FOLDERS[name]).report()
    parts = [(report, key) for key in ("findings", "caveats")]
    parts += [(each, key) for each in report["verdicts"] for key in ("reasons", "not_tested", "settle", "alternatives")]
    assert all(len(holder[key]) == len(holder[f"{key}_codes"]) for holder, key in parts)
    assert all(bool(row["note"]) == bool(row["code"]) for row in report["comparisons"])
    assert all(len(each["sha256"]) == 64 for each in report["models"])
    assert report["created"].startswith("2026-")


def test_kept_engines_follow_a_run_into_an_empty_folder_that_exists():
    run, kept = planned(), KeptEngine(file="engines/net.engine", sha256="0", size=6)
    first = RunFolder.create("first", run.but(slots=[run.slots[0].but(engines={"build": kept})]))
    first.engine(kept).parent.mkdir()
    first.engine(kept).write_text("engine")
    Path("second").mkdir()
    assert RunFolder.create("second", first.run, [first]).engine(kept).read_text() == "engine"


@pytest.mark.parametrize("other", [{"streams": 4}, {"streams": 2, "convert": True}])
def test_runs_under_other_loads_or_of_other_files_are_not_joined(other):
    runs = [planned(infer=True, **options) for options in ({"streams": 2}, other)]
    with pytest.raises(InputError, match=r"differ in --(streams|convert)"):
        joined([RunFolder(Path("run"), run, []) for run in runs])
