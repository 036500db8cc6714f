"""What a default ticket keeps of paths, addresses, secrets and the user's inputs, and a part of its model."""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator

from tests.inputs.make_models import constant, model, value
from tests.quick.test_ticket_secrets import SECRET, plant, unpacked
from tests.support.command_line import in_process, report
from tests.support.fake_gpus import Machine, on_machine, uuid_of
from tests.support.fake_runtime import Behaviour, FakeConnection, World, by_side, files
from tests.support.reviews import compared
from tests.support.scripted_models import overflowing
from versus.models import graph
from versus.models.cutting import Cutter
from versus.models.request import Download
from versus.store.folder import RunFolder

SHORTENED = {
    "cannot open /workspace/acme/x.onnx.": "cannot open <folder>/x.onnx.",
    "(/nfs/acme/x.so:12) and /lustre/acme/out/": "(<folder>/x.so:12) and <folder>/out",
    "PATH=/a/acme/bin:/b/acme/lib": "PATH=<folder>/bin:<folder>/lib",
    "'/nfs/Acme Corp/a b c d e f/my x.onnx' is gone": "'<folder>/my x.onnx' is gone",
    'read "Acme Corp/x.onnx"': 'read "<folder>/x.onnx"',
    "/Acme Corp/new models/x.onnx has no Q/DQ": "<folder>/x.onnx has no Q/DQ",
    "/data/client=acme/x.onnx": "<folder>/x.onnx",
    r"C:\Program Files (x86)\Acme\x.dll failed": "<folder>/x.dll failed",
    r"\\server\acme\x.onnx, D:/acme/y.onnx, C:\\acme\\z": "<folder>/x.onnx, <folder>/y.onnx, <folder>/z",
    r"/home/jo and C:\Users\jo": "~ and ~",
    "clients/acme/x.onnx, ../acme/out, ~/acme/x": "<folder>/x.onnx, <folder>/out, <folder>/x",
    '"cannot read /nfs/acme, inc/x.onnx"': '"cannot read <folder>/x.onnx"',
    "/encoder/acme/Add, /encoder/layer.0/x.onnx": "<folder>/Add, <folder>/x.onnx",
    "file:///nfs/acme/x.onnx": "<folder>/x.onnx",
    "https://me:p@w@example.invalid/a/m.onnx?sig=1&b=2#c d": "https://example.invalid/a/m.onnx d",
    "s3://id:a/b@bucket/m.onnx#key https://example.invalid?key": "s3://bucket/m.onnx https://example.invalid",
    "with url: /m.onnx?sig=abc": "with url: /m.onnx",
    "Authorization: Bearer abc, my_token=abc": "Authorization: Bearer <secret> my_token=<secret>",
}
KEPT = [
    "/encoder/layer.0/Add uses FP16/INT8 and /data/Relu",
    "{ForeignNode[/encoder/layer.0/Add.../data/Relu]} PWN(/encoder/layer.0/Add, /data/Relu)",
    '"/encoder/layer.0/Add + /data/Relu" /encoder/layer.0/Add+/data/Relu /encoder/layer.0/Add_output_0_clone_1',
    "[12/29/2026-10:00:00] min/opt/max 3 MB/s, net/fc.weight, TensorRT 10.8.0",
]


def failing(says, *arguments, stage="build"):
    """Makes a run in which the candidate fails, saying this."""
    fails = Behaviour(ends=(stage, "refused"), says=says)
    world = World(lambda target, name, _: fails if target == "8.5" and name != "canary" else Behaviour())
    assert compared(world, "8.0", "8.5", *arguments) == 1


def ticket(*options):
    assert in_process("ticket", "run", *options) == 0
    return {name: data.decode(errors="replace") for name, data in unpacked("run/ticket.zip").items()}


def holding(text, packed):
    return [name for name, data in packed.items() if text in data]


@pytest.mark.parametrize("model_is_here", [True, False])
def test_paths_and_addresses_are_shortened_and_names_stay(model_is_here):
    nodes = [
        node("Add", ["x", "net/fc.weight"], ["/encoder/layer.0/Add_output_0"], name="/encoder/layer.0/Add"),
        node("Relu", ["/encoder/layer.0/Add_output_0"], ["y"], name="/data/Relu"),
    ]
    onnx.save(model(nodes, [value("x", [8])], [value("y", [8])], [constant("net/fc.weight", 1)]), "m.onnx")
    kept = KEPT if model_is_here else KEPT[:-1]
    failing("\n".join([*SHORTENED, *kept]), "-m", "m.onnx")
    if not model_is_here:
        Path("m.onnx").unlink()
    packed = ticket()
    assert packed["logs/candidate.log"].splitlines() == [*SHORTENED.values(), *kept]
    assert not holding("acme", packed)


