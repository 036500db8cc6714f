import shutil
import subprocess
import sys
from pathlib import Path

import onnx

from tests.inputs import make_models
from tests.support.command_line import compare


def test_all_problems_are_listed_at_once_before_anything_is_installed(inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "cache"))
    shutil.copytree(inputs / "external", "short")
    Path("short/model.onnx_data").write_bytes(b"0" * 200)
    Path("weights.pt").write_bytes(b"PK\x03\x04")
    Path("built.engine").write_bytes(b"ftrt")
    Path("climbs.onnx").write_bytes(make_models.split_weights("../secret")[0])
    broken = [
        inputs / name
        for name in (
            "lfs_pointer.onnx",
            "empty.onnx",
            "truncated.onnx",
            "html.onnx",
            "external_missing",
            "external_lfs",
            "dynamic_hw.onnx",
        )
    ]
    broken += ["short", "weights.pt", "built.engine", "climbs.onnx", "nowhere.onnx"]
    said = compare("rtx-1.6", "8.5", *(f"--model={path}" for path in broken), expect=2)
    assert "12 problems" in said
    for text in (
        "LFS pointer, not the model",
        "is empty",
        "truncated",
        "HTML page",
        "which is missing",
        "model.onnx, is a Git LFS",
        "is short",
        "PyTorch",
        "built engine",
        "outside its own folder",
        "--dim height=128 --dim width=128",
    ):
        assert text in said
    assert not Path("run").exists()
    assert not Path("cache/environments").exists()


def test_an_opset_newer_than_documented_is_a_warning(inputs):
    assert "has opset 17, and 8.0 documents opsets up to 13" in compare(
        "8.0", "8.5", "-m", inputs / "plain.onnx", "--dry-run"
    )


def test_external_data_over_2_gb_is_never_in_memory(tmp_path):
    proto = onnx.load_from_string(make_models.split_weights("weights")[0])
    proto.graph.initializer[1].external_data[1].value = str(2100 << 20)
    Path("big.onnx").write_bytes(proto.SerializeToString())
    with open("weights", "wb") as file:
        file.truncate(2101 << 20)
    script = (
        "from versus.models.inspection import *; inspect(Path('big.onnx')); print(open('/proc/self/status').read())"
    )
    status = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert int(status.split("VmHWM:")[1].split()[0]) < 300 << 10
