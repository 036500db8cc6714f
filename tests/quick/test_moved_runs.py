"""A run and its export after their checkout was moved or copied, or the run folder was put into another checkout."""

import json
import os
import re
import shlex
import shutil
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest

import versus
from tests.support import option_samples
from tests.support.command_line import in_process, report
from tests.support.exports import contents, exported, manifest, overflowing
from tests.support.fake_runtime import Behaviour, World, faked
from tests.support.released import EVERY_FOLDER, FORMAT_2, FORMAT_3
from tests.support.reviews import compared, plan_of
from tests.support.scripted_models import scripted
from versus.explain.analysis import analyse
from versus.jobs import workshop
from versus.models import model as model_records
from versus.models import starter
from versus.report.commands import repeat_command
from versus.store import recognition
from versus.store.folder import RunFolder
from versus.store.path_fields import paths_in

REVIEW = """
targets = ["8.6", "10.8"]
infer = true
junit = "../junit.xml"
include = ["../lists/more.toml"]

[[model]]
path = "../models/a.onnx"
files = { "10.8" = "../models/new/a.onnx" }
plugins = { "*" = ["../lib/all.so"] }
precision = "int8"
calibration = "../data/a.cache"
inputs = "../data/in.npz"
score = "../eval.py:merit"
save_engine = "../repository/a/1/model.plan"
"""
RUN = "ci/out/run"


def check_out(name):
    """Makes a git checkout with a review that names every kind of file, and returns its path."""
    root = Path(name).absolute()
    for folder in (".git", "ci", "lists", "models/new", "lib", "data"):
        (root / folder).mkdir(parents=True)
    for path, key in [("a", "a"), ("new/a", "new"), ("b", "b")]:
        scripted(root / f"models/{path}.onnx", {key: {}})
    (root / "lib/all.so").write_text("a library")
    (root / "data/a.cache").write_text("TRT-8601-EntropyCalibration2\n")
    np.savez(root / "data/in.npz", x=np.arange(16, dtype=np.float32).reshape(2, 8), labels=[0, 1])
    (root / "eval.py").write_text("def merit(outputs, samples): return 1\n")
    (root / "lists/more.toml").write_text('[[model]]\npath = "../models/b.onnx"\n')
    (root / "ci/review.toml").write_text(REVIEW)
    return root


@pytest.fixture
def old(monkeypatch):
    """A checkout with an unfinished run."""
    root = check_out("private-name/old")
    monkeypatch.chdir(root)
    assert compared(World(builds_left=3), "ci/review.toml", out=RUN) == 3
    return root


def resumed(run, world=None):
    with faked(world or World()):
        return in_process("resume", run)


def assert_all_in(root, run):
    """Asserts that every path of a run, and of the commands that repeat its cases, is in this checkout."""
    folder = RunFolder.open(run)
    paths = paths_in(folder.run)
    assert all(Path(path).is_relative_to(root) for path in paths), paths
    for explained in analyse(folder.run, folder.samples).gating():
        for path in re.findall(r"/[^ :]+", " ".join(shlex.split(repeat_command(folder.run, explained.case)))):
            assert Path(path).is_relative_to(root)
            assert Path(path).exists()


def moved(old, new):
    old.rename(new)
    return RUN


def copied(old, new):
    shutil.copytree(old, new)
    return RUN


def downloaded(place):
    def download(old, new):
        shutil.copytree(old, new, ignore=shutil.ignore_patterns("out", "junit.xml"))
        shutil.copytree(old / RUN, new / place)
        return place

    return download


