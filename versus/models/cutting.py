"""Cuts a set of nodes out of an ONNX model, and writes them as a model of their own.

A cut goes only through tensors that depend on the values of the inputs. Whatever makes a constant or works out a shape
comes along with the nodes that use it, so that dynamic shapes stay dynamic.
"""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, helper, numpy_helper, shape_inference

from versus.models import graph, weights
from versus.models.dataflow import Dataflow
from versus.models.request import Shapes
from versus.models.stripping import strip
from versus.models.tensors import Dimension

_LARGEST_KEPT_FOR_INFERENCE = 1024


@dataclass(frozen=True, kw_only=True)
class Cut:
    """A part of a model: its nodes, and the names of the tensors that enter and leave it."""

    positions: list[int]
    """The positions of the part's nodes in the model, including the nodes that make its constants and shapes."""
    inputs: list[str]
    outputs: list[str]


def reads(node: NodeProto) -> list[str]:
    """The tensors that a node reads: its inputs, and what its subgraphs take from the enclosing graph."""
    defined_inside: set[str] = set()
    used_inside: list[str] = []
    subgraph_outputs: list[str] = []
    for subgraph in graph.subgraphs(node):
        defined_inside.update(value.name for value in (*subgraph.input, *subgraph.initializer))
        for inner_node in subgraph.node:
            defined_inside.update(inner_node.output)
            used_inside += inner_node.input
        subgraph_outputs += [value.name for value in subgraph.output]
    captured = [name for name in used_inside + subgraph_outputs if name not in defined_inside]
    return [name for name in dict.fromkeys([*node.input, *captured]) if name]


