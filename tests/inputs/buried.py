"""A fault of ONNX Runtime 1.20, buried in a larger model."""

from tests.inputs.make_traps import Graph


def write_buried_pool(stem, nodes=200, after=120):
    """Residual blocks with a dynamic batch, and among them one AveragePool that 1.20 gets wrong."""
    graph = Graph()
    value, is_placed = graph.input("x", ["batch", 8, 4]), False
    while len(graph.proto.node) < nodes - 4:
        if not is_placed and len(graph.proto.node) >= after:
            value, is_placed = graph.dense(graph.pool(value), 2, 4), True
        else:
            value = graph.op(
                "Add", value, graph.op("Mul", graph.op("Tanh", graph.dense(value, 4, 4)), graph.const(0.2))
            )
    graph.output("y", graph.op("Neg", value)).save(stem)
