"""Walks an ONNX graph: its tensors, and what its inputs are used for."""

from collections.abc import Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto

# Operators with inputs whose values decide a shape, and the positions of those inputs.
_SHAPE_SLOTS = {
    "Reshape": (1,),
    "Expand": (1,),
    "ConstantOfShape": (0,),
    "Tile": (1,),
    "Resize": (1, 2, 3),
    "Upsample": (1,),
    "Slice": (1, 2, 3, 4),
    "Range": (0, 1, 2),
    "Pad": (1,),
    "OneHot": (1,),
    "Split": (1,),
    "Squeeze": (1,),
    "Unsqueeze": (1,),
}
_HIDES_VALUES = ("Shape", "Size", "NonZero", "NonMaxSuppression")
_KEEPS_VALUES = ("Cast", "Reshape", "Squeeze", "Unsqueeze", "Identity", "Flatten", "Transpose")


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield from graphs(graph)


def graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        yield from subgraphs(node)


def nodes(model: ModelProto) -> Iterator[NodeProto]:
    for graph in graphs(model.graph):
        yield from graph.node
    for function in model.functions:
        for node in function.node:
            yield node
            for graph in subgraphs(node):
                yield from graph.node


def tensors(model: ModelProto) -> Iterator[tuple[str, TensorProto]]:
    """Every initializer and constant, with the name by which nodes refer to it."""
    for graph in graphs(model.graph):
        yield from ((tensor.name, tensor) for tensor in graph.initializer)
    for node in nodes(model):
        for attribute in node.attribute:
            for tensor in [attribute.t] if attribute.HasField("t") else attribute.tensors:
                yield node.output[0] if node.output else "", tensor


def shaping_values(model: ModelProto) -> set[str]:
    """The names of the tensors whose values, not just their shapes, decide some shape."""
    producers = {output: node for node in nodes(model) for output in node.output}
    waiting = [
        node.input[slot]
        for node in nodes(model)
        for slot in _SHAPE_SLOTS.get(node.op_type, ())
        if slot < len(node.input)
    ]
    found: set[str] = set()
    while waiting:
        name = waiting.pop()
        if name and name not in found:
            found.add(name)
            if name in producers and producers[name].op_type not in _HIDES_VALUES:
                waiting += producers[name].input
    return found


def index_limits(model: ModelProto) -> dict[str, int]:
    """For each tensor that indexes constant tables, the rows of the smallest of them."""
    shapes = {name: tensor.dims for name, tensor in tensors(model)}
    came_from = {node.output[0]: node.input[0] for node in nodes(model) if node.op_type in _KEEPS_VALUES and node.input}
    limits: dict[str, int] = {}
    for node in nodes(model):
        if node.op_type == "Gather" and len(node.input) == 2 and (dims := shapes.get(node.input[0])):
            axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
            name, rows = node.input[1], dims[axis % len(dims)]
            for _ in came_from:
                if name not in came_from:
                    break
                name = came_from[name]
            limits[name] = min(rows, limits.get(name, rows))
    return limits