@pytest.mark.parametrize("move", [moved, copied, downloaded(RUN), downloaded("artifact"), downloaded("../artifact")])
def test_a_run_goes_on_and_is_exported_in_its_new_checkout(old, move, monkeypatch, tmp_path):
    new = tmp_path / "new place"
    run = move(old, new)
    monkeypatch.chdir(new)
    before = contents(old)
    assert versus.load_run(run).verdict == "inconclusive"
    assert resumed(run) == 0
    assert Path("junit.xml").is_file()
    assert in_process("ticket", run, "--include-model") == 0
    assert exported(run=run, out="deploy/up") == 0
    for name in ("build.sh", "review.toml", "manifest.json"):
        assert str(tmp_path) not in Path("deploy/up", name).read_text()
    assert compared(world := World(), "ci/review.toml", "--reuse", run, out="again") == 0
    assert not world.attempts["10.8", "a"]
    assert contents(old) == before

    shutil.rmtree(old, ignore_errors=True)
    new = new.rename(tmp_path / "newer")
    monkeypatch.chdir(new)
    assert plan_of("deploy/up/review.toml").cases
    assert all(Path(path).is_relative_to(new) for path in paths_in(RunFolder.open(run).run))


def test_the_working_folder_does_not_matter(old, monkeypatch, tmp_path):
    copied(old, tmp_path / "new")
    assert_all_in(tmp_path / "new", tmp_path / "new" / RUN)
    monkeypatch.chdir("/")
    assert_all_in(tmp_path / "new", tmp_path / "new" / RUN)


@pytest.mark.parametrize("key", [key for key in option_samples.SAMPLES if key != "run_in"])
def test_no_option_leaves_an_absolute_path_of_the_checkout_in_a_run(key, tmp_path):
    option_samples.write_files()
    options = option_samples.needed_by(key) | {key: option_samples.SAMPLES[key][-1]}
    with faked(World()), mock.patch("versus.jobs.prepare._with_a_run_to_reuse", lambda spec, _: spec):
        run = option_samples.planned_run(*option_samples.targets_for(key), **options)
    RunFolder.create("run", run)
    stored = json.loads(Path("run/run.json").read_text())
    assert stored.pop("place")["tree"] == str(tmp_path)
    assert str(tmp_path) not in json.dumps(stored)
    assert RunFolder.open("run").run.but(place=None) == run


def test_one_project_moves_out_of_a_working_folder_that_is_no_checkout(tmp_path):
    shutil.rmtree(check_out("project") / ".git")
    assert compared(World(), "project/ci/review.toml", out="project/run") == 0
    shutil.copytree("project", "deep/renamed")
    assert_all_in(tmp_path / "deep/renamed", "deep/renamed/run")


def test_a_run_folder_that_leaves_its_checkout_reads_from_it_and_does_not_write_there(old, tmp_path):
    Path(RUN).rename(tmp_path / "kept")
    before = contents(old)
    assert resumed(tmp_path / "kept") == 0
    assert contents(old) == before
    assert exported(run=tmp_path / "kept") == 0


def test_a_file_that_the_copy_lacks_is_taken_from_where_it_was(old, monkeypatch, tmp_path):
    shutil.copytree(old, tmp_path / "new", ignore=shutil.ignore_patterns("b.onnx"))
    monkeypatch.chdir(tmp_path / "new")
    assert resumed(RUN) == 0
    assert RunFolder.open(RUN).run.model("b").file.path == str(old / "models/b.onnx")


