"""`versus init` reads or names every build of a script or a folder, whatever makes it."""

from pathlib import Path

import pytest

from tests.inputs.make_faults import write_texts
from tests.support.command_line import in_process
from tests.support.fake_runtime import files
from versus.config.read.review_document import tomllib

NET = {"name": "net", "path": "net.onnx", "workspace": "native", "avg_timing": 8}


def review_of(*arguments):
    assert in_process("init", *arguments) == 0
    text = Path("review.toml").read_text()
    return tomllib.loads(text)["model"], text


def write(texts):
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("source", "table"),
    [
        (
            "project",
            NET
            | {"path": "project/net.onnx", "tf32": False, "dims": {"batch": "1:4:8"}}
            | {"save_engine": "project/repository/net/1/model.plan"},
        ),
        ("appended.mk", NET | {"tf32": False}),
        ("exported.mk", NET | {"tf32": False}),
        ("continued.sh", NET | {"tf32": False}),
    ],
)
def test_a_script_that_is_easy_to_misread_gives_its_one_build(source, table):
    write_texts(Path.cwd())
    assert review_of(source)[0] == [table]


def test_a_makefiles_build_names_the_target_that_makes_it():
    files("a")
    write({"Makefile": "all:\nhalf:\n\ttrtexec --onnx=a.onnx --fp16\n"})
    assert "# From Makefile, line 3, for the target half" in review_of("Makefile")[1]


def test_builds_by_polygraphy_and_the_api_are_named(capsys):
    write_texts(Path.cwd())
    assert in_process("init", "by_api.py") == 2
    assert "by_api.py, lines 4, 8, 13: it builds without trtexec" in capsys.readouterr().err
    tables, text = review_of("mixed.sh")
    assert tables == [NET] and "NOT CARRIED OVER: mixed.sh, line 2: it builds without trtexec" in text


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("build.sh", "probe && trtexec --onnx=a.onnx\nprobe && trtexec --onnx=b.onnx", "bash build.sh"),
        ("build.sh", "trtexec --onnx=a.onnx $FLAGS", "bash build.sh"),
        ("build.sh", "make all", "bash build.sh"),
        ("my build", "#!/bin/sh\npolygraphy convert a.onnx", "sh 'my build'"),
        ("build.sh", "#!/usr/bin/sh\npolygraphy convert a.onnx", "sh build.sh"),
        ("tools/x.py", "trt.Builder(logger)", "python3 tools/x.py"),
        ("x.py", "class A:\n  command = 'trtexec'", "python3 x.py"),
        ("Makefile", "VPATH = m\nall:\n\ttrtexec --onnx=a.onnx", "make -B"),
        ("sub/e.mk", "%.plan: %.onnx\n\ttrtexec --onnx=$<", "make -B -C sub -f e.mk"),
        ("Dockerfile", "FROM x\nRUN polygraphy convert a.onnx", "YOUR_COMMAND"),
        ("README.md", "Run ./nvinfer a.onnx", "YOUR_COMMAND`"),
    ],
)
def test_a_file_that_is_not_understood_gets_the_command_that_records_it_once(name, text, command, capsys):
    files("a")
    write({name: text})
    in_process("init", name)
    said = " ".join("".join(capsys.readouterr()).split())
    assert said.count("--record") == 1 and f"versus init --record -- {command} " in f"{said} "


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "trt.TrtGraphConverterV2(path)"),
        ("a.py", "import torch_tensorrt"),
        ("a.cc", "createInferBuilder(log);"),
    ],
)
def test_a_build_that_cannot_be_recorded_is_not_sent_to_the_recorder(name, text, capsys):
    write({name: text})
    assert in_process("init", name) == 2
    said = " ".join(capsys.readouterr().err.split())
    assert "it builds in C++ or with no ONNX file" in said and "--record" not in said


def test_the_command_that_records_starts_where_the_models_are_found():
    files("sub/a")
    write({"sub/build.sh": "trtexec --onnx=a.onnx $FLAGS"})
    assert "cd sub && versus init --record -- bash build.sh\n" in review_of("sub/build.sh")[1]