class Cutter:
    """Loads an ONNX model once, and cuts parts out of its main graph. A node is identified by its position there."""

    def __init__(self, path: Path) -> None:
        self.model = weights.load_without_weights(path)
        self.folder = path.parent
        self.nodes = list(self.model.graph.node)
        self.reads = [reads(node) for node in self.nodes]
        self._producers: dict[str, int] = {}
        for position, node in enumerate(self.nodes):
            for name in filter(None, node.output):
                self._producers[name] = position
        self.constants = {tensor.name: tensor for tensor in self.model.graph.initializer}
        self._inputs = {value.name: value for value in self.model.graph.input if value.name not in self.constants}
        flow = Dataflow(self.model)
        self._varying = flow.varying_values()
        self._shaping = flow.shape_values()
        self.types = {name: value.type for name, value in self._inferred({}, {}).items()}

    def read_by(self, positions: Iterable[int]) -> list[str]:
        """The names of the tensors that the nodes at these positions read, each once, in the order of first use."""
        names = []
        for position in positions:
            names += self.reads[position]
        return list(dict.fromkeys(names))

    def _made_by(self, positions: Iterable[int]) -> list[str]:
        """The names of the outputs of the nodes at these positions. An omitted output has an empty name."""
        names: list[str] = []
        for position in positions:
            names += self.nodes[position].output
        return names

    def _producers_of(self, names: Iterable[str]) -> list[int]:
        """The positions of the nodes that compute these tensors. Inputs and initializers have no such node."""
        return [self._producers[name] for name in names if name in self._producers]

    def searchable(self) -> list[int]:
        """The positions of the nodes that depend on the values of the inputs."""
        return [position for position, node in enumerate(self.nodes) if not self._varying.isdisjoint(node.output)]

    def near(self, position: int, steps: int) -> set[int]:
        """The positions of the nodes that are at most `steps` edges upstream or downstream of the given node."""
        before, after = {position}, {position}
        for _ in range(steps):
            before.update(self._producers_of(self.read_by(before)))
            made = set(self._made_by(after))
            for reader, names in enumerate(self.reads):
                if not made.isdisjoint(names):
                    after.add(reader)
        return before | after

    def places_to_cut(self) -> list[str]:
        """The names of the inner tensors that could become inputs of a part, because values can be fed for them."""

        def can_be_fed(name: str) -> bool:
            if name not in self.types:
                return False
            kind = self.types[name].tensor_type.elem_type
            if kind in (TensorProto.UNDEFINED, TensorProto.STRING):
                return False
            dtype = helper.tensor_dtype_to_np_dtype(kind)
            return dtype.isbuiltin == 1 and not (name in self._shaping and dtype.kind != "f")

        return [name for name in self._producers if name in self._varying and can_be_fed(name)]

    def inferred_shapes(self, shapes: Shapes, values: Shapes) -> Shapes:
        """Infers every tensor's shape that follows from the `shapes` of the inputs and `values` of shape tensors."""
        inferred = {}
        for name, value in self._inferred(shapes, values).items():
            kind = value.type.tensor_type
            if kind.HasField("shape") and all(dim.HasField("dim_value") for dim in kind.shape.dim):
                inferred[name] = [dim.dim_value for dim in kind.shape.dim]
        return inferred

    def _inferred(self, shapes: Shapes, values: Shapes) -> dict[str, ValueInfoProto]:
        """The result of onnx's shape inference, by tensor. Large weights are left out, to keep it quick."""
        inputs, constants = [], []
        for name, tensor in self.constants.items():
            if math.prod(tensor.dims) > _LARGEST_KEPT_FOR_INFERENCE:
                inputs.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
            else:
                constants.append(weights.load_external_data(tensor, self.folder))
        for name, declared in self._inputs.items():
            kind = declared.type.tensor_type.elem_type
            if name in values:
                array = np.array(values[name], helper.tensor_dtype_to_np_dtype(kind)).reshape(shapes[name])
                constants.append(numpy_helper.from_array(array, name))
            elif kind and name in shapes:
                inputs.append(helper.make_tensor_value_info(name, kind, shapes[name]))
            else:
                inputs.append(declared)
        light = self.model_of(self.nodes, inputs, [], constants)
        # The exporter's own types help past operators that onnx does not know. Its shapes may be stale.
        for declared in (*self.model.graph.value_info, *self.model.graph.output):
            kind = declared.type.tensor_type.elem_type
            if kind and declared.name in self._producers:
                light.graph.value_info.append(helper.make_tensor_value_info(declared.name, kind, None))
        with suppress(shape_inference.InferenceError, ValueError, RuntimeError, IndexError):
            light = shape_inference.infer_shapes(light, data_prop=True)
        return {value.name: value for value in (*light.graph.input, *light.graph.value_info)}

    def cut(self, chosen: Sequence[int], can_be_fed: Container[str]) -> Cut:
        """Describes the part made of the `chosen` nodes and their ancestors, back to the tensors in `can_be_fed`."""
        positions = self._with_ancestors(chosen, can_be_fed)
        made = set(self._made_by(positions))
        inputs = [name for name in self.read_by(positions) if name not in made and name not in self.constants]

        outside = set(range(len(self.nodes))) - set(positions)
        used_outside = set(self.read_by(outside))
        used_outside.update(value.name for value in self.model.graph.output)
        results = [name for name in self._made_by(sorted(chosen)) if name]
        outputs = []
        for name in results:
            may_be_a_tensor = name not in self.types or self.types[name].HasField("tensor_type")
            if may_be_a_tensor and name in used_outside:
                outputs.append(name)
        if not outputs:
            outputs = results[-1:]
        return Cut(positions=positions, inputs=inputs, outputs=outputs)

    def _with_ancestors(self, chosen: Iterable[int], stops: Container[str]) -> list[int]:
        """The positions of the `chosen` nodes and of all that they depend on, not looking past the tensors `stops`."""

        def parents(position: int) -> list[int]:
            return self._producers_of(name for name in self.reads[position] if name not in stops)

        return sorted(graph.reachable(chosen, parents))

    def write(self, cut: Cut, dims: Mapping[str, Sequence[Dimension]], path: Path) -> None:
        """Writes the part as a model. `dims` has the shapes of its inputs that are inner tensors of the model."""
        inputs = []
        for name in cut.inputs:
            if name in self._inputs:
                inputs.append(self._inputs[name])
            elif name in dims:
                inputs.append(helper.make_tensor_value_info(name, self.types[name].tensor_type.elem_type, dims[name]))
        self._save(cut.positions, [], inputs, list(map(self._output, cut.outputs)), path)

    def _output(self, name: str) -> ValueInfoProto:
        """The declaration of an output, with its type and rank but no sizes."""
        kind = TypeProto()
        kind.CopyFrom(self.types.get(name, kind))
        for dim in kind.tensor_type.shape.dim:
            dim.Clear()
        if not kind.WhichOneof("value"):
            return ValueInfoProto(name=name)
        return helper.make_value_info(name, kind)

    def write_tap(self, names: Sequence[str], operator: str, path: Path) -> None:
        """Writes a model whose outputs are these tensors (`operator` is Identity) or their shapes (Shape)."""
        taps = [helper.make_node(operator, [name], [f"versus-tap-{number}"]) for number, name in enumerate(names)]
        positions = self._with_ancestors(self._producers_of(names), ())
        outputs = [ValueInfoProto(name=tap.output[0]) for tap in taps]
        self._save(positions, taps, list(self._inputs.values()), outputs, path)

    def _save(
        self,
        positions: list[int],
        more: list[NodeProto],
        inputs: list[ValueInfoProto],
        outputs: list[ValueInfoProto],
        path: Path,
    ) -> None:
        """Writes a model of the nodes at `positions` and the `more` nodes, with only the constants that they read."""
        used = set(self.read_by(positions))
        nodes = [self.nodes[position] for position in positions] + more
        constants = [tensor for name, tensor in self.constants.items() if name in used]
        part = self.model_of(nodes, inputs, outputs, constants)
        for sparse in self.model.graph.sparse_initializer:
            if sparse.values.name in used:
                part.graph.sparse_initializer.append(sparse)
        strip(part)
        weights.save(part, path, self.folder)

    def model_of(
        self,
        nodes: Sequence[NodeProto],
        inputs: list[ValueInfoProto],
        outputs: list[ValueInfoProto],
        constants: list[TensorProto],
    ) -> ModelProto:
        """Makes an ONNX model of these nodes, with the original model's opsets and functions."""
        return ModelProto(
            # Before version 4, every constant had to be listed as an input too.
            ir_version=max(4, self.model.ir_version),
            opset_import=self.model.opset_import,
            functions=self.model.functions,
            graph=helper.make_graph(nodes, "part", inputs, outputs, constants),
        )
