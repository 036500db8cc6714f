"""`versus init` reads DeepStream's configuration files as nvinfer does. No DeepStream runs here."""

from pathlib import Path

import onnx
import pytest
from onnx.helper import make_node as node

from tests.inputs.make_models import model, value
from tests.support.command_line import in_process
from tests.support.recording import script, tables

PLAIN = "[property]\nonnx-file=../net.onnx\nbatch-size=4\nnetwork-mode=2\nmodel-engine-file=net.engine\n"
YAML = PLAIN.replace("[property]", "property:").replace("=", ": ").replace("\n", "\n  ").rstrip(" ")
TABLE = {"name": "net", "path": "net.onnx", "save_engine": "configs/net.engine", "dims": {"batch": "1:4:4"}}
TABLE |= {"precision": "fp16", "workspace": "450MiB"}


def save(shape=("batch", 3, 8, 8)):
    nodes = [node("Relu", ["x"], ["y:0"], "a:relu"), node("Neg", ["x"], ["z"])]
    onnx.save(model(nodes, [value("x", shape)], [value("y:0", shape), value("z", shape)]), "net.onnx")


@pytest.fixture(autouse=True)
def net(private_machine):
    save()


def table_of(lines):
    script("nvinfer.txt", "[property]\nonnx-file=net.onnx\n" + lines.replace(" ", "\n"))
    assert in_process("init", "nvinfer.txt") == 0
    (table,) = tables()
    return table


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", PLAIN.encode()),
        ("a.txt", PLAIN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.txt", PLAIN.encode("utf-16")),
        ("a.txt", PLAIN.replace("=", " = ").replace("\nb", "  \n\n\t b").encode()),
        ("a.txt", PLAIN.replace("=2", "=2 # 0=FP32\n#network-mode=1").encode()),
        ("a.txt", f"# 100% é\n[property]\nbatch-size=1\n[class-attrs-all]\ntopk=3\n{PLAIN}".encode("cp1252")),
        ("a.txt", f"[DEFAULT]\nenable-dla=1\n{PLAIN}[class-attrs-0]\nbatch-size=9".encode()),
        ("a.txt", PLAIN.replace("=2", "=2 // FP16").replace("=4", "=04 ; was 8").encode()),
        ("a.yml", f"---\n{YAML}---\n".replace(": ", ":\t").replace("4", "0x4\t# c").encode()),
        ("a.yml", f"{YAML}property:\n  batch-size: 9\n".encode()),
        ("no-suffix", PLAIN.encode()),
        ("a.yml", PLAIN.replace("[property]", "property:").replace("=", ": ").replace("\n", "  # c\n  ").encode()),
    ],
)
def test_a_file_is_read_however_it_was_saved(name, data):
    script(f"configs/{name}", "").write_bytes(data)
    assert in_process("init", f"configs/{name}") == 0
    assert tables() == [TABLE]


@pytest.mark.parametrize(("name", "text", "batch"), [("a.txt", PLAIN, 16), ("a.yml", YAML, 14)])
def test_a_leading_zero_is_octal_only_in_yaml(name, text, batch):
    assert in_process("init", str(script(f"configs/{name}", text.replace("4", "016")))) == 0
    assert tables()[0]["dims"] == {"batch": f"1:{batch}:{batch}"}


def test_paths_start_at_the_file_that_a_link_leads_to():
    Path("link.txt").symlink_to(script("configs/a.txt", PLAIN))
    assert in_process("init", "link.txt") == 0
    assert tables() == [TABLE]


@pytest.mark.parametrize(
    ("lines", "keys"),
    [
        ("gpu-id=1 output-blob-names=z enable-dla=0 use-dla-core=1 int8-calib-file=c", {}),
        ("network-mode=1 int8-calib-file=c", {"precision": "int8", "calibration": "c"}),
        ("network-mode=3 int8-calib-file=c", {"precision": "fp16+int8", "calibration": "c"}),
        ("network-mode=1", {"precision": "fp16"}),
        ("network-mode=2 strongly-typed=1", {"strongly_typed": True}),
        ("workspace-size=2000", {"workspace": "2000MiB"}),
        ("output-io-formats=z:fp32:chw;y:0:fp16:chw2;", {"output_format": "fp16:chw2,fp32:chw"}),
        (
            "network-mode=2 layer-device-precision=a:relu:fp32:gpu",
            {"precision": "fp16", "layer_precision": {"a:relu": "fp32"}, "precision_constraints": "prefer"},
        ),
    ],
)
def test_keys_become_what_nvinfer_builds(lines, keys):
    Path("c").write_text("TRT-8601-EntropyCalibration2\nx: 3c010a14\n")
    assert table_of(lines) == {"name": "net", "path": "net.onnx", "dims": {"batch": 1}, "workspace": "450MiB"} | keys
    assert in_process("compare", "10.0", "10.8", "review.toml", "--dry-run") == 0


@pytest.mark.parametrize(
    "lines",
    [
        "enable-dla=1 use-dla-core=1",
        "force-implicit-batch-dim=true",
        "output-io-formats=z:fp16:chw",
        "layer-device-precision=a:relu:fp16:dla",
        "infer-dims=3;9;9",
        "custom-lib-path=missing.so",
        "dynamic-properties=x Network-Mode=2",
    ],
)
def test_what_a_review_cannot_build_is_not_carried(lines):
    assert table_of(lines)["not_carried"] == lines.split()


