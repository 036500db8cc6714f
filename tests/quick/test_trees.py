"""Which files lie in one tree with a folder, and the relative paths that lead to them."""

import os
import tempfile
from pathlib import Path

import pytest

from versus.base.tree import tree_around


@pytest.fixture
def top(tmp_path, monkeypatch):
    for name in ("repo/models", "repo/tools/deep", "data"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("repo/models/a.onnx", "data/b.onnx"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path / "repo/tools")
    return tmp_path


def path_from(folder, file, projects=()):
    """The path that is written in `folder` for a file. It is checked to lead to that file."""
    tree = tree_around(folder, projects, [file])
    path = tree.path_from(folder, str(file)) if tree else str(file)
    folder.mkdir(parents=True, exist_ok=True)
    assert os.path.samefile(folder / path, file)
    return path


def test_a_git_checkout_is_one_tree_with_its_submodules(top):
    (top / "repo/.git").mkdir()
    (top / "repo/tools/.git").write_text("gitdir: ../.git/modules/tools")
    assert path_from(top / "repo/tools/new/up", top / "repo/models/a.onnx") == "../../../models/a.onnx"
    assert os.path.isabs(path_from(top / "repo/up", top / "repo/../data/b.onnx"))
    assert os.path.isabs(path_from(top / "data/up", top / "repo/models/a.onnx"))


def test_without_git_the_tree_is_the_widest_folder_from_which_files_were_named(top, monkeypatch):
    model, out = top / "repo/models/a.onnx", top / "repo/tools/up"
    assert path_from(out, model) == str(model)
    assert path_from(out, model, [top / "repo"]) == "../../models/a.onnx"
    assert path_from(out, top / "repo/tools/../models/a.onnx") == "../../models/a.onnx"
    monkeypatch.chdir(top / "repo")
    assert path_from(out, model) == "../../models/a.onnx"
    assert path_from(out, top / "data/b.onnx") == str(top / "data/b.onnx")


def test_the_home_folder_and_those_above_it_are_no_trees(top, monkeypatch):
    monkeypatch.setenv("HOME", str(top / "repo"))
    (top / "repo/.git").mkdir()
    for working_folder in (top / "repo", top, tempfile.gettempdir(), "/"):
        monkeypatch.chdir(working_folder)
        assert tree_around(top / "repo/up", [Path(working_folder)]) is None


def test_links_inside_the_tree_are_kept_and_those_that_lead_to_it_are_followed(top):
    (top / "repo/.git").mkdir()
    (top / "repo/linked").symlink_to(top / "data")
    (top / "repo/b.onnx").symlink_to(top / "data/b.onnx")
    (top / "repo/short").symlink_to(top / "repo/tools/deep")
    (top / "alias").symlink_to(top / "repo")
    (top / "data/a.onnx").symlink_to(top / "repo/models/a.onnx")
    out, model = top / "repo/up", top / "repo/models/a.onnx"
    assert path_from(out, top / "repo/linked/b.onnx") == "../linked/b.onnx"
    assert path_from(out, top / "repo/b.onnx") == "../b.onnx"
    assert path_from(top / "alias/up", top / "alias/models/a.onnx") == "../models/a.onnx"
    assert path_from(out, top / "repo/short/../../models/a.onnx") == "../models/a.onnx"
    assert path_from(top / "repo/short/up", model) == "../../../models/a.onnx"
    assert path_from(top / "repo/linked/up", model) == str(model)
    assert path_from(out, top / "data/a.onnx") == str(top / "data/a.onnx")