@pytest.mark.parametrize("name", ["models/a.onnx", "lib/all.so", "data/in.npz", "eval.py"])
def test_a_file_that_was_changed_in_the_copy_is_refused(old, name, monkeypatch, tmp_path, capsys):
    copied(old, tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    Path(name).write_bytes(Path(name).read_bytes() + b"\n")
    assert resumed(RUN) == 2
    assert str(tmp_path / "new" / name) in capsys.readouterr().err


def test_a_missing_file_is_named_with_the_places_where_it_was_sought(old, monkeypatch, tmp_path, capsys):
    moved(old, tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    Path("models/b.onnx").unlink()
    assert in_process("report", RUN) == 3
    assert resumed(RUN) == 2
    said = capsys.readouterr().err
    assert str(tmp_path / "new/models/b.onnx") in said
    assert str(old / "models/b.onnx") in said


def test_an_export_says_where_it_sought_a_missing_file(old, monkeypatch, tmp_path, capsys):
    assert resumed(RUN) == 0
    monkeypatch.chdir(old.rename(tmp_path / "new"))
    Path("lib/all.so").unlink()
    assert exported(run=RUN) == 2
    said = capsys.readouterr().err
    assert f"{tmp_path}/new/lib/all.so has changed or gone" in said
    assert f"it is not at {old}/lib/all.so either" in said


def test_another_projects_file_of_the_same_name_does_not_displace_the_measured_one(monkeypatch, tmp_path):
    for project in ("ours", "theirs"):
        Path(project).mkdir()
        scripted(Path(project, "a.onnx"), {project: {}})
    monkeypatch.chdir("ours")
    assert compared(World(), "8.6", "10.8", "-m", "a.onnx") == 0
    Path("run").rename("../theirs/run")
    monkeypatch.chdir("../theirs")
    assert exported() == 0
    assert manifest()["models"][0]["file"]["path"] == str(tmp_path / "ours/a.onnx")


def test_shards_from_checkouts_at_different_paths_join_into_a_run_of_a_third(monkeypatch, tmp_path):
    first = check_out("first")
    for name in ("second", "third"):
        shutil.copytree(first, name)
    for number, name in enumerate(("first", "second"), 1):
        monkeypatch.chdir(tmp_path / name)
        assert compared(World(), "ci/review.toml", "--shard", f"{number}/2") in (0, 3)
    monkeypatch.chdir(tmp_path / "third")
    assert in_process("report", "../first/run", "../second/run", "--out", "joined/whole") == 0
    assert_all_in(tmp_path / "third", "joined/whole")
    assert exported(run="joined/whole") == 0


def test_a_copy_by_report_holds_the_folded_model_and_writes_its_junit_file_in_its_own_folder(tmp_path):
    def fold(source, destination):
        destination.parent.mkdir(exist_ok=True)
        return scripted(destination, {"folded": {}})

    fails = World(lambda *side: Behaviour(ends=("build", "refused")) if side[:2] == ("10.8", "a") else Behaviour())
    scripted(Path("a.onnx"))
    with mock.patch.object(workshop, "write_folded", fold):
        assert compared(fails, "8.6", "10.8", "-m", "a.onnx", "--try-remedies", "--junit", "run/junit.xml") == 1
    assert in_process("report", "run", "--out", "copy") == 1
    shutil.rmtree("run")
    Path("copy").rename("renamed")
    assert in_process("report", "renamed") == 1
    (remedy,) = (remedy for remedy in report("renamed")["remedies"] if remedy["cures"])
    assert Path(re.search(r'"(/.*onnx)"', remedy["review"])[1]).is_file()
    assert RunFolder.open("renamed").run.spec.junit == str(tmp_path / "renamed/junit.xml")
    assert exported(run="renamed") == 0


@pytest.mark.parametrize("command", [["export", "run", "--out", "up"], ["ticket", "run", "--include-model"]])
def test_an_fp16_copy_is_made_again_in_the_cache_of_another_machine(command, monkeypatch, tmp_path):
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "cache"))
    overflowing("a.onnx", ["one", "two"], "none")
    assert compared(World(), "8.6", "11.1", "-m", "a.onnx", "--precision", "fp16", "--convert") == 0
    shutil.rmtree("cache")
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "other-cache"))
    assert in_process(*command) == 0
    assert not Path("cache").exists()


def test_a_generated_model_is_made_again_in_the_cache_of_another_machine(monkeypatch, tmp_path):
    monkeypatch.setitem(starter.GENERATORS, "resnet18", lambda: onnx.load(scripted(Path("small.onnx"))))
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "cache"))
    Path("list.toml").write_text('[[model]]\nstarter = "resnet18"\n')
    assert compared(World(), "8.6", "10.8", "-m", "list.toml") == 0
    shutil.rmtree("cache")
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "other-cache"))
    assert exported() == 0
    assert Path("up", manifest()["models"][0]["file"]["path"]).read_bytes() == Path("small.onnx").read_bytes()


