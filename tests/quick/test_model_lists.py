import shutil
from pathlib import Path

import pytest

from tests.support.command_line import FIXTURES
from tests.support.made_up_runs import load
from versus.base.errors import InputError
from versus.config.read.lists import read_text
from versus.config.read.models import ModelSelection


@pytest.fixture
def models(inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("m/a.onnx", "m/café b.ONNX"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(inputs / "plain.onnx", name)


CLEAN = "m/a.onnx\nm/café b.ONNX\n"
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no bom": CLEAN.encode("utf-16-le"),
    "ansi": CLEAN.encode("cp1252"),
    "utf-16 big-endian with no bom": CLEAN.encode("utf-16-be"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "joined by cat": b"".join(line.encode("utf-8-sig") for line in CLEAN.splitlines(True)),
    "joined by dos": CLEAN.encode("cp1252") + b"\x1a",
    "comments": '# ours\n\n  m/a.onnx  # first \n\n"m/café b.ONNX"  \t\n'.encode(),
    "home and backslashes": "~/m/a.onnx\nm\\café b.ONNX".encode(),
    "folder": b"m\n",
    "glob": b"m/*\n",
    "glob from windows": b".\\m\\*\r\n",
    "quotes and commas": '"m/a.onnx",\n"m/café b.ONNX", # last\n'.encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_list_gives_the_same_models_however_it_was_saved(models, how):
    Path("clean.txt").write_text(CLEAN)
    Path("saved.txt").write_bytes(SAVED[how])
    assert load("saved.txt") == load("clean.txt")
    assert [model.name for model in load("saved.txt")] == ["a", "café b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["a.onnx\n", "größe “2”.onnx\n", "\x1b[32mcafé\x1b[0m\n", "\x1b[1mPASSED\x1b[0m\n"])
@pytest.mark.parametrize("end", ["", "\x1a"])
def test_a_short_text_is_read_whole_with_colours_and_the_end_mark_of_dos(encoding, text, end):
    Path("saved.txt").write_bytes((text + end).encode(encoding))
    assert read_text(Path("saved.txt")) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_coloured_log_is_read_in_utf_16_without_its_mark(encoding):
    text = "\x1b[32m&&&& RUNNING TensorRT.trtexec # trtexec --onnx=café.onnx\x1b[0m\n"
    Path("saved.log").write_bytes(text.encode(encoding))
    assert read_text(Path("saved.log")) == text


def test_a_binary_file_is_not_read_as_text():
    Path("weights").write_bytes(bytes(range(256)) * 4)
    with pytest.raises(InputError, match="neither an ONNX model nor text"):
        read_text(Path("weights"))


@pytest.mark.parametrize("rest", ['"m/café b.ONNX"', "/a.onnx", "--fp16"])
def test_nothing_after_a_closing_quote_is_passed_over(models, rest):
    Path("list.txt").write_text(f'm/a.onnx\n"m" {rest}\n')
    with pytest.raises(InputError, match=r"list\.txt, line 2: .* follows the closing quote"):
        load("list.txt")


def test_a_toml_list_from_windows(models):
    Path("list.toml").write_bytes("[[model]]\r\npath = 'm\\a.onnx'\r\n".encode("utf-16"))
    assert load("list.toml") == load("m/a.onnx")


def test_the_model_list_of_format_1_still_opens(inputs, tmp_path):
    shutil.copy(FIXTURES / "format-1/list-format-1.toml", tmp_path)
    for name in ("plain", "fp16", "dynamic_hw", "shape_tensor", "shared_dim"):
        shutil.copy(inputs / f"{name}.onnx", tmp_path)
    Path("more.txt").write_text("plain.onnx\n")
    Path("libold.so").write_text("code")
    found = {model.name: model for model in load("list-format-1.toml", fetch=False)}
    assert list(found) == [
        "plain",
        "detector",
        "shape_tensor",
        "shared_dim",
        "converted",
        "net",
        "name/model",
        "resnet18",
    ]
    assert found["detector"].sizes_at(None)["x"].shapes == ([1, 3, 8, 8], [1, 3, 16, 16], [1, 3, 32, 32])
    assert found["shape_tensor"].sizes_at(None)["target"].values == ([2, 12],) * 3
    assert found["shared_dim"].sizes_at(None)["b"].shapes == ([2, 1], [2, 8], [2, 64])
    assert found["converted"].target_files["11"].precisions == ["fp16"]
    assert [plugin.target for plugin in found["converted"].plugins] == ["8"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[[model]]\npath = "m/a.onnx"\nshape = "x:1"',
            r"list.toml, model 1 \(m/a.onnx\): unknown key 'shape'; did you mean shapes\?",
        ),
        ('[[models]]\npath = "m/a.onnx"', r"did you mean model\?"),
        ('[model]\npath = "m/a.onnx"', r"\[\[model\]\]"),
        ('[[model]]\nurl = "https://example.invalid/a.onnx"', "sha256"),
        ("[[model]]\npath = 3", "path cannot be 3"),
        ('include = ["list.toml"]', "includes itself"),
        ("format = 2", "upgrade versus"),
        ('format = "1"', "write format = 1"),
        ("path = m/a.onnx", "not valid TOML"),
        ("", "lists no model"),
    ],
)
def test_a_wrong_list_gets_a_message(models, text, message):
    Path("list.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load("list.toml")


def test_lists_that_double_at_each_level_are_read_once(models):
    for level in range(40):
        Path(f"{level}.txt").write_text(f"{level + 1}.txt\n" * 2)
    Path("40.txt").write_text("m/a.onnx")
    assert len(load("0.txt")) == 1


def test_two_models_called_model_onnx_get_distinct_names(inputs):
    names = [model.name for model in load(inputs / "external", inputs / "external_subfolder/model.onnx")]
    assert names == ["external/model", "external_subfolder/model"]


def test_a_misspelt_name_gets_the_nearest(models):
    with pytest.raises(InputError, match=r"did you mean zoo-build-time\?"):
        load("zoo-buildtime")


def test_the_shipped_lists():
    problems = []
    zoo = ModelSelection(["zoo"], None, problems).models
    assert [found.name for found in zoo[:4]] == ["caffenet-12", "vgg19-bn-7", "zfnet512-12", "ResNet101-DUC-12"]
    assert len({found.entry.sha256 for found in zoo}) == 7
    assert not problems