def test_the_folders_of_external_data_stay_behind():
    Path("acme").mkdir()
    proto = model([node("Add", ["x", "w"], ["y"])], [value("x", [8])], [value("y", [8])], [constant("w", [1] * 8)])
    onnx.save(proto, "m.onnx", save_as_external_data=True, location="acme/w.data", size_threshold=0)
    failing("no", "-m", "m.onnx")
    packed = ticket()
    assert "model/w.data" in packed["ticket.md"] and not holding("acme", packed)
    assert "model/acme/w.data" in ticket("--include-model")


def test_no_value_of_a_variable_is_stored_or_packed_whatever_its_name(monkeypatch):
    secrets = {"GITHUB_PAT": "ghp_a1B2c3D4", "api_token": "hunter", "ODD": "first/Line+1\n/second/Line+2"}
    plain = {"RELEASE": "10.8.0.43", "ENVIRONMENT": "tensorrt", "MODEL": "resnet50", "BYTES": "4294967296"}
    with monkeypatch.context() as patch:
        for name, text in (secrets | plain).items():
            patch.setenv(name, text)
        failing(" ".join([*secrets.values(), *plain.values()]), "-m", *files("resnet50"))
    everything = ticket() | {str(path): path.read_text() for path in Path("run").rglob("*.[jlhmc]*")}
    assert not [text for text in ("ghp_", "hunter", "Line+") if holding(text, everything)]
    assert " ".join(plain.values()) in everything["logs/candidate.log"]


def test_the_reason_why_a_run_stopped_holds_no_secret(monkeypatch):
    monkeypatch.setenv("ODD", "a1B2c3D4e5")
    breaks = Behaviour(ends=("import", "raised"), says="refused a1B2c3D4e5")
    assert compared(by_side({("8.5", "a"): [Behaviour(), breaks, breaks]}), "8.0", "8.5", "-m", *files("a")) == 4
    assert "refused <secret>" in Path("run/run.json").read_text()


def test_the_address_of_a_download_is_stored_without_its_token():
    download = Download(urls=["https://me:pw@example.invalid/m.onnx?token=abc"], sha256="0")
    assert json.loads(download.model_dump_json())["urls"] == ["https://example.invalid/m.onnx"]


def real_inputs():
    np.savez("real", x=np.array([[31337.5] + [1] * 7, [2] * 8], "f")[:, None])
    return "-m", *files("a"), "--infer", "--inputs", "real.npz"


def test_a_ticket_has_no_output_value_of_the_users_inputs_unless_asked():
    assert compared(by_side({("8.5", "a"): Behaviour(scale=2)}), "8.0", "8.5", *real_inputs()) == 1
    (row,) = (each for each in report()["comparisons"] if each["metric"] == "outputs")
    worst = row["outputs"]["outputs"][0]["gap"]["worst"]
    said = f"{worst['value']} in place of {worst['expected']}"
    packed = ticket()
    assert not [text for text in ("31337", "62675", said) if holding(text, packed)]
    assert "outputs regressed" in packed["ticket.md"]
    assert said in ticket("--include-inputs")["ticket.md"]


def test_a_ticket_has_no_size_that_follows_from_the_users_inputs(monkeypatch):
    def outputs(connection, request, acts):
        rows = 7919 if acts.scale == 1 else 5381
        connection._files["outputs"] = np.arange(rows, dtype="f").tobytes()
        place = {"offset": 0, "size": 4 * rows, "dtype": "float32", "shape": [rows]}
        return {"saved_outputs": [{"name": "y", "values": [place] * len(request["sets"]), "follows_data": True}]}

    monkeypatch.setattr(FakeConnection, "_outputs", outputs)
    assert compared(by_side({("8.5", "a"): Behaviour(scale=2)}), "8.0", "8.5", *real_inputs()) == 1
    packed = ticket()
    assert not holding("[5381]", packed) and not holding("[7919]", packed)
    assert "outputs regressed: y has another shape" in packed["ticket.md"]


def test_a_ticket_has_no_id_of_a_gpu():
    failing("device GPU-5f1c2a90-77aa-41de-9d0c-3b6e8f412c07 is lost")
    assert not holding("5f1c2a90", ticket())


def test_a_ticket_has_no_input_value_that_an_error_quotes():
    failing("Error Code 3: gather.cc:73 node_5: idx=31337, 2.5e-3 is out", *real_inputs(), stage="first_run")
    packed = ticket()
    assert "Error Code 3: gather.cc:73 node_5: idx=#, # is out" in packed["ticket.md"]
    assert not holding("31337", packed)