@pytest.mark.parametrize(
    ("shape", "lines"),
    [
        (["n", 3, "h", "w"], "infer-dims=3;16;32; input-dims=3;1;1;0"),
        (["n", 3, "h", "w"], "input-dims=3;16;32;0"),
        (["n", "h", "w", 3], "infer-dims=3;16;32 network-input-order=1"),
    ],
)
def test_sizes_are_given_as_channels_height_and_width(shape, lines):
    save(shape)
    assert table_of(f"batch-size=8 {lines}")["dims"] == {"n": "1:8:8", "h": 16, "w": 32}


@pytest.mark.parametrize(("fixed", "batch", "is_carried"), [(1, 1, True), (1, 4, False), (4, 4, False)])
def test_a_fixed_batch_that_nvinfer_would_open_is_not_carried(fixed, batch, is_carried):
    save([fixed, 3, 8, 8])
    table = table_of(f"batch-size={batch}")
    assert ("not_carried" not in table) == is_carried and "dims" not in table


@pytest.mark.parametrize(
    ("symbol", "lines", "plugins", "not_carried"),
    [
        ("NvDsInferParseBoxes", "parse-bbox-func-name=NvDsInferParseBoxes", None, None),
        ("getPluginRegistry", "", ["lib.so"], None),
        ("Make", "engine-create-func-name=Make", None, ["engine-create-func-name=Make"]),
        ("NvDsInferCudaEngineGet", "", None, ["the build in lib.so"]),
    ],
)
def test_a_custom_library_counts_for_what_it_does(symbol, lines, plugins, not_carried):
    Path("lib.so").write_text(f"\x7fELF\0{symbol}\0")
    table = table_of(f"custom-lib-path=lib.so {lines}")
    assert (table.get("plugins"), table.get("not_carried")) == (plugins, not_carried)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (PLAIN + "tlt-encoded-model=a.etlt\ntlt-model-key=secret", "an encrypted TAO model"),
        (PLAIN + "uff-file=a.uff", "a UFF model"),
        ("[property]\nmodel-file=a.caffemodel\nproto-file=a.prototxt", "a Caffe model"),
        ("[property]\nmodel-file=a.weights\nengine-create-func-name=Make", "a library in C++ makes its network"),
        ("[property]\nmodel-engine-file=a.engine", "only loads an engine"),
        (PLAIN + "batch-size=four", "batch-size is 'four'"),
        (PLAIN + "network-mode=7", "a number from 0 to 3"),
        (PLAIN + "infer-dims=3,8,8", "3 numbers between semicolons"),
        (PLAIN + "no equals sign", "line 6"),
        (PLAIN + "model-engine-file=net.engine # cached", "DeepStream takes all that for its name"),
        (PLAIN + 'int8-calib-file="net.cache"', "DeepStream takes all that for its name"),
        (PLAIN + "onnx-file=models\\net.onnx", "with / between folders"),
        (PLAIN.replace("property", "Property"), "has no [property] group"),
    ],
)
def test_a_file_that_gives_no_model_says_why(text, says, capsys):
    assert in_process("init", str(script("configs/a.txt", text))) == 2
    said = " ".join(capsys.readouterr().err.split())
    assert says in said and "secret" not in said


APPLICATION = """\
    [streammux]
    batch-size=30
    [primary-gie]
    enable=1
    batch-size=2
    model-engine-file=app.engine
    config-file=configs/a.txt
    [secondary-gie0]
    enable=0
    config-file=configs/off.txt
    [secondary-gie1]
    enable=1
    plugin-type=1
    config-file=triton.txt
    [secondary-gie2]
    enable=1
    config-file=gone.txt
    [tracker]
    ll-config-file=tracker.yml
"""


@pytest.mark.parametrize("source", ["app.txt", "."])
def test_an_applications_values_win_over_its_nvinfer_files(source):
    script("configs/a.txt", PLAIN)
    script("app.txt", APPLICATION)
    script("tracker.yml", "ReID:\n  onnxFile: reid.onnx\n")
    script("preprocess.txt", "[property]\nenable=1\ncustom-lib-path=lib.so\n")
    assert in_process("init", source) == 0
    assert tables() == [TABLE | {"save_engine": "app.engine", "dims": {"batch": "1:2:2"}}]
    text = Path("review.toml").read_text()
    for says in ("gie0]: it is not enabled", "gie1]: Triton serves", "gone.txt: No such file", "[tracker]: it may"):
        assert says in text
    assert "preprocess" not in text


def test_a_folder_gives_each_nvinfer_file_and_names_one_that_is_broken():
    script("configs/a.txt", PLAIN)
    script("configs/b.yml", "property:\n  onnx-file: [\n")
    script("configs/write.sh", f"cat > c.txt <<END\n{PLAIN}END\n")
    assert in_process("init", "configs") == 0
    assert tables() == [TABLE]
    text = Path("review.toml").read_text()
    assert "NOT CARRIED OVER: b.yml: " in text and "write.sh" in text
