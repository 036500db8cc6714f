"""A part of a model, and a model with folded constants, compute what the model does."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator

from tests.inputs.make_models import constant, model, value, weights
from versus.models.cutting import Cutter
from versus.models.folding import write_folded

X = np.linspace(-1, 1, 24, dtype="f").reshape(3, 8)


@pytest.fixture
def path():
    """With a branch that reads from around it, a computed shape, a function and external data."""

    def branch(operator):
        return helper.make_graph([node(operator, ["product", "half"], ["inner"])], operator, [], [value("inner", None)])

    nodes = [
        node("Transpose", ["w"], ["turned"]),
        node("MatMul", ["x", "turned"], ["product"]),
        node("Twice", ["product"], ["twice"], domain="own"),
        node("If", ["yes"], ["chosen"], then_branch=branch("Mul"), else_branch=branch("Add")),
        node("Add", ["twice", "chosen"], ["sum"]),
        node("Shape", ["product"], ["shape"]),
        node("Reshape", ["sum", "shape"], ["y"]),
    ]
    tensors = [weights("w", (8, 8)), constant("half", 0.5), constant("yes", True, bool)]
    proto = model(nodes, [value("x", ["batch", 8])], [value("y", ["batch", 8], TensorProto.FLOAT)], tensors)
    proto.ir_version = 8
    proto.functions.append(
        helper.make_function("own", "Twice", ["a"], ["b"], [node("Add", ["a", "a"], ["b"])], proto.opset_import)
    )
    proto.opset_import.append(helper.make_opsetid("own", 1))
    Path("whole").mkdir()
    onnx.save(proto, "whole/m.onnx", save_as_external_data=True, size_threshold=0)
    return Path("whole/m.onnx")


@pytest.mark.parametrize("chosen", [[1], [2], [3], [6], [2, 4], [1, 6], [1, 2, 3, 4, 6]])
def test_a_part_gives_the_values_that_the_whole_has_there(path, chosen):
    whole = ReferenceEvaluator(onnx.load(path)).run(None, {"x": X}, intermediate=True)
    cutter = Cutter(path)
    assert cutter.searchable() == [1, 2, 3, 4, 6]
    cut = cutter.cut(chosen, cutter.places_to_cut())
    cutter.write(cut, {name: ["batch", 8] for name in cut.inputs}, Path("part.onnx"))
    results = ReferenceEvaluator("part.onnx").run(None, {name: whole[name] for name in cut.inputs})
    assert set(cut.positions) - set(chosen) <= {0, 5}
    for name, result in zip(cut.outputs, results, strict=True):
        np.testing.assert_array_equal(result, whole[name])


def test_folding_keeps_the_result_and_the_dynamic_shape(path):
    assert write_folded(path, Path("folded.onnx")) == 1
    assert "Transpose" not in [each.op_type for each in onnx.load("folded.onnx").graph.node]
    (before,), (after,) = (ReferenceEvaluator(onnx.load(each)).run(None, {"x": X}) for each in (path, "folded.onnx"))
    np.testing.assert_allclose(after, before, rtol=1e-6)


def test_quantized_weights_are_not_folded(inputs):
    assert write_folded(inputs / "qdq_int8.onnx", Path("folded.onnx")) == 0
    assert not Path("folded.onnx").exists()