@pytest.mark.parametrize(("start", "is_in_doubt"), [("", True), ('cd "$(dirname "$0")"\n', False)])
def test_a_model_that_both_folders_hold_is_not_chosen_in_silence(start, is_in_doubt):
    files("a", "sub/a")
    write({"sub/build.sh": f"{start}trtexec --onnx=a.onnx"})
    (table,), text = review_of("sub/build.sh")
    assert table["path"] == "sub/a.onnx"
    assert (f"it builds {Path.cwd()}/a.onnx" in text) == ("--record" in text) == is_in_doubt


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.py", "engine = torch_tensorrt.compile(model)"),
        ("b.py", 'torch.compile(model, backend="tensorrt")'),
        ("b.py", 'model.export(format="engine")'),
        ("b.py", 'InferenceSession(path, providers=["TensorrtExecutionProvider"])'),
        ("b.py", "from polygraphy.backend.trt import EngineFromNetwork as E"),
        ("b.py", 'subprocess.run(["polygraphy", "run", "b.onnx", "--trt"])'),
        ("b.sh", "trtllm-build --checkpoint_dir b"),
        ("b.sh", "$POLYGRAPHY convert b.onnx -o b.plan"),
        ("b.cpp", "auto builder = nvinfer1::createInferBuilder(logger);"),
        (".github/workflows/b.yml", "run: trtexec --onnx=a.onnx --fp16"),
        ("b.ipynb", '"!trtexec --onnx=a.onnx --fp16"'),
    ],
)
def test_a_folders_other_builds_are_named_with_their_lines(name, text):
    files("project/a")
    write({f"project/{name}": f"\n{text}\n"})
    assert f"NOT CARRIED OVER: {name}, line 2: " in review_of("project")[1]


def test_a_folder_gives_the_builds_of_its_scripts_and_of_no_library_or_package():
    files("project/a")
    write(
        {
            "project/build.sh": "P=--fp16\nsource lib/common.sh\n",
            "project/lib/common.sh": "trtexec --onnx=a.onnx ${P:---int8}\n",
            "project/README.md": "    trtexec --onnx=a.onnx --best\n",
            "project/venv/lib/site-packages/x.sh": "trtexec --onnx=a.onnx --noTF32\n",
        }
    )
    (table,), text = review_of("project")
    assert table["precision"] == "fp16" and "NOT CARRIED OVER: README.md: it mentions a build" in text


def test_a_folder_may_hold_only_scripts():
    files("a")
    write({"scripts/build.sh": "trtexec --onnx=../a.onnx --fp16"})
    assert review_of("scripts")[0][0]["precision"] == "fp16"


def test_a_model_whose_build_is_not_understood_says_so_in_every_report():
    files("project/a", "project/b")
    write({"project/build.sh": "alias x=y\ntrtexec --onnx=a.onnx --fp16\n"})
    (a, b), text = review_of("project")
    assert "build.sh, line 2: not understood, since line 1 has `alias x=y`" in text
    assert a["not_carried"] == ["the settings of the build in build.sh, line 2"] and "precision" not in a
    assert "not_carried" not in b


@pytest.mark.parametrize("command", ["./more.sh", "bash more.sh", "python more.py", "make engines", "sh absent.sh"])
def test_a_script_that_runs_another_names_it(command):
    files("a")
    write({"more.sh": "trtexec --onnx=b.onnx", "more.py": "trt.Builder(logger)", "export.py": "print()"})
    write({"build.sh": f"python export.py\ntrtexec --onnx=a.onnx\n{command}\n"})
    assert "NOT CARRIED OVER: build.sh, line 3: it runs another script" in review_of("build.sh")[1]


@pytest.mark.parametrize(
    ("start", "keys"),
    [
        ("NVIDIA_TF32_OVERRIDE=0\n", {}),
        ("export NVIDIA_TF32_OVERRIDE=0\nsudo ", {}),
        ("export NVIDIA_TF32_OVERRIDE=0\ndocker run -v $PWD:/w -w /w image ", {}),
        ("docker run -e NVIDIA_TF32_OVERRIDE=0 -v $PWD:/w -w /w $IMAGE ", {"tf32": False}),
        ("probe && export NVIDIA_TF32_OVERRIDE=0\n", {"not_carried": ["NVIDIA_TF32_OVERRIDE=$NVIDIA_TF32_OVERRIDE"]}),
        ("CUDA_VISIBLE_DEVICES=1 LD_LIBRARY_PATH=lib __LUNOWUD=-x ", {"not_carried": ["__LUNOWUD=-x"]}),
    ],
)
def test_only_the_variables_that_reach_trtexec_count(start, keys):
    files("net")
    write({"build.sh": f"{start}trtexec --onnx=net.onnx"})
    assert review_of("build.sh")[0] == [NET | keys]


@pytest.mark.parametrize("text", ["source build.sh\n" * 9, "N=$((" + "-" * 20_000 + "1))\n"])
def test_a_script_that_cannot_be_followed_to_its_end_is_no_fault_of_ours(text):
    files("a")
    write({"build.sh": f"trtexec --onnx=a.onnx\n{text}"})
    assert [table["path"] for table in review_of("build.sh")[0]] == ["a.onnx"]