def test_without_git_an_export_names_the_files_to_which_the_review_climbed(monkeypatch, tmp_path):
    shutil.rmtree(check_out("project") / ".git")
    monkeypatch.chdir("project/ci")
    assert compared(World(), "review.toml") == 0
    assert exported() == 0
    assert manifest()["models"][0]["original"]["path"].startswith("../../models/")


def test_a_ticket_hides_the_folders_that_the_run_has_left(monkeypatch, tmp_path):
    root = check_out("acme secret/old")
    monkeypatch.chdir(root)
    refused = Behaviour(ends=("build", "refused"), says=f"nothing to load in {root}/lib")
    world = World(lambda *side: refused if side[:2] == ("10.8", "a") else Behaviour())
    assert compared(world, "ci/review.toml") == 1
    monkeypatch.chdir(root.rename(tmp_path / "new"))
    assert in_process("report", "run", "--margin", "size=90%") == 1
    assert in_process("ticket", "run") == 0
    page = zipfile.ZipFile("run/ticket.zip").read("ticket.md").decode()
    assert "nothing to load in <folder>" in page
    assert "secret/" not in page
    assert "/lib" not in page


@pytest.mark.parametrize("move", [moved, copied, downloaded("artifact")])
def test_a_report_hashes_no_large_file(old, move, monkeypatch, tmp_path):
    monkeypatch.setattr(recognition, "_MOST_BYTES_TO_HASH", 0)
    run = move(old, tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    Path("ci/review.toml").unlink()
    with mock.patch.object(model_records, "sha256", side_effect=AssertionError):
        assert in_process("report", run) == 3
        assert RunFolder.open(run).run.model("a").file.path == str(tmp_path / "new/models/a.onnx")


class TestFormerFormats:
    """These folders hold paths under /review, which is not there."""

    def test_the_files_are_recognised_and_the_folder_is_left_as_it_is(self, tmp_path):
        shutil.copytree(FORMAT_3 / "files", ".", dirs_exist_ok=True)
        shutil.copytree(EVERY_FOLDER["converted-and-scored"], "artifacts/run")
        before = contents("artifacts")
        assert in_process("ticket", "artifacts/run", "--out", "ticket.zip") == 0
        run = RunFolder.open("artifacts/run").run
        assert run.models[0].file.path == str(tmp_path / "net.onnx")
        assert run.spec.terms.sampling.score.startswith(f"{tmp_path}/level.py:")
        assert exported(run="artifacts/run") == 0
        assert manifest()["models"][0]["original"]["path"] == "../net.onnx"
        assert contents("artifacts") == before

    def test_a_file_of_the_same_name_and_size_is_not_taken_for_it(self):
        shutil.copytree(EVERY_FOLDER["accepted"], "run")
        recorded = RunFolder.open("run").run.models[0].file.path
        content = (FORMAT_2 / "files" / os.path.basename(recorded)).read_bytes()
        Path(os.path.basename(recorded)).write_bytes(content[::-1])
        assert RunFolder.open("run").run.models[0].file.path == recorded

    def test_a_reduction_finds_its_part_in_its_own_folder(self, tmp_path):
        shutil.copytree(EVERY_FOLDER["reduction"], "renamed")
        file = RunFolder.open("renamed").run.models[0].file
        assert file.path == str(tmp_path / "renamed/reduced.onnx")
        assert onnx.load(file.path).graph.node

    def test_a_copys_own_files_win(self, old, tmp_path):
        run = RunFolder.open(RUN).run
        document = json.loads(run.but(place=None).model_dump_json(exclude={"place"}))
        Path(RUN, "run.json").write_text(json.dumps(document | {"format": 3}))
        assert_all_in(old, RUN)
        copied(old, tmp_path / "new")
        assert_all_in(tmp_path / "new", tmp_path / "new" / RUN)