def test_a_part_has_only_what_it_needs():
    def branch():
        nodes = [node("Constant", [], ["c"], value=constant("c", [1])), node("Add", ["x", "c"], ["inner"])]
        return helper.make_graph(nodes, SECRET, [], [value("inner", [8])], value_info=[value("c", [1])])

    nodes = [
        node("If", ["yes"], ["chosen"], then_branch=branch(), else_branch=branch()),
        node("Outer", ["chosen"], ["y"], domain="own"),
    ]
    proto = model(nodes, [value("x", [8])], [value("y", [8])], [constant("yes", True, bool)], ir_version=10)
    proto.opset_import.extend(helper.make_opsetid(domain, 1) for domain in ("own", SECRET))
    for name, body in (("Inner", ("Neg", "")), ("Outer", ("Inner", "own")), (SECRET, ("Neg", ""))):
        inside = [node(body[0], ["a"], ["b"], domain=body[1])]
        proto.functions.append(helper.make_function("own", name, ["a"], ["b"], inside, proto.opset_import))
    proto.graph.initializer[0].external_data.add(key="location", value=SECRET)
    for number, each in enumerate(graph.nodes(proto)):
        each.name = f"node{number}"
    plant(proto)
    onnx.save(proto, "m.onnx")
    cutter = Cutter(Path("m.onnx"))
    cutter.write(cutter.cut([0, 1], []), {}, Path("part.onnx"))
    assert SECRET.encode() not in Path("part.onnx").read_bytes()
    (result,) = ReferenceEvaluator("part.onnx").run(None, {"x": np.ones(8, "f")})
    assert result.tolist() == [-2] * 8


CONVERTING = ("-m", "m.onnx", "--precision", "fp16", "--convert", "--layer-precision", "after=fp32")


@contextmanager
def converting(world):
    """A host with two GPUs, and a model m.onnx whose node `grow` overflows."""
    overflowing(Path("m.onnx"))
    with on_machine(Machine(), world):
        yield


def failing_on(bad):
    fails = Behaviour(ends=("build", "refused"), says="no")
    return World(lambda target, name, _: fails if target == bad and name != "canary" else Behaviour())


def test_a_ticket_says_how_a_copy_was_converted_and_holds_no_engine_and_no_id_of_a_gpu(capfd):
    with converting(failing_on("11.4")):
        assert in_process("compare", "8.6", "11.4", *CONVERTING, "--keep-engines", "--gpu", "all", "--out", "run") == 1
    assert list(Path("run/engines").iterdir())
    (copy,) = RunFolder.open("run").run.models[0].target_files.values()
    packed = ticket()
    assert f"The converted file that was built is {copy.path}" in capfd.readouterr().out
    assert "these nodes stay in FP32: grow, shrink and after." in packed["ticket.md"]
    assert "--convert" in packed["report.html"]
    assert not [text for text in (str(Path(copy.path).parent), uuid_of("0"), "engines/") if holding(text, packed)]
    assert [name for name in ticket("--include-model") if name not in packed] == [
        "model/baseline/m.onnx",
        "model/candidate/m.fp16.onnx",
    ]
    assert unpacked("run/ticket.zip")["model/candidate/m.fp16.onnx"] == Path(copy.path).read_bytes()
    assert in_process("reduce", "run") == 2
    assert f"-m {copy.path}" in capfd.readouterr().err


def test_a_copy_that_both_sides_built_is_reduced_and_stood_in_for(capfd):
    with converting(failing_on("rtx-1.7")):
        assert in_process("compare", "rtx-1.6", "rtx-1.7", *CONVERTING, "--gpu", "all", "--out", "run") == 1
        assert in_process("reduce", "run", "--out", "reduced") == 0
        assert in_process("ticket", "run", "--stand-in") == 0
    assert len(RunFolder.open("reduced").run.reduction.finding.nodes) == 1
    assert "The stand-in still shows the regression" in capfd.readouterr().out


def test_a_ticket_names_the_nodes_that_overflow_and_not_their_values():
    np.savez("real", x=np.arange(16, dtype="f").reshape(2, 1, 8))
    with converting(by_side({("8.6", "m"): Behaviour(scale=2)})):
        options = ["--precision", "fp16", "--infer", "--inputs", "real.npz", "--out", "run"]
        assert in_process("compare", "8.5", "8.6", "-m", "m.onnx", *options) == 1
    assert "20,000,000" in Path("run/report.md").read_text()
    packed = ticket()
    assert "the most that FP16 holds: grow (Mul) and shrink (Div)." in packed["ticket.md"]
    assert not holding("20,000,000", packed) and not holding("20000000", packed)


def test_a_converted_case_is_reused_even_after_clean_and_a_dry_run_says_so(capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "cache"))
    with converting(World()):
        assert in_process("compare", "8.6", "11.4", *CONVERTING, "--out", "run") == 0
        assert in_process("compare", "8.6", "11.4", *CONVERTING, "--reuse", "run", "--dry-run") == 0
        assert "as they were: m · fp16, after in fp32." in capfd.readouterr().out
        assert in_process("clean", "--models") == 0
        assert in_process("export", "run", "--out", "first") == 0
        assert in_process("clean", "--models") == 0
        assert in_process("compare", "8.6", "11.4", *CONVERTING, "--reuse", "run", "--out", "again") == 0
        assert "Reusing 1 of 1 case" in capfd.readouterr().err
        assert in_process("export", "again", "--out", "up") == 0
