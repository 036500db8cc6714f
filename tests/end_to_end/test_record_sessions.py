"""`init --record` notes the sessions that ask for TensorRT. ONNX Runtime is real here, and falls back to the CPU."""

import os
import sys
from pathlib import Path

import onnx

from tests.support.command_line import in_process
from tests.support.recording import record, script, tables
from tests.support.scripted_models import scripted

SESSIONS = """\
    import os, pathlib
    import numpy, onnxruntime as ort
    TRT, CPU = "TensorrtExecutionProvider", "CPUExecutionProvider"
    shapes = {f"trt_profile_{end}_shapes": f"x:{n}x8" for end, n in [("min", 1), ("opt", 2), ("max", 4)]}
    ort.InferenceSession("cpu.onnx", providers=[CPU])
    ort.InferenceSession(pathlib.Path("a.onnx"), providers=[(TRT, {"trt_fp16_enable": True, **shapes}), CPU])
    ort.InferenceSession(open("b.onnx", "rb").read(), None, [TRT, CPU], [{"trt_max_workspace_size": 1 << 31}, {}])
    session = ort.InferenceSession("c.onnx")
    session.set_providers([TRT, CPU])
    os.remove("c.onnx")
    print(session.run(None, {"x": numpy.ones((1, 8), "f")})[0].sum())
"""


def test_each_session_that_asks_for_tensorrt_gives_a_table():
    for name in ("cpu", "a", "b", "c"):
        scripted(Path(f"{name}.onnx"), {name: {}})
    environment = os.environ | {"ORT_TENSORRT_BUILDER_OPTIMIZATION_LEVEL": "4"}
    done = record(sys.executable, script("serve.py", SESSIONS), env=environment)
    assert done.stdout == "8.0\n" and "is not in available provider names" in done.stderr
    a, b, c = tables()
    assert a == {"name": "a", "path": "a.onnx", "dims": {"batch": "1:2:4"}, "precision": "fp16", "workspace": "native"}
    assert (b["path"], b["workspace"], "opt_level" in b) == ("b.onnx", "2147483648B", False)
    assert (c["opt_level"], c["path"].startswith("review.recorded/c-")) == (4, True)
    assert c["not_carried"] == ["its profile, which the provider takes from the inputs of each run"]
    text = Path("review.toml").read_text()
    assert "From serve.py, line 9" in text and "only the subgraphs" in text and "did not get the TensorRT" in text
    assert in_process("compare", "8.6", "10.8", "review.toml", "--dry-run") == 0


def test_a_session_whose_input_has_no_known_rank_is_said_to_lack_its_profile():
    proto = onnx.load(scripted(Path("a.onnx")))
    proto.graph.input[0].type.tensor_type.ClearField("shape")
    onnx.save(proto, "a.onnx")
    code = "import onnxruntime; onnxruntime.InferenceSession('a.onnx', providers=['TensorrtExecutionProvider'])"
    record(sys.executable, "-c", code)
    assert tables()[0]["not_carried"] == ["its profile, which the provider takes from the inputs of each run"]
